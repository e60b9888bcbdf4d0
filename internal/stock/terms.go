package stock

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"slices"

	"doorbuster/internal/kit/wire"
)

// Terms are all that the claim path knows of a coupon. Each shard keeps a copy,
// so that an API can learn them without PostgreSQL.
type Terms struct {
	Generation int64 `json:"generation"`
	Shards     int   `json:"shards"`

	Paused      bool  `json:"paused,omitzero"`
	StartsAt    int64 `json:"starts_at,omitzero"` // Unix milliseconds; zero is open
	EndsAt      int64 `json:"ends_at,omitzero"`
	Limit       int   `json:"limit"`
	Counted     bool  `json:"counted,omitzero"`
	Confirmed   bool  `json:"confirmed,omitzero"` // the answer waits for the ledger
	PointsCost  int64 `json:"points_cost,omitzero"`
	HoldSeconds int64 `json:"hold_seconds,omitzero"`

	// The gate's rules, which the script does not read.
	PerIPLimit  int       `json:"per_ip_limit,omitzero"`
	MaxRate     int       `json:"max_rate,omitzero"`
	ServiceOnly bool      `json:"service_only,omitzero"`
	Audience    *Audience `json:"audience,omitzero"`
}

// Encode returns the terms as they are stored.
func (t Terms) Encode() json.RawMessage {
	encoded, _ := json.Marshal(t) //nolint:errchkjson // numbers and strings
	return encoded
}

// Audience says who may claim, by naming lists of users. An empty part restricts nothing.
type Audience struct {
	AnyOf  []string `json:"any_of,omitzero" doc:"The user is in at least one of these lists."`
	AllOf  []string `json:"all_of,omitzero" doc:"The user is in every one of these lists."`
	NoneOf []string `json:"none_of,omitzero" doc:"The user is in none of these lists."`
}

// Lists returns every list that the audience names.
func (a Audience) Lists() []string { return slices.Concat(a.AnyOf, a.AllOf, a.NoneOf) }

// showsCode reports whether a winner sees a code before the ledger has the claim.
func (t Terms) showsCode() bool { return !t.Counted && !t.Confirmed }

// Offer is one version of a coupon's terms, ready for the batcher.
type Offer struct {
	Terms
	Coupon string

	version string
	rules   []byte
	shards  []offerShard
}

// offerShard is what every call for one shard of an offer repeats.
type offerShard struct {
	lane      Lane
	keys      []string
	name      string
	entryHead []byte
}

// termsVersion is a digest, so that it also tells generations apart and needs no counter.
func termsVersion(encoded []byte) string {
	sum := sha256.Sum256(encoded)
	return string(sum[:8])
}

func parseOffer(coupon, encoded string) (*Offer, error) {
	o := &Offer{Coupon: coupon, version: termsVersion([]byte(encoded))}
	if err := json.Unmarshal([]byte(encoded), &o.Terms); err != nil {
		return nil, fmt.Errorf("read the terms of %s: %w", coupon, err)
	}
	o.rules = wire.AppendBool(o.rules, o.Paused)
	o.rules = wire.AppendInt(o.rules, 6, o.StartsAt)
	o.rules = wire.AppendInt(o.rules, 6, o.EndsAt)
	o.rules = wire.AppendInt(o.rules, 1, int64(o.Limit))
	o.rules = wire.AppendBool(o.rules, o.showsCode())
	o.rules = wire.AppendInt(o.rules, 1, int64(o.Shards))
	for _, shard := range ShardsOf(coupon, o.Shards) {
		o.shards = append(o.shards, offerShard{shard.Lane(), shard.keys(), shard.String(), claimsHead(shard, o.Terms)})
	}
	return o, nil
}
