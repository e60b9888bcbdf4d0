package resume

import (
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/jackc/pgx/v5"

	"doorbuster/internal/coupon"
	"doorbuster/internal/kit/problem"
	"doorbuster/internal/ledger"
	"doorbuster/internal/ledger/era"
	"doorbuster/internal/stock"
	"doorbuster/internal/stock/oplog"
	"doorbuster/internal/store"
)

// paymentGrace is how long the shop has to repeat the payments that may be lost.
const paymentGrace = 24 * time.Hour

// Loss is what one coupon has lost.
type Loss struct {
	Coupon    string `json:"coupon_id"`
	Missing   bool   `json:"missing" doc:"PostgreSQL lacks the whole coupon."`
	Recovered int64  `json:"recovered" doc:"Claims that PostgreSQL had lost, and has again."`
	Lost      int64  `json:"lost" doc:"Claims that could not be recorded, mostly since PostgreSQL lacks their batch. Their codes were shown, so do not upload those again."`
	SetAside  int64  `json:"set_aside" doc:"Units that are kept off sale, since they may have been sold."`
	Unpaid    int64  `json:"unpaid" doc:"Held claims whose payment may be lost. Each lasts another day, and its unit is set aside if it ends unpaid."`
}

// recovery is one attempt to bring all that Redis knows into the ledger.
type recovery struct {
	*Resumer
	shards      stock.Shards
	nothingLost bool
	found       *era.Comparison

	coupons map[string]*couponRecovery
	buried  map[int64]bool // claims that the ledger never had
}

// couponRecovery is a recovery's work on one coupon.
type couponRecovery struct {
	Loss
	terms    stock.Terms
	units    []stock.Span // of the batches that the ledger has
	whole    bool         // Redis has every claim that stands
	doubtful []stock.Span // they are set aside unless a claim has them
}

func (r *recovery) run(ctx context.Context) (losses []Loss, err error) {
	withHolders, err := r.shards.WithHolders(ctx)
	if err != nil {
		return nil, err
	}
	unarchived, err := coupon.Unarchived(ctx, r.DB)
	if err != nil {
		return nil, err
	}
	r.coupons = make(map[string]*couponRecovery)
	for _, id := range slices.AppendSeq(unarchived, maps.Keys(withHolders)) {
		if r.coupons[id], err = r.examine(ctx, id); err != nil {
			return nil, err
		}
	}
	if err := r.recordQueues(ctx); err != nil {
		return nil, err
	}
	if r.buried, err = ledger.Buried(ctx, r.DB); err != nil {
		return nil, err
	}
	losses = []Loss{}
	for _, id := range slices.Sorted(maps.Keys(r.coupons)) {
		c := r.coupons[id]
		if err := r.recoverCoupon(ctx, c, withHolders[id]); err != nil {
			return nil, err
		}
		if c.Loss != (Loss{Coupon: id}) {
			losses = append(losses, c.Loss)
		}
	}
	return losses, nil
}

func (r *recovery) examine(ctx context.Context, id string) (*couponRecovery, error) {
	stored, err := coupon.Get(ctx, r.DB, id)
	if problem.ReasonOf(err) == problem.NotFound {
		return &couponRecovery{Loss: Loss{Coupon: id, Missing: true}}, nil
	}
	if err != nil {
		return nil, err
	}
	batches, err := coupon.AllBatches(ctx, r.DB, id)
	if err != nil {
		return nil, err
	}
	c := &couponRecovery{Loss: Loss{Coupon: id}, terms: stored.Terms()}
	for _, b := range batches {
		c.units = append(c.units, b.Span())
	}
	c.units = stock.Merge(c.units)
	shards, err := r.wholeShards(ctx, id)
	if err != nil {
		return nil, err
	}
	c.whole = shards != nil
	// A resume that was lost may have set units aside. No live claim has those, but they are not in stock either.
	if !c.whole || r.found.LacksAnEra() {
		onSale, err := r.shards.OnSale(ctx, shards)
		if err != nil {
			return nil, err
		}
		c.doubtful = stock.Subtract(c.units, onSale)
	}
	return c, nil
}

// wholeShards returns a coupon's shards if Redis saw the loss, all are open, and none is behind the ledger. Otherwise it returns nil.
func (r *recovery) wholeShards(ctx context.Context, id string) ([]stock.Shard, error) {
	if !r.found.RedisSawTheLoss() {
		return nil, nil
	}
	offer, err := r.shards.Offer(ctx, id)
	if errors.Is(err, stock.ErrUnsound) {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	shards := stock.ShardsOf(id, offer.Shards)
	states, err := r.shards.Inspect(ctx, shards)
	if err != nil {
		return nil, err
	}
	progress, err := oplog.ReadProgress(ctx, r.DB, id)
	if err != nil {
		return nil, err
	}
	for i, p := range progress[id] {
		if p.Generation > offer.Generation || p.Generation == offer.Generation && states[i].Sequence < p.Drained {
			return nil, nil
		}
	}
	if slices.ContainsFunc(states, func(s stock.State) bool { return !s.Open() || s.Generation != offer.Generation }) {
		return nil, nil
	}
	return shards, nil
}

func (r *recovery) recoverCoupon(ctx context.Context, c *couponRecovery, shards []stock.Shard) error {
	for _, shard := range shards {
		err := r.shards.ScanHolders(ctx, shard, func(byUser map[string][]stock.LiveClaim) error { return r.recordHolders(ctx, c, shard, byUser) })
		if err != nil {
			return err
		}
	}
	if c.Missing || r.nothingLost {
		return nil
	}
	return store.Tx(ctx, r.DB, func(tx pgx.Tx) error { return c.setAside(ctx, tx) })
}

func (c *couponRecovery) setAside(ctx context.Context, tx pgx.Tx) (err error) {
	if err := era.PassStop(ctx, tx); err != nil {
		return err
	}
	if err := store.AllowLongStatements(ctx, tx); err != nil {
		return err
	}
	if c.Unpaid, err = ledger.DoubtHolds(ctx, tx, c.Coupon, paymentGrace); err != nil {
		return err
	}
	if err := ledger.KeepReservations(ctx, tx, c.Coupon, paymentGrace); err != nil {
		return err
	}
	ops, err := oplog.Lock(ctx, tx, c.Coupon)
	if err != nil {
		return err
	}
	if err := coupon.DoubtFreshBatches(ctx, tx, c.Coupon); err != nil {
		return err
	}
	c.SetAside, err = ledger.SetAside(ctx, tx, ops, c.doubtful)
	return err
}
