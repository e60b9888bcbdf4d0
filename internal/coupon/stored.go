package coupon

import (
	"encoding/json"
	"fmt"
	"strings"

	"github.com/jackc/pgx/v5"

	"doorbuster/internal/coupon/code"
	"doorbuster/internal/store/crypt"
)

// The sealed columns.
var (
	codeColumn    = &crypt.Column{Table: "codes", Name: "code"}
	detailsColumn = &crypt.Column{Table: "codes", Name: "details", Type: crypt.JSON}
	// SharedColumn holds a coupon's shared code.
	SharedColumn = &crypt.Column{Table: "coupons", Name: "code", Row: "id"}
)

// clash is the condition for a stored code c that keeps out a new code s. Two codes may differ in case alone only if both
// their coupons are case-sensitive.
const clash = `c.lookup = s.lookup AND (s.variant = '' OR c.variant IN ('', s.variant))`

// hashes are what a code is found by, under one key.
type hashes struct {
	lookup  string  // of the code with its case folded
	variant string  // of the code itself if its coupon is case-sensitive, or else empty
	loose   string  // of what is left of the code however it is typed
	number  *string // of that without its leading zeros, if it has only digits
}

func hashCode(key crypt.Key, text string, caseSensitive bool) hashes {
	folded, loose := code.Fold(text), code.Loose(text)
	h := hashes{lookup: key.Hash(folded)}
	hash := func(form string) string { // most forms of most codes are the same
		if form == folded {
			return h.lookup
		}
		return key.Hash(form)
	}
	h.loose = hash(loose)
	if caseSensitive {
		h.variant = hash(text)
	}
	if loose != "" && strings.Trim(loose, "0123456789") == "" {
		h.number = new(hash(strings.TrimLeft(loose[:len(loose)-1], "0") + loose[len(loose)-1:]))
	}
	return h
}

// Stored is a code and its details as a row of codes has them. They are bound to the coupon and to the row's name, not
// to the unit, which an upload learns only after it has staged them.
type Stored struct {
	Coupon  string
	Name    string // the SQL for it is lookup || variant, which no two rows share
	Code    string
	Details []byte // nil without any
}

// sealCode takes the details as JSON.
func sealCode(key crypt.Key, coupon string, h hashes, text string, details []byte) Stored {
	s := Stored{Coupon: coupon, Name: h.lookup + h.variant}
	s.Code = key.Seal(codeColumn, s.row(), text)
	if details != nil {
		s.Details = []byte(key.Seal(detailsColumn, s.row(), string(details)))
	}
	return s
}

func (s Stored) row() string { return s.Coupon + "/" + s.Name }

// Open returns the code and its details. Whichever is damaged counts as missing, and the audit reports it.
func (s Stored) Open(ring *crypt.Ring) (text string, details map[string]string, err error) {
	text, err = ring.OpenOrSkip(codeColumn, s.row(), s.Code)
	if err != nil || s.Details == nil {
		return text, nil, err
	}
	encoded, err := ring.OpenOrSkip(detailsColumn, s.row(), string(s.Details))
	if err != nil || encoded == "" {
		return text, nil, err
	}
	if err := json.Unmarshal([]byte(encoded), &details); err != nil {
		return "", nil, fmt.Errorf("read the details of a code of %s: %w", s.Coupon, err)
	}
	return text, details, nil
}

// OpenStrictly returns the code, and its details as JSON. It fails with [crypt.ErrDamaged] if either is damaged.
func (s Stored) OpenStrictly(ring *crypt.Ring) (text string, details []byte, err error) {
	text, err = ring.Open(codeColumn, s.row(), s.Code)
	if err != nil || s.Details == nil {
		return text, nil, err
	}
	encoded, err := ring.Open(detailsColumn, s.row(), string(s.Details))
	return text, []byte(encoded), err
}

// text is Open for the code alone.
func (s Stored) text(ring *crypt.Ring) (string, error) {
	return ring.OpenOrSkip(codeColumn, s.row(), s.Code)
}

// scanText reads a code from its coupon, its name and its stored form.
func scanText(ring *crypt.Ring, row pgx.CollectableRow) (string, error) {
	var s Stored
	if err := row.Scan(&s.Coupon, &s.Name, &s.Code); err != nil {
		return "", err
	}
	return s.text(ring)
}

// ExactMatches is the SQL for the rows k of codes that match the texts of [Exactly]. typed.n counts the texts from zero.
const ExactMatches = `unnest($1::int[], $2::text[], $3::text[]) AS typed (n, lookup, variant),
	LATERAL (SELECT * FROM codes WHERE lookup = typed.lookup AND variant IN ('', typed.variant) LIMIT 1) k`

// Exactly returns the arguments of [ExactMatches] for texts from [Typed].
func Exactly(typed ...string) crypt.Search {
	return func(keys []crypt.Key) []any {
		var places []int
		var lookups, variants []string
		for i, text := range typed {
			for _, key := range keys {
				places, lookups, variants = append(places, i), append(lookups, key.Hash(code.Fold(text))), append(variants, key.Hash(text))
			}
		}
		return []any{places, lookups, variants}
	}
}
