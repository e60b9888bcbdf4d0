package ledger

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/jackc/pgx/v5"

	"doorbuster/internal/coupon"
	"doorbuster/internal/ledger/points"
	"doorbuster/internal/stock"
	"doorbuster/internal/store"
)

// standing returns the arrivals that stand so far, by a key. It leaves out those whose key is zero.
func standing[K comparable](r *recording, keyOf func(*stock.Entry) K) (byKey map[K][]*arrival) {
	var none K
	byKey = make(map[K][]*arrival)
	for i := range r.arrivals {
		a := &r.arrivals[i]
		if key := keyOf(a.entry); key != none && a.status != Rejected {
			byKey[key] = append(byKey[key], a)
		}
	}
	return byKey
}

// turnDown rejects arrivals that are inserted already. It runs before the commit, so nobody ever sees them stand.
func (r *recording) turnDown(ctx context.Context, losers []*arrival, reason string, returned bool) error {
	if len(losers) == 0 {
		return nil
	}
	for _, a := range losers {
		a.reject(reason)
		a.returned = returned
	}
	_, err := r.tx.Exec(ctx, `UPDATE claims SET status = 'rejected', reason = $2, holds = false, shown = false, points = NULL,
		confirmed_at = NULL, expires_at = NULL, redeemed_at = NULL, redeemed_for = NULL, ended_at = $3 WHERE id = ANY($1)`, idsOf(losers), reason, r.now)
	if err != nil {
		return fmt.Errorf("reject claims as %s: %w", reason, err)
	}
	return nil
}

func idsOf(arrivals []*arrival) []int64 {
	ids := make([]int64, len(arrivals))
	for i, a := range arrivals {
		ids[i] = a.ID
	}
	return ids
}

func usersOf(arrivals []*arrival) []string {
	users := make([]string, len(arrivals))
	for i, a := range arrivals {
		users[i] = a.User
	}
	return users
}

func among(arrivals []*arrival, ids []int64) []*arrival {
	wanted := setOf(ids)
	return slices.DeleteFunc(arrivals, func(a *arrival) bool { return !wanted[a.ID] })
}

func (r *recording) takePoints(ctx context.Context) error {
	priced := standing(r, func(e *stock.Entry) bool { return e.PointsCost > 0 })[true]
	charges := make([]points.Charge, len(priced))
	for i, a := range priced {
		charges[i] = points.Charge{Claim: a.ID, User: a.User, Amount: a.entry.PointsCost}
	}
	unpaid, err := points.Collect(ctx, r.tx, charges)
	if err != nil {
		return err
	}
	return r.turnDown(ctx, among(priced, unpaid), ReasonNoPoints, true)
}

// checkExpiry turns down the claims of codes that had expired.
func (r *recording) checkExpiry(ctx context.Context) error {
	expiring := standing(r, func(e *stock.Entry) bool { return e.Expiring })[true]
	if len(expiring) == 0 {
		return nil
	}
	var ids []int64
	err := r.tx.QueryRow(ctx, `SELECT ARRAY(SELECT c.id FROM `+claimsWithCodes+`WHERE c.id = ANY($1) AND k.valid_until <= c.claimed_at)`, idsOf(expiring)).Scan(&ids)
	if err != nil {
		return fmt.Errorf("look for expired codes: %w", err)
	}
	return r.turnDown(ctx, among(expiring, ids), ReasonSpoilt, true)
}

// checkGroups gives each user the coupon of a group that they were first recorded for.
// The coupons lie in different lanes, so their drains take turns.
func (r *recording) checkGroups(ctx context.Context) error {
	groups := standing(r, func(e *stock.Entry) string { return e.Group })
	for _, group := range slices.Sorted(maps.Keys(groups)) {
		arrivals := groups[group]
		if _, err := r.tx.Exec(ctx, `SELECT pg_advisory_xact_lock($1, hashtext($2))`, store.AdvisoryGroup, group); err != nil {
			return fmt.Errorf("wait for the turn of a group: %w", err)
		}
		held, err := heldInGroup(ctx, r.tx, group, usersOf(arrivals), idsOf(arrivals))
		if err != nil {
			return err
		}
		var losers []*arrival
		for _, a := range arrivals {
			if id := a.entry.Shard.Coupon; len(held[a.User]) == 0 {
				held[a.User] = []string{id}
			} else if !slices.Contains(held[a.User], id) {
				losers = append(losers, a)
			}
		}
		if err := r.turnDown(ctx, losers, ReasonSlotTaken, true); err != nil {
			return err
		}
	}
	return nil
}

// HeldInGroup returns, by user, the coupons of a group of which they have a claim that stands.
func HeldInGroup(ctx context.Context, db store.Querier, group string, users []string) (map[string][]string, error) {
	return heldInGroup(ctx, db, group, users, nil)
}

func heldInGroup(ctx context.Context, db store.Querier, group string, users []string, except []int64) (map[string][]string, error) {
	held, excepted := make(map[string][]string), setOf(except)
	var user, of string
	var id int64
	rows, _ := db.Query(ctx, `SELECT user_id, coupon_id, id FROM claims c
		WHERE user_id = ANY($1) AND holds AND `+stands+` AND (SELECT "group" FROM coupons WHERE id = c.coupon_id) = $2`, users, group)
	_, err := pgx.ForEachRow(rows, []any{&user, &of, &id}, func() error {
		if !excepted[id] {
			held[user] = append(held[user], of)
		}
		return nil
	})
	if err != nil {
		return nil, fmt.Errorf("read what users hold in a group: %w", err)
	}
	return held, nil
}

// couponRound is one round of one coupon.
type couponRound struct {
	coupon string
	stock.Round
}

// checkRounds turns down what Redis should never have given out. A coupon with rounds has one lane.
func (r *recording) checkRounds(ctx context.Context) error {
	rounds := standing(r, func(e *stock.Entry) couponRound {
		if e.At.UnixMilli() >= e.Round.Next { // it has none, or was made up for from another round
			return couponRound{}
		}
		return couponRound{e.Shard.Coupon, e.Round}
	})
	latestFirst := func(a, b couponRound) int { return cmp.Compare(b.Start, a.Start) }
	for _, round := range slices.SortedFunc(maps.Keys(rounds), latestFirst) {
		arrivals := rounds[round]
		slices.Reverse(arrivals)
		if err := r.checkRoundLimit(ctx, round, arrivals); err != nil {
			return err
		}
		arrivals = slices.DeleteFunc(arrivals, func(a *arrival) bool { return a.status == Rejected })
		excess, err := r.beyondAllowance(ctx, round)
		if err != nil {
			return err
		}
		if err := r.turnDown(ctx, arrivals[:min(excess, len(arrivals))], ReasonNoUnits, false); err != nil {
			return err
		}
	}
	return nil
}

func (r *recording) checkRoundLimit(ctx context.Context, round couponRound, arrivals []*arrival) error {
	if round.Limit == 0 {
		return nil
	}
	// Up to these claims, not to the round's end: an edit may have brought the next one forward.
	last := slices.MaxFunc(arrivals, func(a, b *arrival) int { return a.entry.At.Compare(b.entry.At) })
	var excess map[string]int
	// The idle || keeps the planner from walking through the round.
	err := r.tx.QueryRow(ctx, `SELECT json_object_agg(user_id, excess) FROM (
		SELECT user_id, count(*) - $5 AS excess FROM claims
		WHERE user_id = ANY($1) AND holds AND coupon_id || '' = $2 AND claimed_at BETWEEN $3 AND $4 GROUP BY 1) u WHERE excess > 0`,
		usersOf(arrivals), round.coupon, time.UnixMilli(round.Start), last.entry.At, round.Limit).Scan(&excess)
	if err != nil {
		return fmt.Errorf("count users' claims in a round: %w", err)
	}
	var losers []*arrival
	for _, a := range arrivals {
		if excess[a.User] > 0 {
			excess[a.User]--
			losers = append(losers, a)
		}
	}
	return r.turnDown(ctx, losers, ReasonSlotTaken, false)
}

// beyondAllowance returns how many more units are in claims than the rounds allow.
func (r *recording) beyondAllowance(ctx context.Context, round couponRound) (int, error) {
	if r.closed != nil { // what is handed in has been shown, and counts against later rounds
		return 0, nil
	}
	ids := []string{round.coupon}
	if err := CountOld(ctx, r.tx, ids); err != nil {
		return 0, err
	}
	counts, err := Counts(ctx, r.tx, ids)
	claimed := counts[round.coupon].Claimed
	if err != nil || claimed <= round.Allowance {
		return 0, err
	}
	// Claims of later rounds may be in the ledger already.
	c, err := coupon.Get(ctx, r.tx, round.coupon)
	if err != nil || c.Schedule == nil {
		return 0, err
	}
	latest := max(r.now.UnixMilli(), r.arrivals[len(r.arrivals)-1].entry.At.UnixMilli())
	return int(max(0, claimed-max(round.Allowance, c.Schedule.RoundAt(latest).Allowance))), nil
}
