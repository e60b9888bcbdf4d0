package ledger

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/jackc/pgx/v5"

	"doorbuster/internal/kit/problem"
	"doorbuster/internal/store"
	"doorbuster/internal/store/crypt"
)

// The claims that one request made are an order. They are held, paid, cancelled and expired together, in one transaction that has
// locked them all. Only their codes go separate ways: each is reserved, redeemed or replaced by itself.

// InOrders returns the claims of each order, the first one first.
func InOrders(ctx context.Context, db store.Querier, ids []int64) ([][]Claim, error) {
	byOrder := make(map[int64][]Claim, len(ids))
	var batch pgx.Batch
	batch.Queue(`SELECT ` + planOnce)
	batch.Queue(selectClaims+`WHERE c.order_id = ANY($1)`, ids).Query(func(rows pgx.Rows) error {
		claims, err := crypt.Collect(rows, scanClaim)
		slices.SortFunc(claims, firstToLast)
		for _, c := range claims {
			byOrder[c.OrderID] = append(byOrder[c.OrderID], c)
		}
		return err
	})
	if err := db.SendBatch(ctx, &batch).Close(); err != nil {
		return nil, fmt.Errorf("read the claims of orders: %w", err)
	}
	return columnOf(ids, func(id *int64) []Claim { return byOrder[*id] }), nil
}

// firstToLast sorts an order's claims as they were made, and so with replacements at the end.
func firstToLast(a, b Claim) int {
	return cmp.Or(a.ClaimedAt.Compare(b.ClaimedAt), slices.Compare(a.Key, b.Key))
}

// AsIn returns the claim as a later reading of its order has it, with the rest of that order.
func (c Claim) AsIn(order []Claim) Claim {
	if i := slices.IndexFunc(order, func(o Claim) bool { return o.ID == c.ID }); i >= 0 {
		c = order[i]
	}
	return c.With(order)
}

// With returns the claim with the rest of its order.
func (c Claim) With(order []Claim) Claim {
	c.Others = slices.DeleteFunc(slices.Clone(order), func(o Claim) bool { return o.ID == c.ID })
	return c
}

// OrderPayment returns what was reported with the payment of the claim and its Others. Only one of them records it.
func (c *Claim) OrderPayment() Takings {
	payment := c.Payment
	for i := range c.Others {
		payment = cmp.Or(payment, c.Others[i].Payment)
	}
	return payment
}

// ordersOf returns the ids of the orders that some claims belong to.
func ordersOf(claims []Claim) []int64 {
	ids := slices.DeleteFunc(columnOf(claims, func(c *Claim) int64 { return c.OrderID }), func(id int64) bool { return id == 0 })
	slices.Sort(ids)
	return slices.Compact(ids)
}

// lockOrders locks those of the other claims of the locked claims' orders that are free. It does nothing if all are lone claims.
func (l *lockedClaims) lockOrders(ctx context.Context, tx pgx.Tx) error {
	var orders []int64
	for id := range l.claims {
		if order := l.claims[id].OrderID; order != 0 {
			orders = append(orders, order)
		}
	}
	if orders == nil {
		return nil
	}
	var batch pgx.Batch
	batch.Queue(selectClaims+`WHERE c.order_id = ANY($1) FOR NO KEY UPDATE OF c SKIP LOCKED`, orders).Query(l.readClaims)
	l.queueCodes(&batch, `c.order_id`, orders)
	var order int64
	member := Lock{kind: claimLock}
	query := batch.Queue(`SELECT order_id, id, coupon_id FROM claims WHERE order_id = ANY($1)`, orders)
	queueRows(query, []any{&order, &member.claim, &member.coupon}, func() {
		if l.orders[order] = append(l.orders[order], member.claim); l.claims[member.claim].ID == 0 {
			l.busy[member.claim] = member
		}
	})
	queueClock(&batch, &l.clock)
	if err := tx.SendBatch(ctx, &batch).Close(); err != nil {
		return fmt.Errorf("lock the claims of orders: %w", err)
	}
	return nil
}

// movesOrder reports whether a claim's move is a move of its whole order.
func (c *Claim) movesOrder(m Move) bool {
	return c.OrderID != 0 && m.Successor == 0 && m.Event == "" && (c.Status == Held || m.To.Over())
}

// blockerOfOrder returns what keeps the hearing from one of an order's claims, if anything does.
func (h *hearing) blockerOfOrder(order int64) (blocker Lock) {
	for _, id := range h.locked.orders[order] {
		blocker = cmp.Or(blocker, h.blocked[id], h.locked.busy[id])
	}
	return blocker
}

// standingIn returns an order's claims that stand, as the requests so far have left them, the first one first.
func (h *hearing) standingIn(order int64) (claims []Claim) {
	for _, id := range slices.Concat(h.locked.orders[order], h.joined[order]) {
		if c := h.claim(id); c.OrderID == order && !c.Status.Over() {
			claims = append(claims, c)
		}
	}
	slices.SortFunc(claims, firstToLast)
	return claims
}

// carryOutAll moves every claim of the outcome's order. If the rule refuses one of them, or a move is blocked, it moves none.
func (h *hearing) carryOutAll(out *Outcome, m Move, rule Rule, cause Cause) error {
	if out.BlockedBy = h.blockerOfOrder(out.Claim.OrderID); out.Blocked() {
		return nil
	}
	claims := h.standingIn(out.Claim.OrderID)
	for i := range claims {
		c := &claims[i]
		if due := c.overdue(h.now()); due.Event == EventLapsed {
			h.move(c, due, Cause{})
		}
		if _, err := rule(*c, h.now()); err != nil {
			return ofSameOrder(c, err)
		}
		out.BlockedBy = cmp.Or(h.blockerOfMove(*c, m), out.BlockedBy)
	}
	if out.Blocked() {
		return nil
	}
	for i := range claims {
		c := &claims[i]
		h.reveal(c, m)
		h.move(c, m, cause)
		m.Takings, m.follows = Takings{}, true // the shop was paid once
	}
	out.Claim, out.Moved = h.claim(out.Claim.ID), true
	h.seal(out.Claim, cause)
	return nil
}

func ofSameOrder(c *Claim, err error) error {
	if refusal, ok := errors.AsType[*problem.Error](err); ok {
		return problem.New(refusal.Reason, "claim %d is of the same order and moves with this one, but cannot: %s", c.ID, refusal.Sentence)
	}
	return err
}

// moveAll makes the same move with claims that are locked, which include the whole of their orders.
func (t *transition) moveAll(claims []Claim, m Move, cause Cause) {
	slices.SortStableFunc(claims, firstToLast)
	told := make(map[int64]bool)
	for i := range claims {
		c := &claims[i]
		m.follows, told[c.OrderID] = told[c.OrderID], true
		t.move(c, m, cause)
	}
}
