package audit

import (
	"context"
	"errors"
	"fmt"

	"github.com/jackc/pgx/v5"

	"doorbuster/internal/coupon"
	"doorbuster/internal/store/crypt"
)

// windowUnits is how many units are compared at a time. It bounds the audit's
// memory, and each command that reads stock.
const windowUnits = 4096

// ledgerWindow is a window of units as PostgreSQL has them.
type ledgerWindow struct {
	first    int64
	units    [windowUnits]record
	releases int64 // grows whenever stock on its way to another shard is drained
}

// record is one unit in the ledger.
type record struct {
	history
	user    string
	rivals  int  // further claims that hold it
	coded   bool // it has a code
	damaged bool // its code or its details do not open
}

// history changes with everything that can happen to a unit in the ledger, and
// never changes back.
type history struct {
	batch batch
	claim int64 // the one that holds it, or zero
	ended int   // claims that have let go of it, or never had it
	aside bool  // or expired; within a generation this can only end, or follow the end of a claim
}

type batch struct {
	id       int64 // zero if no batch has the unit
	revision int64
	online   bool
	deleted  bool
}

// readLedger needs no snapshot: only what two readings agree on is ever used as proof.
func (in *inspection) readLedger(ctx context.Context, first int64) (*ledgerWindow, error) {
	b, end := &ledgerWindow{first: first}, first+windowUnits
	var queries pgx.Batch
	queries.Queue(`SELECT coalesce(sum(released), 0)::bigint FROM shards WHERE coupon_id = $1`, in.id).
		QueryRow(func(row pgx.Row) error { return row.Scan(&b.releases) })
	queries.Queue(`SELECT greatest(first_unit, $2), least(first_unit + size, $3), id, revision, online, deleted_at IS NOT NULL
		FROM batches WHERE coupon_id = $1 AND first_unit < $3 AND first_unit + size > $2`, in.id, first, end).Query(b.scanBatches)
	queries.Queue(`
		SELECT unit, id, user_id, 0 FROM claims WHERE coupon_id = $1 AND holds AND unit >= $2 AND unit < $3 UNION ALL
		SELECT unit, 0, '', count(*) FROM claims WHERE coupon_id = $1 AND NOT holds AND unit >= $2 AND unit < $3 GROUP BY unit`,
		in.id, first, end).Query(b.scanClaims)
	queries.Queue(`SELECT unit, coupon_id, lookup || variant, code, details FROM codes WHERE coupon_id = $1 AND unit >= $2 AND unit < $3`,
		in.id, first, end).Query(b.scanCodes)
	queries.Queue(`SELECT generate_series(greatest(first_unit, $2), least(first_unit + size, $3) - 1)
		FROM set_aside WHERE coupon_id = $1 AND first_unit < $3 AND first_unit + size > $2`, in.id, first, end).Query(b.scanAside)
	if err := in.db.SendBatch(ctx, &queries).Close(); err != nil {
		return nil, fmt.Errorf("read the ledger from unit %d: %w", first, err)
	}
	return b, nil
}

func (b *ledgerWindow) scanBatches(rows pgx.Rows) error {
	var from, to int64
	var its batch
	_, err := pgx.ForEachRow(rows, []any{&from, &to, &its.id, &its.revision, &its.online, &its.deleted}, func() error {
		for unit := from; unit < to; unit++ {
			b.units[unit-b.first].batch = its
		}
		return nil
	})
	return err
}

func (b *ledgerWindow) scanClaims(rows pgx.Rows) error {
	var unit, claim int64
	var user string
	var ended int
	_, err := pgx.ForEachRow(rows, []any{&unit, &claim, &user, &ended}, func() error {
		switch r := &b.units[unit-b.first]; {
		case ended > 0:
			r.ended = ended
		case r.claim != 0:
			r.rivals++
		default:
			r.claim, r.user = claim, user
		}
		return nil
	})
	return err
}

func (b *ledgerWindow) scanCodes(rows pgx.Rows) error {
	var unit int64
	var stored coupon.Stored
	_, err := pgx.ForEachRow(rows, []any{&unit, &stored.Coupon, &stored.Name, &stored.Code, &stored.Details}, func() error {
		r := &b.units[unit-b.first]
		_, _, err := stored.OpenStrictly(crypt.Of(rows))
		if r.coded, r.damaged = true, errors.Is(err, crypt.ErrDamaged); r.damaged {
			return nil
		}
		return err
	})
	return err
}

func (b *ledgerWindow) scanAside(rows pgx.Rows) error {
	var unit int64
	_, err := pgx.ForEachRow(rows, []any{&unit}, func() error {
		b.units[unit-b.first].aside = true
		return nil
	})
	return err
}

// rested reports whether the unit at index i stayed where it was until later.
// The ledger does not say which units a release carried, so any release may
// have moved any unit that is on sale.
func (b *ledgerWindow) rested(i int, later *ledgerWindow) bool {
	r := &b.units[i]
	onSale := r.batch.online && r.claim == 0
	return r.history == later.units[i].history && (!onSale || b.releases == later.releases)
}
