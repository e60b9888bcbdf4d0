package rest

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"math"
	"net/http"
	"net/url"
	"strconv"
	"strings"

	"github.com/danielgtaylor/huma/v2"

	"doorbuster/internal/kit/problem"
	"doorbuster/internal/stock"
)

const (
	quantityField = "quantity"
	priceField    = "points_cost"
)

var (
	errQuantity      = problem.New(problem.Invalid, "{quantity} must be one whole number from 1 to %d", stock.MaxQuantity)
	errPrice         = problem.New(problem.Invalid, "{points_cost} must be one whole number, as the coupon's status has it")
	errClaimBody     = problem.New(problem.Invalid, "the body could not be read; send {quantity} and {points_cost} as the members of a JSON object")
	errEntryQuantity = problem.New(problem.Invalid, "an entry in a line, a raffle or a waiting list is for one unit, so {quantity} must be 1 or left out")
)

// asked is what a request for a claim or an entry says, beyond its user and its coupon.
type asked struct {
	quantity int
	price    *int64 // the points_cost that the user was shown, if the request names it
}

// entryBody describes what priceOfEntry reads.
func entryBody() *huma.RequestBody {
	return optionalBody(map[string]*huma.Schema{priceField: priceSchema()})
}

// claimBody describes what askedBy reads.
func claimBody() *huma.RequestBody {
	quantity := &huma.Schema{
		Type: huma.TypeInteger, Minimum: new(1.0), Maximum: new(float64(stock.MaxQuantity)),
		Description: "How many units to take, all or none. Above 1 it needs an Idempotency-Key.",
	}
	return optionalBody(map[string]*huma.Schema{quantityField: quantity, priceField: priceSchema()})
}

func priceSchema() *huma.Schema {
	return &huma.Schema{
		Type: huma.TypeInteger, Minimum: new(0.0),
		Description: "The price of one unit, as the user was shown it. If the coupon has another by now, the refusal is price_changed.",
	}
}

func optionalBody(fields map[string]*huma.Schema) *huma.RequestBody {
	return &huma.RequestBody{Content: jsonContent(&huma.Schema{Type: huma.TypeObject, Properties: fields})}
}

// askedBy reads a request's fields from its URL, and from its body as JSON or as a form. Any other body means nothing.
func askedBy(r *http.Request) (asked, error) {
	a := asked{quantity: 1}
	if r.URL.RawQuery == "" && r.ContentLength == 0 {
		return a, nil
	}
	quantities, prices, err := fieldsIn(r.Body)
	if err != nil {
		return a, err
	}
	if r.URL.RawQuery != "" {
		query := r.URL.Query()
		quantities, prices = append(quantities, query[quantityField]...), append(prices, query[priceField]...)
	}
	quantity, valid := oneNumber(quantities, 1, stock.MaxQuantity)
	if !valid {
		return a, errQuantity
	}
	if quantity != nil {
		a.quantity = int(*quantity)
	}
	if a.price, valid = oneNumber(prices, 0, math.MaxUint32); !valid {
		return a, errPrice
	}
	return a, nil
}

// oneNumber returns the whole number on which the texts agree, or nil if none of them has a value.
func oneNumber(texts []string, least, most float64) (number *int64, valid bool) {
	for _, text := range texts {
		if text == "null" || text == "" {
			continue
		}
		n, err := strconv.ParseFloat(text, 64)
		if err != nil || n < least || n > most || n != math.Trunc(n) || number != nil && *number != int64(n) {
			return nil, false
		}
		number = new(int64(n))
	}
	return number, true
}

// fieldsIn refuses a broken body that speaks of a field, because its sender would not notice that the field was ignored.
func fieldsIn(r io.Reader) (quantities, prices []string, err error) {
	body, err := io.ReadAll(io.LimitReader(r, jsonLimit.bytes))
	if err != nil {
		return nil, nil, errClaimBody
	}
	var object struct {
		Quantity json.RawMessage `json:"quantity"`
		Price    json.RawMessage `json:"points_cost"`
	}
	if json.Unmarshal(body, &object) == nil {
		return []string{strings.Trim(string(object.Quantity), `"`)}, []string{strings.Trim(string(object.Price), `"`)}, nil
	}
	form, _ := url.ParseQuery(string(body))
	for _, field := range []string{quantityField, priceField} {
		if !form.Has(field) && bytes.Contains(body, []byte(field)) {
			return nil, nil, errClaimBody
		}
	}
	return form[quantityField], form[priceField], nil
}

// priceOfEntry returns the price that a request for an entry names, if any. It refuses a request for several units.
func priceOfEntry(r *http.Request) (*int64, error) {
	a, err := askedBy(r)
	if a.quantity > 1 || errors.Is(err, errQuantity) {
		return nil, errEntryQuantity
	}
	return a.price, err
}
