// Package ledger owns the claims in PostgreSQL, and the drain that brings them
// there from the queues.
//
// Redis only proposes claims. The drain loads the facts, judges each claim by them, and writes each verdict once. The table's
// constraints catch whatever the judge could not see. So no unit is in two claims and no user is over a limit, whatever Redis does.
package ledger

import (
	"context"
	"fmt"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgtype/zeronull"

	"doorbuster/internal/auth"
	"doorbuster/internal/coupon"
	"doorbuster/internal/kit/problem"
	"doorbuster/internal/store"
	"doorbuster/internal/store/crypt"
)

// Why the drain rejects a claim.
const (
	ReasonLost       = "lost"                       // made by a shard that has been replaced, or that had gone back in time
	ReasonUnitTaken  = "unit_taken"                 // another claim has its unit
	ReasonRepeated   = "repeated"                   // another claim of the user's has its idempotency key
	ReasonAtLimit    = string(problem.LimitReached) // the user has all that the coupon, its round or its group allows
	ReasonCapReached = string(problem.CapReached)   // the user's address has reached per_ip_limit
	ReasonNoPoints   = string(problem.InsufficientPoints)
	ReasonNoUnits    = string(problem.SoldOut) // beyond what the rounds allow
	ReasonSpoilt     = "code_expired"
)

// Claim is one unit given to one user.
type Claim struct {
	ID          int64             `json:"id,string,omitzero" required:"true" doc:"Also the order number, unless it has an order_id."`
	Coupon      string            `json:"coupon_id"`
	User        string            `json:"user_id"`
	Code        string            `json:"code,omitzero" doc:"Absent until it may be shown, and for a counted coupon."`
	Details     map[string]string `json:"details,omitzero" doc:"The cells that were kept with its code, such as a PIN. As secret as the code."`
	Status      Status            `json:"status,omitzero" required:"true"`
	ClaimedAt   time.Time         `json:"claimed_at,omitzero" required:"true"`
	ValidUntil  time.Time         `json:"valid_until,omitzero" doc:"When its code stops being redeemable: the earliest time that applies."`
	Reason      string            `json:"reason,omitzero" doc:"Why it is over."`
	Points      int64             `json:"points,omitzero" doc:"What it cost."`
	ExpiresAt   time.Time         `json:"expires_at,omitzero" doc:"When a held claim runs out."`
	ConfirmedAt time.Time         `json:"confirmed_at,omitzero"`
	RedeemedAt  time.Time         `json:"redeemed_at,omitzero"`
	EndedAt     time.Time         `json:"ended_at,omitzero"`
	OrderRef    string            `json:"order_ref,omitzero" doc:"The shop's order that paid for it or cancelled it."`
	RedeemedFor string            `json:"redeemed_for,omitzero" doc:"The shop's order at whose checkout it was used."`

	ReservedFor   string    `json:"reserved_for,omitzero" doc:"The shop's order that alone may redeem it, until reserved_until."`
	ReservedUntil time.Time `json:"reserved_until,omitzero"`
	Payment       Takings   `json:"payment,omitzero" doc:"What the shop reported with the payment, unless the claim was cancelled since."`
	Redemption    Takings   `json:"redemption,omitzero" doc:"What the shop reported with the redemption, unless that was rolled back."`

	OrderID  int64   `json:"order_id,string,omitzero" doc:"In an order of several units: the id of its first claim."`
	Quantity int     `json:"quantity,omitzero" doc:"In an order of several units: how many it has."`
	Others   []Claim `json:"others,omitzero" nullable:"false" doc:"The rest of its order. Absent in lists, from a checkout, and while it is pending."`

	Unit       int64  `json:"-"`
	Slot       int    `json:"-"`
	HasUnit    bool   `json:"-"` // the claim keeps its unit and its slot; the column is named holds
	Shown      bool   `json:"-"` // its code may have been seen, so it has its unit for good
	ByCheckout bool   `json:"-"` // the redemption or reservation of a shared code made it
	Doubtful   bool   `json:"-"` // it is unpaid, but may have been paid in a time that PostgreSQL has lost
	Key        []byte `json:"-"` // the digest of its idempotency key
	Address    int64  `json:"-"` // the hash that counts toward the coupon's cap, or zero

	ExtendedFrom time.Time `json:"-"` // the original ExpiresAt, if the hold was extended
	CheckoutBy   string    `json:"-"` // the key that made its reservation or redemption; empty for the shop's backend

	lapsed        reservation // a reservation that has run out, but is still in the claim's row
	extendedUntil time.Time   // set only by the move that extends the claim's validity
}

// selectClaims reads claims c. It is the one place that decides when a code is visible.
const selectClaims = `
	SELECT c.id, c.coupon_id, c.user_id,
		CASE WHEN c.shown AND c.holds THEN coalesce(k.code, '') WHEN c.status IN ('confirmed', 'redeemed') THEN coalesce(o.code, '') ELSE '' END,
		CASE WHEN c.shown AND c.holds THEN coalesce(k.name, '') ELSE '' END, CASE WHEN c.shown AND c.holds THEN k.details END, ` + validUntil + `,
		c.status, c.claimed_at, coalesce(c.reason, ''), coalesce(c.points, 0),
		c.expires_at, c.confirmed_at, c.redeemed_at, c.ended_at, coalesce(c.order_ref, ''), coalesce(c.redeemed_for, ''),
		c.unit, c.slot, c.holds, c.shown, c.by_checkout, c.doubtful AND c.confirmed_at IS NULL,
		c.idempotency_key, coalesce(c.address, 0), c.extended_from,
		coalesce(c.reserved_for, ''), c.reserved_until, coalesce(c.reserved_until <= statement_timestamp(), false),
		coalesce(c.checkout_by, ''), c.payment::text, c.redemption::text, coalesce(c.order_id, 0), coalesce(c.quantity, 0)
	FROM ` + claimsWithCodes

const (
	claimsWithCodes = `claims c
		LEFT JOIN LATERAL (SELECT lookup || variant AS name, code, details, valid_until FROM codes WHERE coupon_id = c.coupon_id AND unit = c.unit OFFSET 0) k ON true
		LEFT JOIN LATERAL (SELECT code, valid_until FROM coupons WHERE id = c.coupon_id OFFSET 0) o ON true `
	// An extension outlasts the claim's and the coupon's time, but not the code's own last day.
	validUntil = `least(k.valid_until, CASE WHEN least(c.valid_until, o.valid_until) IS NOT NULL
		THEN greatest(least(c.valid_until, o.valid_until), c.extended_until) END)`
	// stillUsable is the condition for a claim that some order could redeem.
	stillUsable = `c.status = 'confirmed' AND (coalesce(` + validUntil + ` > now(), true) OR c.reserved_until > now())`
)

func scanClaim(ring *crypt.Ring, row pgx.CollectableRow) (c Claim, err error) {
	var stored coupon.Stored
	var lapsed bool
	err = row.Scan(&c.ID, &c.Coupon, &c.User, &stored.Code, &stored.Name, &stored.Details,
		orZero(&c.ValidUntil), &c.Status, &c.ClaimedAt, &c.Reason, &c.Points,
		orZero(&c.ExpiresAt), orZero(&c.ConfirmedAt), orZero(&c.RedeemedAt), orZero(&c.EndedAt), &c.OrderRef, &c.RedeemedFor,
		&c.Unit, &c.Slot, &c.HasUnit, &c.Shown, &c.ByCheckout, &c.Doubtful, &c.Key, &c.Address, orZero(&c.ExtendedFrom),
		&c.ReservedFor, orZero(&c.ReservedUntil), &lapsed, &c.CheckoutBy, (*takingsColumn)(&c.Payment), (*takingsColumn)(&c.Redemption),
		&c.OrderID, &c.Quantity)
	if err != nil {
		return c, err
	}
	if lapsed {
		c.noteLapse()
	}
	if stored.Coupon = c.Coupon; stored.Name == "" { // only a row of codes has a name
		c.Code, err = ring.OpenOrSkip(coupon.SharedColumn, c.Coupon, stored.Code)
	} else {
		c.Code, c.Details, err = stored.Open(ring)
	}
	return c, err
}

// orZero scans NULL as the zero time.
func orZero(t *time.Time) *zeronull.Timestamptz { return (*zeronull.Timestamptz)(t) }

func queryClaims(ctx context.Context, db store.Querier, clauses string, args ...any) ([]Claim, error) {
	rows, _ := db.Query(ctx, selectClaims+clauses, args...)
	claims, err := crypt.Collect(rows, scanClaim)
	if err != nil {
		return nil, fmt.Errorf("read claims: %w", err)
	}
	return claims, nil
}

// HideCodes removes the codes from claims, unless the reader may read them.
func HideCodes(claims []Claim, reader auth.Actor) {
	if reader.MayReadCodes() {
		return
	}
	for i := range claims {
		claims[i].HideCode()
	}
}

// HideCode removes the code, and the details such as a PIN, which are just as secret.
func (c *Claim) HideCode() {
	c.Code, c.Details = "", nil
	for i := range c.Others {
		c.Others[i].HideCode()
	}
}

// Outdated reports whether the claim is past its valid_until.
func (c *Claim) Outdated(now time.Time) bool {
	return !c.ValidUntil.IsZero() && !now.Before(c.ValidUntil)
}

// Redeemable reports whether a new order could use the claim's code.
func (c *Claim) Redeemable(now time.Time) bool {
	return c.Status == Confirmed && !c.Outdated(now) && !c.Reserved() && (!c.ByCheckout || !c.Lapsed())
}
