package ledger

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/jackc/pgx/v5"

	"doorbuster/internal/store"
	"doorbuster/internal/store/once"
)

// What can happen to a claim, besides what its statuses name.
const (
	EventClaimed    = "claimed"
	EventGranted    = "granted"
	EventPaid       = "paid"
	EventRolledBack = "rolled_back"
	EventReplaced   = "replaced"
	EventReserved   = "reserved" // also when a reservation is extended
	EventReleased   = "released" // somebody ended a reservation
	EventLapsed     = "lapsed"   // a reservation ran out
	EventExtended   = "extended" // support let the code work for longer
)

const (
	byService      = "service"
	maxOrderClaims = 100
)

// Event is a step in a claim's history.
type Event struct {
	Claim    int64     `json:"-"`
	At       time.Time `json:"at"`
	Event    string    `json:"event" enum:"claimed,granted,paid,reserved,released,lapsed,extended,redeemed,rolled_back,cancelled,replaced,expired,rejected"`
	By       string    `json:"by,omitzero" doc:"The name of a staff key, or service for the shop's backend."`
	OrderRef string    `json:"order_ref,omitzero"`
	Reason   string    `json:"reason,omitzero"`
	Other    int64     `json:"other_claim_id,string,omitzero" doc:"The claim that replaced it, or that it replaces."`
	Until    time.Time `json:"until,omitzero" doc:"The end of a reservation, or of an extended validity."`
	Takings
}

// Cause says who moves a claim, and why. The zero Cause is the shop's backend.
type Cause struct {
	Actor, Reason string
	Request       once.Request
	// Seal, if set, runs in the move's transaction, for example to write the action log. Other requests may share that transaction,
	// so Seal must use the context that it is given, and not its caller's.
	Seal func(context.Context, pgx.Tx, Claim) error
}

func (cause Cause) event(claim int64, at time.Time, what, ref string) Event {
	return Event{Claim: claim, At: at, Event: what, By: cause.Actor, OrderRef: ref, Reason: cause.Reason}
}

// eventOf returns what a move adds to the history of a claim that has not moved yet, or the zero Event.
func (cause Cause) eventOf(c *Claim, m Move, now time.Time) Event {
	e := cause.event(c.ID, now, "", m.OrderRef)
	switch {
	case m.Event == EventLapsed:
		return c.lapse()
	case m.Event != "":
		e.Event, e.Until = m.Event, m.Until
	case c.Status == Redeemed:
		e.Event, e.OrderRef, e.Takings = EventRolledBack, c.RedeemedFor, c.Redemption.reversed()
	case m.To == Confirmed:
		e.Event, e.Takings = EventPaid, m.Takings
	case m.Successor != 0: // the payment passes to the successor, so no takings are reversed
		e.Event, e.Other = EventReplaced, m.Successor
	case m.To == Redeemed:
		e.Event, e.Takings = string(Redeemed), m.Takings
	case m.To == Cancelled:
		e.Event, e.Takings = string(Cancelled), c.Payment.reversed()
	default:
		return Event{}
	}
	return e
}

// lapse returns the event of the reservation that has run out.
func (c *Claim) lapse() Event {
	return Event{Claim: c.ID, At: c.lapsed.until, Event: EventLapsed, OrderRef: c.lapsed.order}
}

// storeEvents adds events to their claims' histories, and skips those that are stored already.
func storeEvents(ctx context.Context, tx pgx.Tx, events []Event) error {
	if len(events) == 0 {
		return nil
	}
	claims := make([]int64, len(events))
	for i, e := range events {
		claims[i] = e.Claim
	}
	_, err := tx.Exec(ctx, `INSERT INTO claim_events (claim_id, at, event, actor, order_ref, reason, other_claim, until, amount, currency, store)
		SELECT unnest, at, event, "by", order_ref, reason, other_claim_id, until, CASE WHEN currency IS NOT NULL THEN coalesce(amount, 0) END, currency, store
		FROM ROWS FROM (unnest($1::bigint[]), json_to_recordset($2) AS (at timestamptz, event text, "by" text, order_ref text, reason text,
			other_claim_id bigint, until timestamptz, amount bigint, currency text, store text))
		ON CONFLICT DO NOTHING`, claims, events)
	if err != nil {
		return fmt.Errorf("write the history of claims: %w", err)
	}
	return nil
}

// NoteGrant adds to a claim's history that staff gave it.
func NoteGrant(ctx context.Context, db store.Beginner, c Claim, cause Cause) error {
	return store.Tx(ctx, db, func(tx pgx.Tx) error {
		if err := once.Note(ctx, tx, cause.Request, c.ID); err != nil {
			return err
		}
		if err := storeEvents(ctx, tx, []Event{cause.event(c.ID, c.ClaimedAt, EventGranted, "")}); err != nil {
			return err
		}
		return cause.Seal(ctx, tx, c)
	})
}

// Histories returns the history of each claim, oldest event first.
func Histories(ctx context.Context, db store.Querier, claims []Claim) ([][]Event, error) {
	ids := make([]int64, len(claims))
	for i, c := range claims {
		ids[i] = c.ID
	}
	rows, _ := db.Query(ctx, `SELECT claim_id, date_trunc('milliseconds', at), event, coalesce(actor, CASE WHEN event = $3 THEN '' ELSE $2 END),
			coalesce(order_ref, ''), coalesce(reason, ''), coalesce(other_claim, 0), until, coalesce(amount, 0), coalesce(currency, ''), coalesce(store, '')
		FROM claim_events WHERE claim_id = ANY($1) ORDER BY at, sequence`, ids, byService, EventLapsed)
	stored, err := pgx.CollectRows(rows, func(row pgx.CollectableRow) (e Event, err error) {
		err = row.Scan(&e.Claim, &e.At, &e.Event, &e.By, &e.OrderRef, &e.Reason, &e.Other, orZero(&e.Until), &e.Amount, &e.Currency, &e.Store)
		return e, err
	})
	if err != nil {
		return nil, fmt.Errorf("read the history of claims: %w", err)
	}
	byClaim := make(map[int64][]Event)
	for _, e := range stored {
		byClaim[e.Claim] = append(byClaim[e.Claim], e)
	}
	histories := make([][]Event, len(claims))
	for i := range claims {
		histories[i] = claims[i].history(byClaim[ids[i]])
	}
	return histories, nil
}

// history returns the stored events together with those that only the claim's row records: its making, a fresh lapse, and its
// rejection or expiry.
func (c *Claim) history(stored []Event) []Event {
	events := append([]Event{{At: c.ClaimedAt, Event: EventClaimed}}, stored...)
	if c.Lapsed() && !slices.ContainsFunc(stored, func(e Event) bool {
		return e.Event == EventLapsed && !e.At.Before(c.lapsed.until.Truncate(time.Millisecond))
	}) {
		events = append(events, c.lapse())
	}
	if c.Status == Rejected || c.Status == Expired {
		events = append(events, Event{At: c.EndedAt, Event: string(c.Status), Reason: c.Reason})
	}
	return events
}

// OfOrder returns the claims that the shop's order paid for, reserved, redeemed or cancelled.
func OfOrder(ctx context.Context, db store.Querier, ref string) ([]Claim, error) {
	return queryClaims(ctx, db, `WHERE c.id = ANY (ARRAY(SELECT DISTINCT claim_id FROM claim_events WHERE order_ref = $1 LIMIT $2)) ORDER BY c.claimed_at`, ref, maxOrderClaims)
}
