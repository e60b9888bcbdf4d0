package job

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/jackc/pgx/v5"

	"doorbuster/internal/coupon"
	"doorbuster/internal/kit/problem"
	"doorbuster/internal/ledger"
	"doorbuster/internal/ledger/entry"
	"doorbuster/internal/sale/order"
	"doorbuster/internal/store"
)

var (
	errServing = errors.New("the line is serving an entry that is to be withdrawn")
	errChanged = errors.New("a claim has changed while it was being cancelled")
)

// withdraw takes the entries of the next users out of the line. It fails if one of them is being served, since that may yet win.
func (r *Runner) withdraw(ctx context.Context, seen *Job) error {
	var serving int
	err := change(ctx, r.DB, seen.ID, func(tx pgx.Tx, j *Job) error {
		members, err := lockMembers(ctx, tx, j.ID, j.WithdrawnTo)
		if err != nil {
			return err
		}
		var withdrawn []string
		if withdrawn, serving, err = entry.WithdrawAll(ctx, tx, j.Coupon, usersIn(members)); err != nil {
			return err
		}
		_, err = tx.Exec(ctx, `UPDATE job_users SET withdrawn = true WHERE job_id = $1 AND number > $2 AND number <= $3 AND user_id = ANY($4)`,
			j.ID, j.WithdrawnTo, j.WithdrawnTo+stepSize, withdrawn)
		if err != nil {
			return fmt.Errorf("note the withdrawals of job %d: %w", j.ID, err)
		}
		if j.Entries += int64(len(withdrawn)); serving == 0 {
			j.WithdrawnTo = min(j.WithdrawnTo+stepSize, j.Users)
		}
		return nil
	})
	if err != nil {
		return err
	}
	if serving > 0 {
		return errServing
	}
	return r.Reconciler.Sync(ctx, seen.Coupon) // a waiting list that is empty now takes direct claims again
}

// nameCancellations adds the claims that stand now to those that an earlier try of the step has named.
func (s *step) nameCancellations(ctx context.Context, tx pgx.Tx) error {
	standing, err := ledger.Standing(ctx, tx, s.job.Coupon, usersIn(s.members))
	for _, m := range s.members {
		for _, c := range standing[m.user] {
			if !slices.Contains(m.claims, c.ID) {
				m.claims = append(m.claims, c.ID)
			}
		}
	}
	return err
}

// cancel asks the order rules to cancel each claim, and then judges by the ledger. It returns an error if it leaves a user undecided.
func (s *step) cancel(ctx context.Context) error {
	for rest := s.members; len(rest) > 0; {
		some := firstByClaims(rest)
		if err := together(some, func(m *member) error { return s.cancelClaims(ctx, m) }); err != nil {
			return err
		}
		rest = rest[len(some):]
	}
	claims, err := findClaims(ctx, s.DB, s.members)
	if err != nil {
		return err
	}
	for _, m := range s.members {
		own := make([]ledger.Claim, len(m.claims))
		for i, id := range m.claims {
			own[i] = claims[id]
		}
		m.judgeCancellation(own)
	}
	if len(undecided(s.members)) > 0 {
		return errChanged
	}
	return nil
}

// firstByClaims returns as many of the first members as have stepSize claims between them. Their cancellations may share a transaction,
// for which every checkout waits, and each may move a whole order.
func firstByClaims(members []*member) []*member {
	claims := 0
	for i, m := range members {
		if claims += len(m.claims); claims > stepSize && i > 0 {
			return members[:i]
		}
	}
	return members
}

// cancelClaims asks for the cancellation of each of a member's claims, unless it was cancelled with its order.
func (s *step) cancelClaims(ctx context.Context, m *member) error {
	var withOrders []ledger.Claim
	for _, id := range m.claims {
		if slices.ContainsFunc(withOrders, func(c ledger.Claim) bool { return c.ID == id }) {
			continue
		}
		c, err := s.Orders.Cancel(ctx, id, order.Order{Cause: s.job.cause()})
		switch {
		case err == nil:
			withOrders = append(withOrders, c.Others...)
		case problem.ReasonOf(err) == "" || c.ID == 0: // no rule has refused it
			return err
		case c.Status == ledger.Cancelled:
			if err := s.requireHeirNamed(ctx, m, id); err != nil {
				return err
			}
		}
	}
	return nil
}

// requireHeirNamed fails if support has replaced a claim since the step began, so that the step is repeated with the replacement.
func (s *step) requireHeirNamed(ctx context.Context, m *member, id int64) error {
	heir, err := ledger.Heir(ctx, s.DB, id)
	if heir.ID != 0 && !slices.Contains(m.claims, heir.ID) {
		return errChanged
	}
	return err
}

// judgeCancellation decides a member by their claims as the cancellation has left them. It decides nothing if one stands without cause.
func (m *member) judgeCancellation(claims []ledger.Claim) {
	stands := false
	for i := range claims {
		switch c := &claims[i]; {
		case c.Status == ledger.Cancelled:
			m.changed++
		case c.Status == ledger.Redeemed:
			m.passOver(Redeemed, c.ID)
		case c.Reserved():
			m.passOver(Reserved, c.ID)
		case c.ID != 0 && !c.Status.Over():
			stands = true
		}
	}
	switch {
	case m.decided, stands:
	case m.changed == 0 && !m.withdrawn:
		m.passOver(NoClaim, 0)
	default:
		m.decided = true
	}
}

// foreseeCancellations decides the members as if their cancellation had been carried out.
func foreseeCancellations(ctx context.Context, db store.Querier, of *coupon.Coupon, members []*member) error {
	standing, err := ledger.Standing(ctx, db, of.ID, usersIn(members))
	if err != nil {
		return err
	}
	entries, err := entry.Find(ctx, db, pairsOf(of.ID, members))
	if err != nil {
		return err
	}
	for i, m := range members {
		m.withdrawn = entries[i].Waits()
		m.judgeCancellation(asCancelled(standing[m.user]))
	}
	return nil
}

// asCancelled returns a user's claims as the order rules would leave them. An order of several units is cancelled whole or not at all.
func asCancelled(claims []ledger.Claim) []ledger.Claim {
	inUse := make(map[int64]bool) // by order
	for i := range claims {
		if c := &claims[i]; c.Status == ledger.Redeemed || c.Reserved() {
			inUse[cmp.Or(c.OrderID, c.ID)] = true
		}
	}
	for i := range claims {
		if c := &claims[i]; !inUse[cmp.Or(c.OrderID, c.ID)] {
			c.Status = ledger.Cancelled
		}
	}
	return claims
}
