package job

import (
	"context"
	"errors"
	"slices"
	"sync"

	"github.com/jackc/pgx/v5"

	"doorbuster/internal/admin/support"
	"doorbuster/internal/coupon"
	"doorbuster/internal/kit/problem"
	"doorbuster/internal/ledger"
	"doorbuster/internal/sale/claim"
	"doorbuster/internal/stock"
	"doorbuster/internal/store"
	"doorbuster/internal/store/erasure"
)

// grantRefusals are the allocator's final refusals. After any other, the user is tried again.
var grantRefusals = map[problem.Reason]Reason{problem.SoldOut: SoldOut, problem.Ended: Ended, problem.LimitReached: HasClaim}

// screenGrants passes over those of the members who are not to get a unit.
func screenGrants(ctx context.Context, db store.Querier, of *coupon.Coupon, members []*member) error {
	users := usersIn(members)
	standing, err := ledger.Standing(ctx, db, of.ID, users)
	if err != nil {
		return err
	}
	barred, err := ledger.Barred(ctx, db, pairsOf(of.ID, members))
	if err != nil {
		return err
	}
	var inGroup map[string][]string
	if of.Group != "" {
		if inGroup, err = ledger.HeldInGroup(ctx, db, of.Group, users); err != nil {
			return err
		}
	}
	ended := support.CheckGrantable(of) != nil
	for i, m := range members {
		switch own := standing[m.user]; {
		case erasure.IsAlias(m.user):
			m.passOver(Erased, 0)
		case len(own) > 0:
			m.passOver(HasClaim, own[0].ID)
		case barred[i]:
			m.passOver(HasClaim, 0)
		case len(inGroup[m.user]) > 0:
			m.passOver(OtherOfGroup, 0)
		case ended:
			m.passOver(Ended, 0)
		}
	}
	return nil
}

// nameGrants gives an id to each claim that is to be granted. A step that is repeated first collects what it had granted, since such a
// claim may be over by now. It keeps every other id, unless the ledger has used that up by rejecting the claim.
func (s *step) nameGrants(ctx context.Context, tx pgx.Tx) error {
	named := slices.DeleteFunc(slices.Clone(s.members), func(m *member) bool { return m.claims == nil })
	earlier, err := findClaims(ctx, tx, named)
	if err != nil {
		return err
	}
	for _, m := range named {
		switch c, recorded := earlier[m.claims[0]]; {
		case recorded && c.Status == ledger.Rejected:
			m.claims = nil
		case recorded:
			s.noteGrant(m, c)
		}
	}
	if err := screenGrants(ctx, tx, s.of, undecided(s.members)); err != nil {
		return err
	}
	for _, m := range undecided(s.members) {
		if m.claims != nil {
			continue
		}
		id, err := s.Allocator.IDs.Next()
		if err != nil {
			return err
		}
		m.claims = []int64{id}
	}
	return nil
}

// findClaims returns, by id, those of the members' claims that the ledger has.
func findClaims(ctx context.Context, db store.Querier, members []*member) (map[int64]ledger.Claim, error) {
	var ids []int64
	for _, m := range members {
		ids = append(ids, m.claims...)
	}
	claims, err := ledger.Find(ctx, db, ids)
	byID := make(map[int64]ledger.Claim, len(claims))
	for _, c := range claims {
		if c.ID != 0 {
			byID[c.ID] = c
		}
	}
	return byID, err
}

func (s *step) noteGrant(m *member, c ledger.Claim) {
	m.decided, m.changed, s.granted = true, 1, append(s.granted, c)
}

// grant returns an error if it leaves a user undecided.
func (s *step) grant(ctx context.Context) error {
	err := s.allocate(ctx)
	refused := slices.DeleteFunc(slices.Clone(s.members), func(m *member) bool { return m.reason != SoldOut })
	if len(refused) == 0 {
		return err
	}
	// A shopper who is told "sold out" by a Redis that lags asks again, but a user who is passed over does not.
	for _, m := range refused {
		m.decided, m.reason = false, ""
	}
	if err != nil {
		return err
	}
	if err := s.Reconciler.Repair(ctx, s.job.Coupon); err != nil {
		return err
	}
	return s.allocate(ctx)
}

// allocate asks for the units of the undecided users. The ledger rejects a grant to somebody who has claimed since they were screened,
// so those users are screened again, to learn which claim is in the way.
func (s *step) allocate(ctx context.Context) error {
	asked := undecided(s.members)
	err := s.ask(ctx, asked)
	rejected := slices.DeleteFunc(asked, func(m *member) bool { return m.reason != HasClaim })
	if len(rejected) == 0 {
		return err
	}
	return errors.Join(err, screenGrants(ctx, s.DB, s.of, rejected))
}

func (s *step) ask(ctx context.Context, members []*member) error {
	var mu sync.Mutex
	return together(members, func(m *member) error {
		if err := ctx.Err(); err != nil { // the job's lock may be another worker's by now
			return err
		}
		result, err := s.Allocator.Allocate(ctx, claim.Allocation{Coupon: s.job.Coupon, User: m.user, ID: m.claims[0], Flags: stock.Granted})
		if reason, final := grantRefusals[problem.ReasonOf(err)]; final {
			m.passOver(reason, 0)
			return nil
		}
		if err != nil {
			return err
		}
		mu.Lock()
		defer mu.Unlock()
		s.noteGrant(m, result.Claim)
		return nil
	})
}
