package reconcile

import (
	"sync"

	"doorbuster/internal/kit/loop"
)

const maxRepairs = 4 // at once, in one process

// Repairer repairs the coupons that it is asked to, in the background.
type Repairer struct {
	*loop.Errands[string]
	reconciler *Reconciler
	questions  *loop.Errands[question]
	refused    sync.Map // of coupon ids
}

// NewRepairer returns a repairer, which the caller closes.
func NewRepairer(r *Reconciler) *Repairer {
	return &Repairer{
		Errands:    loop.NewErrands(maxRepairs, r.Repair, "a coupon could not be reconciled yet", r.log),
		questions:  loop.NewErrands(maxRepairs, r.answer, "a live claim could not be checked yet", r.log),
		reconciler: r,
	}
}

// Close abandons the work under way.
func (r *Repairer) Close() {
	r.questions.Close()
	r.Errands.Close()
}

// NoteRefusal notes that the script has refused a claim of the coupon, so that the sweeper checks the coupon soon. The drain checks every
// claim that wins, but nothing else would notice a shard that refuses claims by mistake.
func (r *Repairer) NoteRefusal(id string) {
	if _, noted := r.refused.Load(id); !noted { // reading first spares a crowd of refusals from contending for writes
		r.refused.Store(id, true)
	}
}

func (r *Repairer) takeRefused() (ids []string) {
	for id := range r.refused.Range {
		r.refused.Delete(id)
		ids = append(ids, id.(string)) //nolint:forcetypeassert // NoteRefusal stores nothing else
	}
	return ids
}
