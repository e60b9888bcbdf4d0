package reconcile

import (
	"testing"

	"doorbuster/internal/coupon"
	"doorbuster/internal/stock"
	"doorbuster/internal/stock/oplog"
)

// atRest returns two shards of generation 2 that agree with the ledger, at op 5 and sequence 10.
func atRest() check {
	c := check{Placement: coupon.Placement{Layout: oplog.Layout{Coupon: "c", Generation: 2, Shards: 2}, Wanted: 2}}
	for range c.Shards {
		head := stock.Head{Phase: stock.Open, Generation: 2, Op: 5, Sequence: 10, Released: 1}
		progress := oplog.Progress{Generation: 2, LastOp: 5, Applied: 5, Drained: 10, Released: 1}
		c.states, c.before, c.after = append(c.states, stock.State{Head: head, QueueEmpty: true}), append(c.before, progress), append(c.after, progress)
	}
	return c
}

// lastShard is what a check has of its second shard.
type lastShard struct {
	*stock.State
	before, after *oplog.Progress
}

func TestSaleThatGoesOnIsSoundAndAShardThatWentBackIsNot(t *testing.T) {
	for _, c := range []struct {
		name   string
		change func(s lastShard)
		sound  bool
	}{
		{"at rest", func(lastShard) {}, true},
		{"claims are queued", func(s lastShard) { s.Sequence, s.Queued, s.QueueEmpty = 12, 2, false }, true},
		{"a release is queued", func(s lastShard) { s.Sequence, s.Released, s.QueueEmpty = 11, 2, false }, true},
		{"drained before it was inspected", func(s lastShard) { s.Sequence, s.after.Drained = 12, 12 }, true},
		{"drained after it was inspected", func(s lastShard) { s.after.Drained = 12 }, true},
		{"an op is outstanding", func(s lastShard) { s.before.LastOp, s.after.LastOp = 6, 6 }, true},
		{"an op is applied and not forgotten", func(s lastShard) { s.before.Applied, s.after.Applied = 4, 4 }, true},
		{"an op came before it was inspected", func(s lastShard) { s.Op, s.after.LastOp = 6, 6 }, true},
		{"an op came after it was inspected", func(s lastShard) { s.after.LastOp, s.after.Applied = 6, 6 }, true},
		{"it is being filled", func(s lastShard) { s.Phase = stock.Filling }, true},

		{"behind an op", func(s lastShard) { s.Op = 4 }, false},
		{"behind an item", func(s lastShard) { s.Sequence = 9 }, false},
		{"ahead of the ledger", func(s lastShard) { s.Op = 6 }, false},
		{"its items are lost", func(s lastShard) { s.Sequence = 11 }, false},
		{"its items are lost, but not their count", func(s lastShard) { s.Sequence, s.Queued = 11, 1 }, false},
		{"its items are lost from a busy lane", func(s lastShard) { s.Sequence, s.QueueEmpty = 11, false }, false},
		{"missing", func(s lastShard) { s.Head = stock.Head{} }, false},
		{"closed", func(s lastShard) { s.Phase = stock.Closed }, false},
		{"half loaded", func(s lastShard) { s.Phase = stock.Loading }, false},
		{"of an earlier generation", func(s lastShard) { s.Generation = 1 }, false},
		{"of a later generation", func(s lastShard) { s.Generation = 3 }, false},
	} {
		checked := atRest()
		c.change(lastShard{&checked.states[1], &checked.before[1], &checked.after[1]})
		if checked.sound() != c.sound {
			t.Errorf("%s: sound is %t", c.name, !c.sound)
		}
	}
}

func TestLayoutAloneCanCallForAReconcile(t *testing.T) {
	for _, c := range []struct {
		name   string
		change func(*check)
		sound  bool
	}{
		{"archived and gone", func(c *check) { *c = check{} }, true},
		{"archived with expired codes", func(c *check) { *c = check{Placement: coupon.Placement{Spoilt: true}} }, true},
		{"not in Redis yet", func(c *check) { *c = check{Placement: coupon.Placement{Wanted: 1}} }, false},
		{"archived and still there", func(c *check) { c.Wanted = 0 }, false},
		{"more shards are wanted", func(c *check) { c.Wanted = 3 }, false},
		{"suspect", func(c *check) { c.Suspect = true }, false},
		{"codes have expired", func(c *check) { c.Spoilt = true }, false},
		{"reshaped before the first reading", func(c *check) { c.before = c.before[:1] }, false},
		{"reshaped before the second", func(c *check) { c.after = nil }, false},
	} {
		checked := atRest()
		if c.change(&checked); checked.sound() != c.sound {
			t.Errorf("%s: sound is %t", c.name, !c.sound)
		}
	}
}
