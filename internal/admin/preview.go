package admin

import (
	"context"
	"reflect"
	"time"

	"doorbuster/internal/coupon"
	"doorbuster/internal/kit/problem"
	"doorbuster/internal/ledger"
	"doorbuster/internal/sale/catalog"
)

// Preview is a coupon as it would be if a draft or an edit were saved now.
type Preview struct {
	Coupon  View              `json:"coupon"`
	Status  catalog.Status    `json:"status" doc:"What shoppers would read."`
	Effects []problem.Warning `json:"effects" nullable:"false" doc:"What an edit would do at once, which its author should agree to first."`
}

// PreviewDraft shows a coupon that is not stored, as if it had so many units online. It leaves out the shared code, which may have
// been copied from a stored coupon, and whose sight the action log would put down to the draft's id.
func (cs Coupons) PreviewDraft(ctx context.Context, id string, d coupon.Definition, units int64) (Preview, error) {
	blank := View{Coupon: coupon.Coupon{ID: id}, Stock: catalog.Stock{Total: units, Available: units}}
	p, err := cs.preview(ctx, &blank, d, 0)
	p.Coupon.Code = ""
	return p, err
}

// PreviewEdit shows what an edit would do. It takes no lock, so the edit itself may still be refused for the sake of entrants or other coupons.
func (cs Coupons) PreviewEdit(ctx context.Context, id string, change func(*coupon.Definition) error) (Preview, error) {
	before, err := cs.View(ctx, id)
	if err != nil {
		return Preview{}, err
	}
	if err := before.RequireActive(); err != nil {
		return Preview{}, err
	}
	trial := before.Coupon
	if err := change(&trial.Definition); err != nil {
		return Preview{}, err
	}
	var claimed int64
	if recountsRounds(&before.Coupon, &trial) {
		if claimed, err = ledger.ClaimedBefore(ctx, cs.DB, id, trial.RoundsFrom(time.Now())); err != nil {
			return Preview{}, err
		}
	}
	p, err := cs.preview(ctx, &before, trial.Definition, claimed)
	if err != nil {
		return p, err
	}
	p.Effects = effectsOf(&before, &p.Coupon, p.Status.Now)
	return p, nil
}

// recountsRounds reports whether an edit needs the number of earlier claims for [coupon.Coupon.CountRounds].
func recountsRounds(before, after *coupon.Coupon) bool {
	return after.Rounds != nil && (!reflect.DeepEqual(after.Rounds, before.Rounds) || after.StartsAt != before.StartsAt)
}

func (cs Coupons) preview(ctx context.Context, before *View, d coupon.Definition, claimed int64) (Preview, error) {
	if err := cs.checkMail(&before.Definition, &d); err != nil {
		return Preview{}, err
	}
	now := time.Now()
	c, err := before.Revised(d, now, claimed)
	if err != nil {
		return Preview{}, err
	}
	after := View{Coupon: c, Stock: before.Stock, Progress: before.Progress}
	if err := cs.complete(ctx, &after, now, c.OneEntryPerGroup); err != nil {
		return Preview{}, err
	}
	listing := catalog.Listing{Coupon: c, Available: after.Stock.Available, Claimed: after.Stock.Claimed, Line: after.Progress, OneEntry: c.OneEntryPerGroup}
	return Preview{Coupon: after, Status: listing.StatusAt(now), Effects: []problem.Warning{}}, nil
}
