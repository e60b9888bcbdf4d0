package stock

import (
	"slices"
	"time"
)

// The values of ClaimVia.
const (
	ViaAny     = "any"
	ViaService = "service"
)

// Rules are the part of a coupon's definition that goes into its terms as it is.
// A field's zero value leaves its rule off.
type Rules struct {
	PointsCost      int64        `json:"points_cost"`
	HoldSeconds     int64        `json:"hold_seconds" doc:"How long a claim waits for payment."`
	PerIPLimit      *int         `json:"per_ip_limit" doc:"The most winning claims from one address."`
	MaxRate         *int         `json:"max_rate" doc:"The most claims let through each second."`
	ClaimVia        string       `json:"claim_via" enum:"any,service"`
	Audience        *Audience    `json:"audience"`
	Group           string       `json:"group" doc:"A user may hold claims of only one of the coupons with the same group."`
	ValidForSeconds int64        `json:"valid_for_seconds" doc:"How long after its claim a code can be redeemed; 0 for no limit."`
	Guests          bool         `json:"guests" doc:"Whoever proves an e-mail address may claim or enter."`
	EarlyAccess     *EarlyAccess `json:"early_access" doc:"Opens the sale earlier for an audience."`
}

// EarlyAccess opens a coupon's stock to an audience before its start.
type EarlyAccess struct {
	Audience Audience  `json:"audience" doc:"Its members must be in the coupon's own audience too."`
	StartsAt time.Time `json:"starts_at" doc:"Earlier than the coupon's starts_at."`
}

// Audience says who may claim, by naming lists of users. An empty part restricts nothing.
type Audience struct {
	AnyOf  []string `json:"any_of,omitzero" doc:"The user is in at least one of these lists."`
	AllOf  []string `json:"all_of,omitzero" doc:"The user is in every one of these lists."`
	NoneOf []string `json:"none_of,omitzero" doc:"The user is in none of these lists."`
}

// Lists returns every list that the audience names.
func (a Audience) Lists() []string { return slices.Concat(a.AnyOf, a.AllOf, a.NoneOf) }
