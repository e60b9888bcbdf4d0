package reconcile

import (
	"context"
	"slices"
	"time"

	"doorbuster/internal/kit/gather"
	"doorbuster/internal/kit/loop"
	"doorbuster/internal/kit/problem"
)

const (
	maxRepairs   = 4 // at once, in one process
	checkTimeout = 2 * time.Second
)

var errIncomplete = problem.New(problem.Unavailable, "the latest claims are being recovered, so the answer could lack some; ask again in a moment")

// Repairer repairs the coupons that it is asked to, in the background.
type Repairer struct {
	*loop.Errands
	reconciler *Reconciler
	incomplete *gather.Loader[struct{}, []string]
}

// NewRepairer returns a repairer, which the caller closes.
func NewRepairer(r *Reconciler) *Repairer {
	return &Repairer{
		Errands:    loop.NewErrands(maxRepairs, r.Repair, "a coupon could not be reconciled yet", r.log),
		reconciler: r, incomplete: gather.Shared(checkTimeout, r.roll.Incomplete),
	}
}

// RequireComplete refuses while claims of these coupons, or of any if none is named, may
// be in neither Redis nor the ledger. Ask after reading Redis, and before reading the ledger.
func (r *Repairer) RequireComplete(ctx context.Context, coupons ...string) (err error) {
	incomplete, err := r.incomplete.Get(ctx, struct{}{})
	for _, id := range incomplete {
		if len(coupons) == 0 || slices.Contains(coupons, id) {
			r.Ask(id)
			err = errIncomplete
		}
	}
	return err
}
