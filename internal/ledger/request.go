package ledger

import (
	"cmp"
	"context"
	"time"

	"github.com/jackc/pgx/v5"

	"doorbuster/internal/kit/problem"
	"doorbuster/internal/store"
	"doorbuster/internal/store/once"
)

// Rule decides what becomes of a claim. It is called while the claim is locked, perhaps more than once, and now is the database's time.
type Rule func(c Claim, now time.Time) (Move, error)

// Request asks that a claim be put to a rule.
type Request struct {
	Claim  int64
	Others []int64 // further claims that the move changes, such as a successor; they are locked with the claim
	User   string  // if set, the claim must be this user's
	Cause  Cause
	Rule   Rule
}

// Outcome is what became of a request.
type Outcome struct {
	Claim     Claim // as the request left it
	Moved     bool
	Err       error
	BlockedBy Lock // if it is not zero, the request was not judged, because another transaction has this lock
}

// Blocked reports whether the request must be made again.
func (o *Outcome) Blocked() bool { return o.BlockedBy != Lock{} }

// ErrNoSuchClaim means that the ledger lacks a request's claim, or has it under another user.
var ErrNoSuchClaim = problem.New(problem.NotFound, "there is no such claim")

// NotFound returns the refusal for a claim that does not exist.
func NotFound(id int64) error { return problem.New(problem.NotFound, "there is no claim %d", id) }

// Transition judges requests in their order, and carries out their moves in one transaction. Its number of queries depends only on how
// many coupons get units back, and on how many requests have a Seal.
//
// A hold or a reservation that has run out is ended first, so that no rule can revive it, and that is committed even if the rule then refuses.
// A repeat of a Cause.Request changes nothing, and gets the claim as it is now.
//
// Transition waits only for the lock that it is given, which may be zero, and fails with store.LockNotAvailable if that takes long.
// A request that needs any other lock which is taken comes back as blocked.
func Transition(ctx context.Context, db store.Beginner, requests []Request, await Lock) ([]Outcome, Effect, error) {
	h, err := convene(ctx, db, await, func(tx pgx.Tx) (*lockedClaims, []Request, error) {
		locked, err := lockClaims(ctx, tx, requests)
		return locked, requests, err
	})
	if err != nil {
		return nil, Effect{}, err
	}
	return h.outcomes, h.effect(), nil
}

// convene runs a hearing's transaction. It waits for await, calls lock for the claims and the requests about them, and commits the moves.
func convene(ctx context.Context, db store.Beginner, await Lock, lock func(pgx.Tx) (*lockedClaims, []Request, error)) (h *hearing, err error) {
	err = store.Tx(ctx, db, func(tx pgx.Tx) error {
		if err := await.wait(ctx, tx); err != nil {
			return err
		}
		locked, requests, err := lock(tx)
		if err != nil {
			return err
		}
		// Only the moves show which further locks they need. The requests are judged again once those have been tried.
		for h = hear(locked, requests); !h.wanted.empty(); h = hear(locked, requests) {
			if err := locked.try(ctx, tx, h.wanted); err != nil {
				return err
			}
		}
		return h.record(ctx, tx)
	})
	return h, err
}

// hearing judges one transaction's requests, without touching the database.
type hearing struct {
	*transition
	locked   *lockedClaims
	notes    *once.Notes
	blocked  map[int64]Lock       // by claim, what has stopped a request; the claim's later requests may not overtake it
	served   map[couponOrder]bool // the orders that got a use of a shared code in this hearing
	joined   map[int64][]int64    // by order, the replacements that have joined it in this hearing
	seals    []func(context.Context, pgx.Tx) error
	outcomes []Outcome
	wanted   wants // what the hearing has taken for granted; it counts only if there is nothing
}

func hear(locked *lockedClaims, requests []Request) *hearing {
	h := &hearing{
		transition: newTransition(locked.clock), locked: locked, notes: once.NewNotes(locked.earlier),
		joined:  make(map[int64][]int64),
		blocked: make(map[int64]Lock), served: make(map[couponOrder]bool), outcomes: make([]Outcome, len(requests)),
	}
	for i := range requests {
		r, out := &requests[i], &h.outcomes[i]
		if out.BlockedBy = h.blockerOfClaims(r); !out.Blocked() {
			out.Err = h.judge(r, out)
		}
		if out.Blocked() {
			h.blocked[r.Claim] = out.BlockedBy
		}
	}
	return h
}

func (h *hearing) blockerOfClaims(r *Request) Lock {
	blocker := cmp.Or(h.blocked[r.Claim], h.locked.busy[r.Claim])
	for _, id := range r.Others {
		blocker = cmp.Or(blocker, h.blocked[id], h.locked.busy[id])
	}
	return blocker
}

// claim returns a locked claim as the requests so far have left it, or else the zero Claim.
func (h *hearing) claim(id int64) Claim {
	if c, moved := h.moved[id]; moved {
		return c
	}
	return h.locked.claims[id]
}

// judge fills in a request's outcome, and returns its refusal.
func (h *hearing) judge(r *Request, out *Outcome) error {
	found := h.claim(r.Claim)
	if found.ID == 0 || r.User != "" && r.User != found.User {
		return ErrNoSuchClaim
	}
	out.Claim = found
	if repeat, err := h.notes.Repeats(r.Cause.Request); err != nil || repeat {
		return err
	}
	if due := out.Claim.overdue(h.now()); due.To != "" {
		if err := h.carryOut(out, due, Stay, Cause{}); err != nil || out.Blocked() {
			return err
		}
	}
	m, err := r.Rule(out.Claim, h.now())
	if err != nil {
		return err
	}
	if m.To != "" {
		if err := h.carryOut(out, m, r.Rule, r.Cause); err != nil || out.Blocked() {
			return err
		}
	}
	h.notes.Add(r.Cause.Request, cmp.Or(m.Successor, r.Claim))
	return nil
}

// carryOut moves the outcome's claim, with its order if the rule allows. If the move is blocked or refused, it changes nothing.
func (h *hearing) carryOut(out *Outcome, m Move, rule Rule, cause Cause) error {
	c := &out.Claim
	if c.movesOrder(m) {
		return h.carryOutAll(out, m, rule, cause)
	}
	if out.BlockedBy = h.blockerOfMove(*c, m); out.Blocked() {
		return nil
	}
	switch {
	case takesSharedUse(c, m):
		if err := h.serve(couponOrder{c.Coupon, m.OrderRef}); err != nil {
			return err
		}
	case m.Successor != 0:
		next := h.claim(m.Successor)
		if next.ID == 0 || next.Status.Over() {
			return errSuccessorEnded
		}
		if out.BlockedBy = h.blockerOfOrder(c.OrderID); out.Blocked() {
			return nil
		}
		h.succeed(c, &next, cause)
		h.joined[c.OrderID] = append(h.joined[c.OrderID], next.ID)
	}
	h.reveal(c, m)
	h.move(c, m, cause)
	out.Moved = true
	h.seal(*c, cause)
	return nil
}

// reveal gives a claim its code, if the move is its payment.
func (h *hearing) reveal(c *Claim, m Move) {
	if c.Status == Held && m.To == Confirmed {
		hidden := h.locked.codes[c.ID]
		c.Code, c.Details, c.Shown = hidden.code, hidden.details, hidden.code != ""
	}
}

func (h *hearing) seal(moved Claim, cause Cause) {
	if cause.Seal != nil {
		h.seals = append(h.seals, func(ctx context.Context, tx pgx.Tx) error { return cause.Seal(ctx, tx, moved) })
	}
}

// takesSharedUse reports whether a move gives an order a use of a shared code that was claimed ahead.
func takesSharedUse(c *Claim, m Move) bool {
	return (m.To == Redeemed || m.Event == EventReserved) && !c.Shown && !c.Reserved()
}

// blockerOfMove returns a lock that the move needs and another transaction has, if any is known.
func (h *hearing) blockerOfMove(c Claim, m Move) (blocker Lock) {
	need := func(l Lock) {
		if got, tried := h.locked.tried[l]; !tried {
			h.wanted.locks = append(h.wanted.locks, l)
		} else if !got {
			blocker = l
		}
	}
	if takesSharedUse(&c, m) {
		need(Lock{kind: turnLock, coupon: c.Coupon})
	}
	c.apply(m, h.now())
	if c.refundable() {
		need(Lock{kind: balanceLock, coupon: c.Coupon, user: c.User})
	}
	if !c.HasUnit {
		need(Lock{kind: layoutLock, coupon: c.Coupon})
	}
	return blocker
}

// serve gives an order a use of a shared code, unless it has one.
func (h *hearing) serve(o couponOrder) error {
	served, known := h.locked.served[o]
	if !known {
		h.wanted.orders = append(h.wanted.orders, o)
	}
	if served || h.served[o] {
		return ErrOrderServed
	}
	h.served[o] = true
	return nil
}

func (h *hearing) record(ctx context.Context, tx pgx.Tx) error {
	if err := h.notes.Store(ctx, tx); err != nil {
		return err
	}
	for _, seal := range h.seals {
		if err := seal(ctx, tx); err != nil {
			return err
		}
	}
	return h.store(ctx, tx)
}
