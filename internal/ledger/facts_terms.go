package ledger

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/jackc/pgx/v5"

	"doorbuster/internal/ledger/points"
	"doorbuster/internal/stock"
	"doorbuster/internal/store"
)

// needs says which further facts the judge needs because of the terms of a run's claims.
type needs struct {
	turns     []string            // the advisory locks to take, for counts that the drains of other lanes also change
	groups    map[string][]string // by group, its users
	addresses map[couponAddress]bool
	rounds    []string // coupons
	orders    []couponOrder
	payers    []string
	lastDays  bool
}

func (f *facts) needsOf(items []stock.Item) needs {
	n := needs{groups: map[string][]string{}, addresses: map[couponAddress]bool{}}
	for it, c := range queuedClaims(items) {
		id := it.Shard.Coupon
		if it.Group != "" {
			n.groups[it.Group], n.turns = append(n.groups[it.Group], c.User), append(n.turns, "group "+it.Group)
		}
		if it.PerIPLimit > 0 && c.Address != 0 {
			n.addresses[couponAddress{id, c.Address}], n.turns = true, append(n.turns, couponTurn(id))
		}
		if it.Round.Next > 0 && !slices.Contains(n.rounds, id) {
			n.rounds, n.turns = append(n.rounds, id), append(n.turns, couponTurn(id))
		}
		if c.Order != "" {
			n.orders, n.turns = append(n.orders, couponOrder{id, c.Order}), append(n.turns, couponTurn(id))
		}
		if it.PointsCost > 0 {
			n.payers = append(n.payers, c.User)
		}
		n.lastDays = n.lastDays || f.detailed(it)
	}
	return n
}

func (f *facts) detailed(it *stock.Item) bool {
	c := f.coupons[it.Shard.Coupon]
	return c != nil && c.detailed
}

// loadForTerms loads the facts for last days, groups, caps, orders, rounds and points.
func (f *facts) loadForTerms(ctx context.Context, tx pgx.Tx, items []stock.Item) error {
	n := f.needsOf(items)
	var batch pgx.Batch
	if n.turns != nil {
		batch.Queue(`SELECT pg_advisory_xact_lock($1, key) FROM (SELECT DISTINCT hashtext(unnest($2::text[])) AS key ORDER BY 1) keys`, store.AdvisoryTurn, n.turns)
	}
	if n.lastDays {
		f.queueLastDays(&batch, items)
	}
	if len(n.addresses) > 0 {
		f.queueAddresses(&batch, n.addresses)
	}
	if n.orders != nil {
		queueServed(&batch, n.orders, f.served)
	}
	if batch.Len() > 0 {
		if err := tx.SendBatch(ctx, &batch).Close(); err != nil {
			return fmt.Errorf("read last days, addresses and orders: %w", err)
		}
	}
	for group, users := range n.groups {
		held, err := HeldInGroup(ctx, tx, group, users)
		if err != nil {
			return err
		}
		for user, coupons := range held {
			f.groups[groupUser{group, user}] = coupons
		}
	}
	if n.rounds != nil {
		counts, err := Counts(ctx, tx, n.rounds)
		if err != nil {
			return err
		}
		for id, count := range counts {
			f.coupons[id].claimed = count.Claimed
		}
	}
	var err error
	if n.payers != nil {
		f.balances, err = points.LockBalances(ctx, tx, n.payers)
	}
	return err
}

func (f *facts) queueLastDays(batch *pgx.Batch, items []stock.Item) {
	var unit couponUnit
	var until time.Time
	query := batch.Queue(`SELECT s.coupon, k.* FROM `+eachSpan+`, LATERAL (
		SELECT unit, valid_until FROM codes WHERE coupon_id = s.coupon AND unit BETWEEN s.first AND s.last AND valid_until IS NOT NULL OFFSET 0) k`,
		spanColumns(items, f.detailed)...)
	queueRows(query, []any{&unit.coupon, &unit.unit, &until}, func() { f.lastDays[unit] = until })
}

func (f *facts) queueAddresses(batch *pgx.Batch, wanted map[couponAddress]bool) {
	var coupons []string
	var addresses []int64
	for a := range wanted {
		coupons, addresses = append(coupons, a.coupon), append(addresses, a.address)
	}
	var a couponAddress
	var claims int
	query := batch.Queue(`SELECT coupon, hash, (SELECT count(*) FROM claims WHERE coupon_id = coupon AND address = hash AND holds)
		FROM unnest($1::text[], $2::bigint[]) AS a (coupon, hash)`, coupons, addresses)
	queueRows(query, []any{&a.coupon, &a.address, &claims}, func() { f.addresses[a] = claims })
}

// HeldInGroup returns, by user, the coupons of a group of which they have a claim that stands, also under an alias.
func HeldInGroup(ctx context.Context, db store.Querier, group string, users []string) (map[string][]string, error) {
	held := make(map[string][]string)
	var user, coupon string
	rows, _ := db.Query(ctx, `
		SELECT who, coupon_id FROM unnest($1::text[]) AS who,
			LATERAL (SELECT who UNION ALL SELECT alias FROM aliases_of(who)) AS known (name),
			LATERAL (SELECT coupon_id FROM claims c WHERE user_id = known.name COLLATE "C" AND holds AND `+stands+` OFFSET 0) c
		WHERE (SELECT "group" FROM coupons WHERE id = c.coupon_id) = $2
		UNION ALL
		SELECT who, o.id FROM coupons o, unnest($1::text[]) AS who,
			LATERAL (SELECT FROM earlier_bars WHERE coupon_id = o.id AND digest = earlier_digest(o.id, who) OFFSET 0) bar
		WHERE o.id = ANY (ARRAY(SELECT DISTINCT coupon_id FROM earlier_bars)) AND o."group" = $2`, users, group)
	_, err := pgx.ForEachRow(rows, []any{&user, &coupon}, func() error {
		held[user] = append(held[user], coupon)
		return nil
	})
	if err != nil {
		return nil, fmt.Errorf("read what users hold in a group: %w", err)
	}
	return held, nil
}
