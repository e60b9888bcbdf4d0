package rest

import (
	"bytes"
	"encoding/json"
	"io"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/danielgtaylor/huma/v2"

	"doorbuster/internal/kit/problem"
	"doorbuster/internal/stock"
)

var (
	errQuantity      = problem.New(problem.Invalid, "{quantity} must be one whole number from 1 to %d", stock.MaxQuantity)
	errClaimBody     = problem.New(problem.Invalid, "the body could not be read; send {quantity} as the member of a JSON object")
	errEntryQuantity = problem.New(problem.Invalid, "an entry in a line, a raffle or a waiting list is for one unit, so {quantity} must be 1 or left out")
)

// claimBody describes what quantityOf reads.
func claimBody() *huma.RequestBody {
	quantity := &huma.Schema{
		Type: huma.TypeInteger, Minimum: new(1.0), Maximum: new(float64(stock.MaxQuantity)),
		Description: "How many units to take, all or none. Above 1 it needs an Idempotency-Key.",
	}
	return &huma.RequestBody{Content: jsonContent(&huma.Schema{Type: huma.TypeObject, Properties: map[string]*huma.Schema{"quantity": quantity}})}
}

// quantityOf returns the quantity that a request asks for, in its URL, as JSON or as a form. Any other body means nothing.
func quantityOf(r *http.Request) (int, error) {
	if r.URL.RawQuery == "" && r.ContentLength == 0 {
		return 1, nil
	}
	inBody, err := quantitiesIn(r.Body)
	if err != nil {
		return 0, err
	}
	quantity := 0
	for _, text := range slices.Concat(r.URL.Query()["quantity"], inBody) {
		if text == "null" || text == "" {
			continue
		}
		n, _ := strconv.ParseFloat(text, 64)
		if n < 1 || n > stock.MaxQuantity || n != float64(int(n)) || quantity != 0 && quantity != int(n) {
			return 0, errQuantity
		}
		quantity = int(n)
	}
	return max(1, quantity), nil
}

// quantitiesIn refuses a broken body that speaks of a quantity, because its sender would otherwise get one unit without noticing.
func quantitiesIn(r io.Reader) ([]string, error) {
	body, err := io.ReadAll(io.LimitReader(r, jsonLimit.bytes))
	if err != nil {
		return nil, errClaimBody
	}
	var object struct{ Quantity json.RawMessage }
	if json.Unmarshal(body, &object) == nil {
		return []string{strings.Trim(string(object.Quantity), `"`)}, nil
	}
	form, _ := url.ParseQuery(string(body))
	if !form.Has("quantity") && bytes.Contains(body, []byte("quantity")) {
		return nil, errClaimBody
	}
	return form["quantity"], nil
}

// requireOneUnit refuses an entry that asks for several units.
func requireOneUnit(r *http.Request) error {
	if n, err := quantityOf(r); err != nil || n > 1 {
		return errEntryQuantity
	}
	return nil
}
