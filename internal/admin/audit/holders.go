package audit

import (
	"context"
	"fmt"
	"slices"

	"github.com/jackc/pgx/v5"

	"doorbuster/internal/stock"
	"doorbuster/internal/store"
)

// holdersStep is about how many holders are looked up in the ledger at a time.
const holdersStep = 8192

// seenLiveClaim is one live claim in Redis.
type seenLiveClaim struct {
	user  string
	claim int64
}

// checkHolders finds the live claims that do not stand in the ledger. The opposite is
// found with each claim's unit.
func (in *inspection) checkHolders(ctx context.Context) error {
	for _, shard := range in.shards {
		for cursor, more := uint64(0), true; more && !in.report.Truncated; more = cursor != 0 {
			seen, next, err := in.scanHolders(ctx, shard, cursor)
			if err != nil {
				return err
			}
			if err := in.checkSeen(ctx, shard, seen); err != nil {
				return err
			}
			cursor = next
		}
	}
	return nil
}

func (in *inspection) scanHolders(ctx context.Context, shard stock.Shard, cursor uint64) (seen []seenLiveClaim, next uint64, err error) {
	for more := true; more && len(seen) < holdersStep; more = cursor != 0 {
		var pairs []string
		pairs, cursor, err = store.ScanHash(ctx, in.rdb, shard.Holders(), cursor, usersStep).Result()
		if err != nil {
			return nil, 0, fmt.Errorf("scan the holders of %s: %w", shard, err)
		}
		for pair := range slices.Chunk(pairs, 2) {
			seen = in.appendLiveClaims(seen, shard, pair[0], pair[1])
		}
	}
	return seen, cursor, nil
}

// appendLiveClaims reports at once what no moment of a sale can explain.
func (in *inspection) appendLiveClaims(seen []seenLiveClaim, shard stock.Shard, user, value string) []seenLiveClaim {
	live, err := stock.ParseLiveClaims(value)
	if err != nil {
		in.report.add(Finding{Kind: Unreadable, User: user, Detail: fmt.Sprintf("shard %d has damaged holders for the user", shard.Index)})
	}
	for i, lc := range live {
		switch held := (seenLiveClaim{user, lc.ID}); {
		case stock.ShardOf(in.id, user, len(in.shards)) != shard:
			in.report.add(held.finding(fmt.Sprintf("it is in shard %d, which does not serve the user", shard.Index)))
		case has(live[:i], lc.ID):
			in.report.add(held.finding("the user has the same claim twice"))
		default:
			seen = append(seen, held)
		}
	}
	return seen
}

func (lc seenLiveClaim) finding(detail string) Finding {
	return Finding{Kind: HolderWithoutClaim, User: lc.user, Claim: lc.claim, Detail: detail}
}

// checkSeen follows a claim's one-way life: it appears in Redis, reaches the ledger, ends, and an op
// frees it. One that does not stand in the ledger after a barrier must therefore have left Redis after the ops.
func (in *inspection) checkSeen(ctx context.Context, shard stock.Shard, seen []seenLiveClaim) error {
	suspects, err := in.withoutClaims(ctx, seen)
	if err != nil || len(suspects) == 0 {
		return err
	}
	if err := in.drainer.Settle(ctx, []stock.Shard{shard}); err != nil {
		return err
	}
	suspects, err = in.withoutClaims(ctx, suspects)
	if err != nil {
		return err
	}
	if err := in.catchUp(ctx); err != nil {
		return err
	}
	for step := range slices.Chunk(suspects, usersStep) {
		users, _ := columns(step)
		held, err := in.holdersOf(ctx, shard, users)
		if err != nil {
			return err
		}
		for i, lc := range step {
			if has(held[i], lc.claim) {
				in.report.add(lc.finding("Redis counts it toward the user's limit, but no such claim stands in the ledger"))
			}
		}
	}
	return nil
}

func (in *inspection) withoutClaims(ctx context.Context, seen []seenLiveClaim) ([]seenLiveClaim, error) {
	users, claims := columns(seen)
	rows, _ := in.db.Query(ctx, `
		SELECT n - 1 FROM unnest($2::bytea[], $3::bigint[]) WITH ORDINALITY AS h (user_id, id, n)
		WHERE (SELECT holds AND coupon_id = $1 AND convert_to(user_id, 'UTF8') = h.user_id FROM claims WHERE id = h.id) IS NOT TRUE`,
		in.id, asBytes(users), claims)
	without, err := pgx.CollectRows(rows, func(row pgx.CollectableRow) (seenLiveClaim, error) {
		i, err := pgx.RowTo[int](row)
		return seen[i], err
	})
	if err != nil {
		return nil, fmt.Errorf("look up the claims of holders: %w", err)
	}
	return without, nil
}

func columns(live []seenLiveClaim) (users []string, claims []int64) {
	users, claims = make([]string, len(live)), make([]int64, len(live))
	for i, lc := range live {
		users[i], claims[i] = lc.user, lc.claim
	}
	return users, claims
}

// asBytes lets a damaged user id, which PostgreSQL would refuse as text, be a finding.
func asBytes(texts []string) [][]byte {
	all := make([][]byte, len(texts))
	for i, text := range texts {
		all[i] = []byte(text)
	}
	return all
}
