package model

import (
	"fmt"
	"slices"
)

// learn adopts the choices that the product has made for a coupon, and fails if one was not allowed.
func (w *world) learn(c *coupon, got couponView) error {
	for _, shown := range got.batches {
		if b := c.batchByID(""); b != nil && c.batchByID(shown.ID) == nil {
			b.id = shown.ID
		}
	}
	for _, shown := range got.entries {
		if e := first(c.line.entries, func(e *entry) bool { return e.id == "" && userID(e.holder.user) == shown.User }); e != nil {
			e.id = shown.ID
		}
	}
	for _, row := range got.ledger {
		cl := first(c.claims, func(cl *claim) bool { return cl.id == row.ID })
		if cl == nil {
			cl = w.learnClaim(c, row)
		}
		if cl == nil || !cl.shown || cl.code != "" || row.Code == "" {
			continue
		}
		if !w.mayShow(cl, row.Code) {
			return fmt.Errorf("claim %s was shown %s, which is another batch's or another claim's", cl.id, row.Code)
		}
		cl.code = row.Code
	}
	return nil
}

func (c *coupon) batchByID(id string) *batch {
	return first(c.batches, func(b *batch) bool { return b.id == id })
}

// learnClaim finds the model's claim for a new row. Each shard sells its own
// oldest batch first, so with several shards any batch that is online will do. So it will for a job, whose users are in no order.
// The same holds for an order of several units, whose ids do not tell which unit came first.
func (w *world) learnClaim(c *coupon, row ledgerRow) *claim {
	cl := first(c.claims, func(cl *claim) bool { return cl.id == "" && userID(cl.holder.shownAs()) == row.User })
	if cl == nil {
		return nil
	}
	cl.id = row.ID
	if b := c.batchByID(row.Batch); (c.sharded() || cl.byJob || cl.bundle != nil) && b != nil && b.online {
		cl.batch = b
	}
	w.remark(fmt.Sprintf("; %s has %s of %s", row.User, cl.id, c.id))
	return cl
}

func (s *shop) mayShow(cl *claim, code string) bool {
	return (cl.batch.codes == nil || slices.Contains(cl.batch.codes, code)) &&
		!slices.ContainsFunc(s.claims, func(other *claim) bool { return other.code == code })
}
