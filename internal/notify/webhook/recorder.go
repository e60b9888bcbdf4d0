package webhook

import (
	"context"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"

	"doorbuster/internal/coupon"
	"doorbuster/internal/ledger"
	"doorbuster/internal/ledger/feed"
	"doorbuster/internal/sale/catalog"
)

// Recorder turns what happens into deliveries.
type Recorder struct {
	db       *pgxpool.Pool
	catalog  *catalog.Catalog
	stockDue signal
	recorded signal
}

// NewRecorder returns a recorder that wakes sender when there is work for it.
func NewRecorder(db *pgxpool.Pool, coupons *catalog.Catalog, sender *Sender) *Recorder {
	return &Recorder{db: db, catalog: coupons, stockDue: newSignal(), recorded: sender.due}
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
		r.stockDue.raise()
		r.recorded.raise()
	}
	return more, err
}

func recordClaims(ctx context.Context, out *outbox, rows []feed.Row) error {
	coupons := make(map[string]bool)
	for _, row := range rows {
		index := 0
		for c := range ledger.Changes(row) {
			if coupon.IsRehearsal(c.Coupon) {
				continue
			}
			if err := add(ctx, out, row.Position, claimEvent(row, index, c)); err != nil {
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

// signal wakes a loop. Raising it never waits.
type signal chan struct{}

func newSignal() signal { return make(signal, 1) }

func (s signal) raise() {
	select {
	case s <- struct{}{}:
	default:
	}
}
