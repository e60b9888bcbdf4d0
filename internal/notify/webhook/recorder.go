package webhook

import (
	"context"
	"encoding/json"
	"fmt"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"

	"doorbuster/internal/coupon"
	"doorbuster/internal/kit/loop"
	"doorbuster/internal/ledger"
	"doorbuster/internal/ledger/entry"
	"doorbuster/internal/ledger/feed"
	"doorbuster/internal/sale/catalog"
)

// Recorder turns what happens into deliveries.
type Recorder struct {
	db       *pgxpool.Pool
	catalog  *catalog.Catalog
	stockDue loop.Signal
	recorded loop.Signal
}

// NewRecorder returns a recorder that wakes sender when there is work for it.
func NewRecorder(db *pgxpool.Pool, coupons *catalog.Catalog, sender *Sender) *Recorder {
	return &Recorder{db: db, catalog: coupons, stockDue: loop.NewSignal(), recorded: sender.due}
}

// StockDue is signalled when WatchStock has something new to look at.
func (r *Recorder) StockDue() <-chan struct{} { return r.stockDue }

// RecordClaims reads the next page of the feed.
func (r *Recorder) RecordClaims(ctx context.Context) (more bool, err error) {
	var wanted bool
	more, err = feed.Consume(ctx, r.db, "webhooks", func(tx pgx.Tx, rows []feed.Row) error {
		out, err := openOutbox(ctx, tx)
		if err != nil || len(out.batches) == 0 {
			return err
		}
		wanted = true
		return recordClaims(ctx, out, rows)
	})
	if wanted {
		r.stockDue.Raise()
		r.recorded.Raise()
	}
	return more, err
}

func recordClaims(ctx context.Context, out *outbox, rows []feed.Row) error {
	expiries, err := expiriesIn(ctx, out.tx, rows)
	if err != nil {
		return err
	}
	coupons := make(map[string]bool)
	for _, row := range rows {
		if err := recordAside(ctx, out, row); err != nil {
			return err
		}
		if err := recordEntries(ctx, out, row); err != nil {
			return err
		}
		index := 0
		for c := range ledger.ClaimChanges(row) {
			if coupon.IsRehearsal(c.Coupon) {
				continue
			}
			if err := add(ctx, out, row.Position, claimEvent(row, index, c, expiries[c.ID])); err != nil {
				return err
			}
			coupons[c.Coupon] = true
			index++
		}
	}
	if out.wants(stockLow) || out.wants(stockSoldOut) {
		if err := watchStockOf(ctx, out.tx, coupons); err != nil {
			return err
		}
	}
	return out.flush(ctx)
}

func expiriesIn(ctx context.Context, tx pgx.Tx, rows []feed.Row) (map[int64]time.Time, error) {
	var ids []int64
	for _, row := range rows {
		for c := range ledger.ClaimChanges(row) {
			ids = append(ids, c.ID)
		}
	}
	return ledger.Expiries(ctx, tx, ids)
}

func recordAside(ctx context.Context, out *outbox, row feed.Row) error {
	if row.Topic != ledger.AsideTopic {
		return nil
	}
	e := event[ledger.Aside]{ID: fmt.Sprint("evt_aside_", row.Position), Type: stockSetAside, Timestamp: row.CreatedAt}
	if err := json.Unmarshal(row.Payload, &e.Data); err != nil || coupon.IsRehearsal(e.Data.Coupon) {
		return err
	}
	return add(ctx, out, row.Position, e)
}

func recordEntries(ctx context.Context, out *outbox, row feed.Row) error {
	for index, c := range entry.Changes(row) {
		if c.Status == entry.Waiting { // stock.sold_out has told the shop
			continue
		}
		e := event[entry.Change]{ID: fmt.Sprintf("evt_%s_%d_%d", c.ID, row.Position, index), Type: c.Status.EventType(), Timestamp: row.CreatedAt, Data: c}
		if err := add(ctx, out, row.Position, e); err != nil {
			return err
		}
	}
	return nil
}
