package claim

import (
	"context"
	"errors"
	"sync"

	"golang.org/x/sync/singleflight"

	"doorbuster/internal/sale/catalog"
	"doorbuster/internal/sale/reconcile"
	"doorbuster/internal/stock"
)

var errArchived = errors.New("the coupon is archived")

// offers caches the terms of the coupons that are in Redis. A cached offer never expires, because the script
// reports when its terms are stale.
type offers struct {
	shards   stock.Shards
	catalog  *catalog.Catalog
	repairer *reconcile.Repairer

	cached sync.Map // coupon id to *stock.Offer
	loads  singleflight.Group
}

func (o *offers) get(ctx context.Context, coupon string) (*stock.Offer, error) {
	if offer, ok := o.cached.Load(coupon); ok {
		return offer.(*stock.Offer), nil //nolint:forcetypeassert // put stores nothing else
	}
	if err := o.catalog.Screen(ctx, coupon); err != nil {
		return nil, err
	}
	loaded, err, _ := o.loads.Do(coupon, func() (any, error) { return o.load(context.WithoutCancel(ctx), coupon) })
	offer, _ := loaded.(*stock.Offer)
	return offer, err
}

func (o *offers) put(offer *stock.Offer) { o.cached.Store(offer.Coupon, offer) }

func (o *offers) load(ctx context.Context, id string) (*stock.Offer, error) {
	ctx, cancel := context.WithTimeout(ctx, retryPatience)
	defer cancel()
	offer, err := o.shards.Offer(ctx, id)
	if err == nil {
		o.put(offer)
	}
	if !errors.Is(err, stock.ErrUnsound) {
		return offer, err
	}
	c, err := o.catalog.Coupon(ctx, id)
	if err != nil {
		return nil, err
	}
	if c.ArchivedAt != nil {
		return nil, errArchived
	}
	o.repairer.Ask(id)
	return nil, errChecking
}

// doubt handles a shard that the script has found unsound. If the coupon has been rebuilt or archived since the offer was cached, the
// request is tried again. Otherwise the coupon needs reconciling.
func (o *offers) doubt(ctx context.Context, offer *stock.Offer) error {
	o.cached.CompareAndDelete(offer.Coupon, offer)
	fresh, err := o.get(ctx, offer.Coupon)
	switch {
	case errors.Is(err, errArchived), err == nil && fresh.Generation != offer.Generation:
		return errAgain
	case err != nil:
		return err
	}
	o.repairer.Ask(offer.Coupon)
	return errChecking
}
