package rest

import (
	"encoding/json"
	"io"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"doorbuster/internal/kit/problem"
)

var errQuantity = problem.New(problem.Invalid, "a claim takes one unit, so quantity must be 1 or left out; claim once for each, with a different Idempotency-Key")

// requireOneUnit refuses a request that asks for a quantity, in its URL, as JSON or as a form. Any other body means nothing.
func requireOneUnit(r *http.Request) error {
	if r.URL.RawQuery == "" && r.ContentLength == 0 {
		return nil
	}
	body, _ := io.ReadAll(io.LimitReader(r.Body, jsonLimit.bytes))
	form, _ := url.ParseQuery(string(body))
	asked := slices.Concat(r.URL.Query()["quantity"], form["quantity"])
	var object struct{ Quantity json.RawMessage }
	if json.Unmarshal(body, &object) == nil && object.Quantity != nil {
		asked = append(asked, strings.Trim(string(object.Quantity), `"`))
	}
	for _, text := range asked {
		if n, _ := strconv.ParseFloat(text, 64); n != 1 && text != "null" && text != "" {
			return errQuantity
		}
	}
	return nil
}
