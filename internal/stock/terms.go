package stock

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"time"
)

// Archived is the EndsAt of a coupon that has ended for good, for as long as it is still in Redis.
const Archived = 1

// Terms are all that the claim path knows of a coupon. Each shard keeps a copy,
// so that an API can learn them without PostgreSQL.
type Terms struct {
	Generation int64 `json:"generation"`
	Shards     int   `json:"shards"`

	Paused    bool  `json:"paused"`
	StartsAt  int64 `json:"starts_at"` // Unix milliseconds; zero is open
	EndsAt    int64 `json:"ends_at"`
	Limit     int   `json:"limit"`
	Counted   bool  `json:"counted"`
	Confirmed bool  `json:"confirmed"` // the answer waits for the ledger
	Rules
	Allocation   string    `json:"allocation"`    // empty if it is first come
	EntrantsWait bool      `json:"entrants_wait"` // on a waiting list
	SharedCode   string    `json:"shared_code"`
	Schedule     *Schedule `json:"rounds"`
	Detailed     bool      `json:"detailed"`    // the ledger knows more of a code than the shard does
	SellBy       int64     `json:"sell_by"`     // from then on some codes in the shards have expired
	ValidUntil   int64     `json:"valid_until"` // only to tell winners; EndsAt is no later
	Erasures     int64     `json:"erasures"`    // rises with each user who is barred, so that no claim is let in by an older verdict
}

// Format1Terms are those known to a program that does not say which it knows.
var Format1Terms = []string{
	"generation", "shards", "paused", "starts_at", "ends_at", "limit", "counted", "confirmed",
	"points_cost", "hold_seconds", "per_ip_limit", "max_rate", "service_only", "audience",
}

// KnownTerms returns the names of the terms that this build enforces.
func KnownTerms() (names []string) {
	for _, term := range (Terms{}).all() {
		names = append(names, term.name)
	}
	return names
}

// InUse returns the names of the terms that are set and need enforcing.
func (t Terms) InUse() (names []string) {
	t.ValidUntil = 0
	for _, term := range t.set() {
		names = append(names, term.name)
	}
	return names
}

// Expiry returns when a claim made at that time stops being redeemable, or zero. Its code may expire sooner.
func (t *Terms) Expiry(claimed time.Time) (expiry time.Time) {
	if t.ValidForSeconds > 0 {
		expiry = claimed.Add(time.Duration(t.ValidForSeconds) * time.Second)
	}
	if t.ValidUntil > 0 && (expiry.IsZero() || t.ValidUntil < expiry.UnixMilli()) {
		expiry = time.UnixMilli(t.ValidUntil).UTC()
	}
	return expiry
}

// Encode returns the terms as they are stored: those that are set, in the order of their fields.
func (t Terms) Encode() json.RawMessage {
	var members []string
	for _, term := range t.set() {
		value, _ := json.Marshal(term.value.Interface()) //nolint:errchkjson // numbers and strings
		members = append(members, fmt.Sprintf("%q:%s", term.name, value))
	}
	return json.RawMessage("{" + strings.Join(members, ",") + "}")
}

func decodeTerms(encoded string) (Terms, error) {
	var stored struct {
		Terms
		ServiceOnly bool `json:"service_only"`
	}
	err := json.Unmarshal([]byte(encoded), &stored)
	if stored.ServiceOnly {
		stored.ClaimVia = ViaService
	}
	return stored.Terms, err
}

// term is one field of Terms, as it is stored.
type term struct {
	name  string
	value reflect.Value
}

func (t Terms) all() (terms []term) {
	for _, field := range reflect.VisibleFields(reflect.TypeFor[Terms]()) {
		switch name := field.Tag.Get("json"); name {
		case "": // Rules, whose own fields follow
		case "claim_via":
			terms = append(terms, term{"service_only", reflect.ValueOf(t.ClaimVia == ViaService)})
		default:
			terms = append(terms, term{name, reflect.ValueOf(t).FieldByIndex(field.Index)})
		}
	}
	return terms
}

func (t Terms) set() []term {
	return slices.DeleteFunc(t.all(), func(term term) bool { return term.value.IsZero() })
}

// showsCode reports whether a winner sees a code before the ledger has the claim.
func (t Terms) showsCode() bool { return !t.Counted && !t.Confirmed }

// termsVersion is a digest, so that it also tells generations apart and needs no counter.
func termsVersion(encoded []byte) string {
	sum := sha256.Sum256(encoded)
	return string(sum[:8])
}
