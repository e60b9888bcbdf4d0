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

// seenHolder is one holder in Redis.
type seenHolder struct {
	user  string
	claim int64
}

// checkHolders finds the holders that no claim stands behind. The opposite is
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

func (in *inspection) scanHolders(ctx context.Context, shard stock.Shard, cursor uint64) (seen []seenHolder, next uint64, err error) {
	for more := true; more && len(seen) < holdersStep; more = cursor != 0 {
		var pairs []string
		pairs, cursor, err = store.ScanHash(ctx, in.rdb, shard.Holders(), cursor, usersStep).Result()
		if err != nil {
			return nil, 0, fmt.Errorf("scan the holders of %s: %w", shard, err)
		}
		for pair := range slices.Chunk(pairs, 2) {
			seen = in.appendHolders(seen, shard, pair[0], pair[1])
		}
	}
	return seen, cursor, nil
}

// appendHolders reports at once what no moment of a sale can explain.
func (in *inspection) appendHolders(seen []seenHolder, shard stock.Shard, user, value string) []seenHolder {
	holders, err := stock.ParseHolders(value)
	if err != nil {
		in.report.add(Finding{Kind: Unreadable, User: user, Detail: fmt.Sprintf("shard %d has damaged holders for the user", shard.Index)})
	}
	for i, h := range holders {
		switch held := (seenHolder{user, h.ID}); {
		case stock.ShardOf(in.id, user, len(in.shards)) != shard:
			in.report.add(held.finding(fmt.Sprintf("it is in shard %d, which does not serve the user", shard.Index)))
		case has(holders[:i], h.ID):
			in.report.add(held.finding("the user has the same claim twice"))
		default:
			seen = append(seen, held)
		}
	}
	return seen
}

func (h seenHolder) finding(detail string) Finding {
	return Finding{Kind: HolderWithoutClaim, User: h.user, Claim: h.claim, Detail: detail}
}

// checkSeen follows a holder's one-way life: it appears, its claim reaches
// the ledger, the claim ends, an op frees it. One whose claim does not stand
// after a barrier must therefore be gone after the ops.
func (in *inspection) checkSeen(ctx context.Context, shard stock.Shard, seen []seenHolder) error {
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
		for i, h := range step {
			if has(held[i], h.claim) {
				in.report.add(h.finding("Redis counts it toward the user's limit, but no such claim stands in the ledger"))
			}
		}
	}
	return nil
}

func (in *inspection) withoutClaims(ctx context.Context, seen []seenHolder) ([]seenHolder, error) {
	users, claims := columns(seen)
	rows, _ := in.db.Query(ctx, `
		SELECT n - 1 FROM unnest($2::bytea[], $3::bigint[]) WITH ORDINALITY AS h (user_id, id, n)
		WHERE (SELECT holds AND coupon_id = $1 AND convert_to(user_id, 'UTF8') = h.user_id FROM claims WHERE id = h.id) IS NOT TRUE`,
		in.id, asBytes(users), claims)
	without, err := pgx.CollectRows(rows, func(row pgx.CollectableRow) (seenHolder, error) {
		i, err := pgx.RowTo[int](row)
		return seen[i], err
	})
	if err != nil {
		return nil, fmt.Errorf("look up the claims of holders: %w", err)
	}
	return without, nil
}

func columns(holders []seenHolder) (users []string, claims []int64) {
	users, claims = make([]string, len(holders)), make([]int64, len(holders))
	for i, h := range holders {
		users[i], claims[i] = h.user, h.claim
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
