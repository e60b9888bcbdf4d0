package ledger

import (
	"encoding/json"
	"regexp"
	"strings"
	"unicode"
	"unicode/utf8"

	"doorbuster/internal/kit/problem"
)

const (
	maxAmount = 100_000_000_000_000 // which JavaScript's numbers still hold exactly
	maxStore  = 64
)

var currencyPattern = regexp.MustCompile(`^[A-Za-z]{3}$`)

// Takings are what the shop took for an order, and where. The zero Takings mean that it did not say.
type Takings struct {
	Amount   int64  `json:"amount,omitzero" doc:"In minor units of the currency. An event that takes it back has it negative. Absent if it is zero."`
	Currency string `json:"currency,omitzero"`
	Store    string `json:"store,omitzero"`
}

// NewTakings checks what a shop reports. amount is nil if the shop gave none.
func NewTakings(amount *int64, currency, store string) (Takings, error) {
	t := Takings{Currency: strings.ToUpper(currency), Store: strings.TrimSpace(store)}
	switch {
	case utf8.RuneCountInString(t.Store) > maxStore || strings.ContainsFunc(t.Store, unicode.IsControl):
		return t, problem.New(problem.Invalid, "{store} must be at most %d characters of printable text", maxStore)
	case amount == nil && currency == "":
		return t, nil
	case amount == nil:
		return t, problem.New(problem.Invalid, "{amount} must come with a {currency}; send both or neither")
	case *amount < 0 || *amount > maxAmount:
		return t, problem.New(problem.Invalid, "{amount} must be from 0 to %d, in minor units such as cents", maxAmount)
	case !currencyPattern.MatchString(currency):
		return t, problem.New(problem.Invalid, "{currency} must say what the amount is in, as a code of three letters such as EUR")
	}
	t.Amount = *amount
	return t, nil
}

// reversed returns the takings that undo t.
func (t Takings) reversed() Takings {
	t.Amount = -t.Amount
	return t
}

// column returns the takings as the table claims keeps them. It returns nil for none.
func (t Takings) column() []byte {
	if t == (Takings{}) {
		return nil
	}
	encoded, _ := json.Marshal(t) // numbers and strings cannot fail
	return encoded
}

// takingsColumn scans what Takings.column made.
type takingsColumn Takings

// ScanBytes implements pgtype.BytesScanner.
func (t *takingsColumn) ScanBytes(encoded []byte) error {
	if encoded == nil {
		return nil
	}
	return json.Unmarshal(encoded, t)
}
