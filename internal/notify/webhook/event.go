package webhook

import (
	"fmt"
	"reflect"
	"slices"
	"strings"
	"time"

	"doorbuster/internal/kit/problem"
	"doorbuster/internal/ledger"
	"doorbuster/internal/ledger/entry"
	"doorbuster/internal/ledger/feed"
)

const (
	claimExtended    = "claim.extended"
	claimRolledBack  = "claim.rolled_back"
	claimReserved    = "claim.reserved"
	claimReleased    = "claim.released"
	claimValidLonger = "claim.validity_extended"
	stockLow         = "stock.low"
	stockSoldOut     = "stock.sold_out"
	stockSetAside    = "stock.set_aside"
)

// patterns are what a webhook can ask for.
var patterns = func() []string {
	all := []string{"claim.*"}
	for _, status := range ledger.RecordedStatuses() {
		all = append(all, status.EventType())
	}
	return append(all, claimExtended, claimRolledBack, claimReserved, claimReleased, claimValidLonger, "stock.*", stockLow, stockSoldOut, stockSetAside,
		"entry.*", entry.Won.EventType(), entry.Lost.EventType(), entry.Skipped.EventType())
}()

func checkPatterns(asked []string) error {
	if len(asked) == 0 {
		return problem.New(problem.Invalid, "{events} must not be empty; leave it out to get all, or pause the webhook")
	}
	for _, pattern := range asked {
		if !slices.Contains(patterns, pattern) {
			return problem.New(problem.Invalid, "{events}: there is no %.40q; choose from %s", pattern, strings.Join(patterns, ", "))
		}
	}
	return nil
}

func matches(pattern, kind string) bool {
	family, wild := strings.CutSuffix(pattern, "*")
	return pattern == kind || wild && strings.HasPrefix(kind, family)
}

// eventData is what an event can be about.
type eventData interface {
	claimData | stockData | ledger.Aside | entry.Change
}

// event is one item of a delivery.
type event[T eventData] struct {
	ID        string    `json:"id"`
	Type      string    `json:"type"`
	Timestamp time.Time `json:"timestamp"`
	Data      T         `json:"data"`
}

// claimData has no field for the code, so none is ever stored or sent.
type claimData struct {
	ID            int64         `json:"id,string"`
	Coupon        string        `json:"coupon_id"`
	User          string        `json:"user_id"`
	From          ledger.Status `json:"previous_status"`
	Status        ledger.Status `json:"status"`
	Reason        string        `json:"reason,omitzero"`
	ClaimedAt     time.Time     `json:"claimed_at"`
	ExpiresAt     time.Time     `json:"expires_at,omitzero"`
	ValidUntil    time.Time     `json:"valid_until,omitzero"`
	OrderRef      string        `json:"order_ref,omitzero"`
	OrderID       int64         `json:"order_id,string,omitzero" doc:"In an order of several units, each of which has its own events: the id of its first claim."`
	Quantity      int           `json:"quantity,omitzero" doc:"How many units that order has."`
	ReservedUntil time.Time     `json:"reserved_until,omitzero"`
	ledger.Takings
}

type stockData struct {
	Coupon    string `json:"coupon_id"`
	Available int64  `json:"available"`
	Total     int64  `json:"total"`
	LowStock  int64  `json:"low_stock"`
}

// claimEvent is named for its place in the feed, so every webhook knows it by one id.
func claimEvent(row feed.Row, index int, c ledger.ClaimChange, validUntil time.Time) event[claimData] {
	e := event[claimData]{
		ID: fmt.Sprintf("evt_%d_%d_%d", c.ID, row.Position, index), Type: typeOf(c), Timestamp: row.CreatedAt,
		Data: claimData{
			ID: c.ID, Coupon: c.Coupon, User: c.User, From: c.From, Status: c.Status, Reason: c.Reason,
			ClaimedAt: c.ClaimedAt, ExpiresAt: c.ExpiresAt, ValidUntil: validUntil, OrderRef: c.OrderRef, Takings: c.Takings,
			OrderID: c.OrderID, Quantity: c.Quantity,
		},
	}
	switch c.Event {
	case ledger.EventReserved:
		e.Data.ReservedUntil = c.Until
	case ledger.EventLapsed:
		e.Data.Reason = ledger.ReasonLapsed
	}
	return e
}

func typeOf(c ledger.ClaimChange) string {
	switch {
	case c.Event == ledger.EventReserved:
		return claimReserved
	case c.Event == ledger.EventReleased, c.Event == ledger.EventLapsed:
		return claimReleased
	case c.Event == ledger.EventExtended:
		return claimValidLonger
	case c.From == ledger.Held && c.Status == ledger.Held:
		return claimExtended
	case c.From == ledger.Redeemed:
		return claimRolledBack
	default:
		return c.Status.EventType()
	}
}

// EventKind is the types of event that have one form of data.
type EventKind struct {
	Types []string
	Data  reflect.Type
}

// EventKinds describes every event.
func EventKinds() []EventKind {
	of := func(family string) []string {
		return slices.DeleteFunc(slices.Clone(patterns), func(p string) bool { return !matches(family, p) || p == family })
	}
	return []EventKind{
		{of("claim.*"), reflect.TypeFor[claimData]()},
		{of("entry.*"), reflect.TypeFor[entry.Change]()},
		{[]string{stockLow, stockSoldOut}, reflect.TypeFor[stockData]()},
		{[]string{stockSetAside}, reflect.TypeFor[ledger.Aside]()},
	}
}
