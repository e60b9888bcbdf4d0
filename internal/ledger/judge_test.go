package ledger

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	"doorbuster/internal/stock"
	"doorbuster/internal/stock/oplog"
)

var (
	noon  = time.UnixMilli(1_800_000_000_000).UTC()
	annOf = UserCoupon{"c", "ann"}
)

// trial is a run of items before the judge. The coupons "c" and "d" have two shards
// in generation 2, which are at op 5, cut off at op 3, and drained to sequence 10.
type trial struct {
	name    string
	facts   func(*facts)
	items   []stock.Item
	late    bool
	want    string // each verdict: a status and a slot, or a reason with "+" if it gives back
	suspect bool
}

func (tr trial) judge() ruling {
	f := newFacts()
	for _, id := range []string{"c", "d"} {
		f.coupons[id] = &couponFacts{hasCodes: true}
		f.shards[id] = slices.Repeat([]oplog.Progress{{Generation: 2, LastOp: 5, Applied: 5, Restriction: 3, Cutoff: 3, Drained: 10}}, 2)
	}
	if tr.facts != nil {
		tr.facts(f)
	}
	return judge(f, tr.items, tr.late)
}

func runTrials(t *testing.T, trials []trial) {
	t.Helper()
	for _, tr := range trials {
		r := tr.judge()
		var verdicts []string
		for _, v := range r.verdicts {
			switch {
			case v.status != Rejected:
				verdicts = append(verdicts, fmt.Sprint(v.status, ":", v.slot))
			case v.givesBack:
				verdicts = append(verdicts, v.reason+"+")
			default:
				verdicts = append(verdicts, v.reason)
			}
		}
		if got := strings.Join(verdicts, " "); got != tr.want || (len(r.suspects) > 0) != tr.suspect {
			t.Errorf("%s: got %q with the suspects %v, want %q and %t", tr.name, got, r.suspects, tr.want, tr.suspect)
		}
	}
}

// by returns a claim whose unit is its id.
func by(user string, id int64, changes ...func(*stock.QueuedClaim)) stock.QueuedClaim {
	c := stock.QueuedClaim{Ticket: stock.Ticket{ID: id, User: user}, Unit: id}
	for _, change := range changes {
		change(&c)
	}
	return c
}

func withKey(key string) func(*stock.QueuedClaim) { return func(c *stock.QueuedClaim) { c.Key = key } }
func withUnit(n int64) func(*stock.QueuedClaim)   { return func(c *stock.QueuedClaim) { c.Unit = n } }
func from(hash int64) func(*stock.QueuedClaim) {
	return func(c *stock.QueuedClaim) { c.Address = hash }
}
func granted(c *stock.QueuedClaim) { c.Flags, c.Key = c.Flags|stock.Granted, cmp.Or(c.Key, "support") }
func byJob(c *stock.QueuedClaim)   { c.Flags |= stock.Granted }
func paid(c *stock.QueuedClaim)    { c.Flags |= stock.Paid }
func ordered(c *stock.QueuedClaim) { c.Order = "o-1" }

// under returns the next item of a sound shard of "c".
func under(terms stock.Conditions, claims ...stock.QueuedClaim) stock.Item {
	terms.Limit = cmp.Or(terms.Limit, 1)
	return stock.Item{Kind: stock.Claims, Sequence: 11, At: noon, Op: 5, Shard: stock.Shard{Coupon: "c"}, Generation: 2, Conditions: terms, Claims: claims}
}

func plain(claims ...stock.QueuedClaim) stock.Item { return under(stock.Conditions{}, claims...) }

func but(e stock.Item, change func(*stock.Item)) stock.Item {
	change(&e)
	return e
}

func numbered(sequence int64, e stock.Item) stock.Item {
	return but(e, func(e *stock.Item) { e.Sequence = sequence })
}

func atOp(op int64, e stock.Item) stock.Item { return but(e, func(e *stock.Item) { e.Op = op }) }
func ofD(e stock.Item) stock.Item            { return but(e, func(e *stock.Item) { e.Shard.Coupon = "d" }) }
func replaced(e stock.Item) stock.Item       { return but(e, func(e *stock.Item) { e.Generation = 1 }) }
func run(items ...stock.Item) []stock.Item   { return items }

func annHas(slots ...takenSlot) func(*facts) { return func(f *facts) { f.slots[annOf] = slots } }

// firstIsRecorded says that ann's claim 1 has unit 1.
func firstIsRecorded(f *facts) {
	f.recorded[1], f.taken[couponUnit{"c", 1}], f.slots[annOf] = 1, true, []takenSlot{{}}
}

func TestJudgeKeepsLimitsKeysAndUnits(t *testing.T) {
	three := stock.Conditions{Limit: 3}
	full := make([]takenSlot, grantLimit)
	runTrials(t, []trial{
		{name: "two users", items: run(plain(by("ann", 1), by("bob", 2))), want: "confirmed:0 confirmed:0"},
		{name: "one user of two coupons", items: run(plain(by("ann", 1)), ofD(plain(by("ann", 2, withUnit(1))))), want: "confirmed:0 confirmed:0"},
		{name: "at the limit", facts: annHas(takenSlot{}), items: run(plain(by("ann", 1))), want: "limit_reached", suspect: true},
		{name: "past it within a run", items: run(plain(by("ann", 1), by("ann", 2))), want: "confirmed:0 limit_reached", suspect: true},
		{
			name: "the lowest free slot", facts: annHas(takenSlot{slot: 1}), items: run(under(three, by("ann", 1), by("ann", 2), by("ann", 3))),
			want: "confirmed:0 confirmed:2 limit_reached", suspect: true,
		},
		{name: "a slot beyond a lowered limit counts", facts: annHas(takenSlot{slot: 4}), items: run(plain(by("ann", 1))), want: "limit_reached", suspect: true},
		{name: "a grant passes the limit", facts: annHas(takenSlot{}), items: run(plain(by("ann", 1, granted))), want: "confirmed:1"},
		{name: "a job's grant after a claim", facts: annHas(takenSlot{}), items: run(plain(by("ann", 1, byJob))), want: "limit_reached+"},
		{name: "the same within a run", items: run(plain(by("ann", 1), by("ann", 2, byJob))), want: "confirmed:0 limit_reached+"},
		{name: "a job's grant after a cancellation", facts: annHas(takenSlot{over: true}), items: run(plain(by("ann", 1, byJob))), want: "confirmed:1"},
		{name: "a grant counts toward it", items: run(plain(by("ann", 1, granted), by("ann", 2))), want: "confirmed:0 limit_reached", suspect: true},
		{name: "a grant needs a slot", facts: annHas(full...), items: run(plain(by("ann", 1, granted))), want: "limit_reached", suspect: true},

		{name: "a recorded key", facts: annHas(takenSlot{key: "k"}), items: run(under(three, by("ann", 1, withKey("k")))), want: "repeated", suspect: true},
		{
			name: "a key within a run", items: run(under(three, by("ann", 1, withKey("k")), by("bob", 2, withKey("k")), by("ann", 3, withKey("k"), granted))),
			want: "confirmed:0 confirmed:0 repeated", suspect: true,
		},
		{name: "no key repeats nothing", items: run(under(three, by("ann", 1), by("ann", 2))), want: "confirmed:0 confirmed:1"},

		{name: "a unit that is held", facts: firstIsRecorded, items: run(plain(by("bob", 2, withUnit(1)))), want: "unit_taken", suspect: true},
		{name: "a unit within a run", items: run(plain(by("ann", 1), by("bob", 2, withUnit(1)))), want: "confirmed:0 unit_taken", suspect: true},
		{
			name: "a rejected claim takes nothing", facts: annHas(takenSlot{}), items: run(plain(by("ann", 1), by("bob", 2, withUnit(1)))),
			want: "limit_reached confirmed:0", suspect: true,
		},
		{
			name: "holds", items: run(under(stock.Conditions{HoldSeconds: 60}, by("ann", 1), by("bob", 2, granted), by("cy", 3, paid), by("di", 4, ordered))),
			want: "held:0 held:0 confirmed:0 redeemed:0",
		},
	})
}

func TestJudgeKeepsRounds(t *testing.T) {
	start := noon.Add(-time.Hour)
	round := func(allowance int64, limit int) stock.Conditions {
		return stock.Conditions{Limit: 9, Round: stock.Round{Start: start.UnixMilli(), Next: noon.UnixMilli() + 1, Allowance: allowance, Limit: limit}}
	}
	oneClaimed := func(f *facts) { f.coupons["c"].claimed = 1 }
	runTrials(t, []trial{
		{name: "the allowance", facts: oneClaimed, items: run(under(round(2, 0), by("ann", 1), by("bob", 2))), want: "confirmed:0 sold_out", suspect: true},
		{name: "a grant within it", items: run(under(round(2, 1), by("ann", 1, granted), by("bob", 2))), want: "confirmed:0 confirmed:0"},
		{name: "a grant beyond it", facts: oneClaimed, items: run(under(round(1, 0), by("ann", 1, granted))), want: "sold_out", suspect: true},
		{name: "a late claim beyond it", facts: oneClaimed, items: run(under(round(1, 0), by("ann", 1))), late: true, want: "confirmed:0", suspect: true},
		{
			name: "two rounds in a run", items: run(under(round(1, 0), by("ann", 1)), numbered(12, under(round(2, 0), by("bob", 2)))),
			want: "confirmed:0 confirmed:0",
		},

		{name: "the round's limit", items: run(under(round(9, 1), by("ann", 1), by("ann", 2))), want: "confirmed:0 limit_reached", suspect: true},
		{name: "a grant after the user's own claim", items: run(under(round(9, 1), by("ann", 1), by("ann", 2, granted))), want: "confirmed:0 confirmed:1"},
		{
			name: "a claim at the round's start", facts: annHas(takenSlot{claimedAt: start}), items: run(under(round(9, 1), by("ann", 1))),
			want: "limit_reached", suspect: true,
		},
		{name: "one just before it", facts: annHas(takenSlot{claimedAt: start.Add(-time.Millisecond)}), items: run(under(round(9, 1), by("ann", 1))), want: "confirmed:1"},
		{name: "one of a later round", facts: annHas(takenSlot{claimedAt: noon.Add(time.Millisecond)}), items: run(under(round(9, 1), by("ann", 1))), want: "confirmed:1"},
	})
}

func TestJudgeGivesBackWhatRedisCouldNotHaveKnown(t *testing.T) {
	group, capped, priced := stock.Conditions{Limit: 2, Group: "g"}, stock.Conditions{PerIPLimit: 2}, stock.Conditions{Limit: 9, PointsCost: 10}
	holdsD := func(f *facts) { f.groups[groupUser{"g", "ann"}] = []string{"d"} }
	balance := func(n int64) func(*facts) { return func(f *facts) { f.balances["ann"] = n } }
	runTrials(t, []trial{
		{name: "another of the group", facts: holdsD, items: run(under(group, by("ann", 1), by("bob", 2))), want: "limit_reached+ confirmed:0"},
		{name: "a grant keeps to the group", facts: holdsD, items: run(under(group, by("ann", 1, granted))), want: "limit_reached+"},
		{name: "another group", facts: holdsD, items: run(under(stock.Conditions{Group: "h"}, by("ann", 1))), want: "confirmed:0"},
		{
			name: "a group within a run", items: run(under(group, by("ann", 1), by("ann", 2)), ofD(under(group, by("ann", 3)))),
			want: "confirmed:0 confirmed:1 limit_reached+",
		},
		{
			name: "a rejected claim chooses nothing", items: run(under(stock.Conditions{Group: "g", PointsCost: 1}, by("ann", 1)), ofD(under(group, by("ann", 2)))),
			want: "insufficient_points+ confirmed:0",
		},

		{
			name: "the cap", facts: func(f *facts) { f.addresses[couponAddress{"c", 7}] = 1 },
			items: run(under(capped, by("ann", 1, from(7)), by("bob", 2, from(7)), by("cy", 3, from(8))), ofD(under(capped, by("di", 4, from(7))))),
			want:  "confirmed:0 cap_reached+ confirmed:0 confirmed:0",
		},
		{name: "no address", items: run(under(capped, by("ann", 1), by("bob", 2), by("cy", 3))), want: "confirmed:0 confirmed:0 confirmed:0"},

		{name: "points", facts: balance(20), items: run(under(priced, by("ann", 1), by("ann", 2), by("ann", 3))), want: "confirmed:0 confirmed:1 insufficient_points+"},
		{
			name: "points across coupons", facts: balance(19), items: run(under(priced, by("ann", 1)), ofD(under(priced, by("ann", 2)))),
			want: "confirmed:0 insufficient_points+",
		},
		{name: "a grant is free", facts: balance(10), items: run(under(priced, by("ann", 1, granted), by("ann", 2))), want: "confirmed:0 confirmed:1"},
		{name: "a paid hold still costs points", items: run(under(priced, by("ann", 1, paid))), want: "insufficient_points+"},
		{
			name: "a rejected claim costs nothing", facts: func(f *facts) { f.balances["ann"], f.lastDays[couponUnit{"c", 1}] = 10, noon },
			items: run(under(priced, by("ann", 1), by("ann", 2))), want: "code_expired+ confirmed:0",
		},
		{name: "a late claim gives nothing back", items: run(under(priced, by("ann", 1))), late: true, want: "insufficient_points", suspect: true},
		{
			name: "a unit that is held is never given back", facts: firstIsRecorded, items: run(under(priced, by("bob", 2, withUnit(1)))),
			want: "unit_taken", suspect: true,
		},

		{
			name: "last days count from the claim, not from the drain", items: run(plain(by("ann", 1), by("bob", 2))), want: "code_expired+ confirmed:0",
			facts: func(f *facts) {
				f.now, f.lastDays[couponUnit{"c", 1}], f.lastDays[couponUnit{"c", 2}] = noon.Add(time.Hour), noon, noon.Add(time.Millisecond)
			},
		},
	})
}

func TestJudgeRejectsWhatAShardOfAnotherTimeProposed(t *testing.T) {
	one, units := plain(by("ann", 1)), []stock.Span{{First: 0, Count: 2}}
	offline := func(f *facts) { f.coupons["c"].offline = units }
	deleted := func(f *facts) { f.coupons["c"].deleted = units }
	withoutCutoff := func(f *facts) { f.coupons["c"].offline, f.shards["c"][0].Restriction = units, 5 }
	runTrials(t, []trial{
		{name: "at the cutoff", items: run(atOp(3, one)), want: "confirmed:0"},
		{name: "before the cutoff", items: run(atOp(2, one)), want: "lost", suspect: true},
		{name: "a grant before the cutoff", items: run(atOp(2, plain(by("ann", 1, granted)))), want: "lost", suspect: true},
		{name: "an op that the ledger has not numbered", items: run(atOp(6, one)), want: "lost", suspect: true},
		{name: "queued before its batch went offline", facts: withoutCutoff, items: run(atOp(4, one)), want: "confirmed:0"},
		{name: "an offline batch", facts: offline, items: run(plain(by("ann", 1), by("bob", 2))), want: "lost confirmed:0", suspect: true},
		{name: "a deleted batch", facts: deleted, items: run(one), want: "lost", suspect: true},

		// The reconcile has happened, so another would be needless.
		{name: "a replaced generation", items: run(replaced(one)), want: "lost"},
		{name: "its replay", facts: firstIsRecorded, items: run(replaced(one))},
		{name: "a shard that is gone", items: run(but(one, func(e *stock.Item) { e.Shard.Index = 2 })), want: "lost"},
		{name: "a coupon that has left Redis", facts: func(f *facts) { delete(f.shards, "c") }, items: run(one), want: "lost"},

		{name: "late, of any generation and op", items: run(atOp(0, replaced(one))), late: true, want: "confirmed:0", suspect: true},
		{name: "late, of an offline batch", facts: offline, items: run(one), late: true, want: "confirmed:0", suspect: true},
		{name: "late, of a deleted batch", facts: deleted, items: run(one), late: true, want: "lost", suspect: true},
		{
			name: "late, without room", facts: firstIsRecorded, items: run(plain(by("ann", 2), by("bob", 3, withUnit(1)))), late: true,
			want: "limit_reached unit_taken", suspect: true,
		},
		{name: "late, and recorded before", facts: firstIsRecorded, items: run(one), late: true},
	})
}

func TestJudgeTellsAReplayFromAShardThatWentBack(t *testing.T) {
	one, moved := plain(by("ann", 1)), plain(by("ann", 1, withUnit(2)))
	runTrials(t, []trial{
		{name: "a replay", facts: firstIsRecorded, items: run(numbered(10, one))},
		{name: "a replay, and then the next", facts: firstIsRecorded, items: run(numbered(10, one), plain(by("bob", 2))), want: "confirmed:0"},
		{name: "a replay from before the cutoff", facts: firstIsRecorded, items: run(atOp(2, numbered(4, one)))},
		{name: "twice in a run", items: run(one, one), want: "confirmed:0"},
		{name: "a rejected claim twice in a run", items: slices.Repeat(run(under(stock.Conditions{PointsCost: 1}, by("ann", 1))), 2), want: "insufficient_points+"},
		{name: "a gap", items: run(numbered(12, one)), want: "confirmed:0", suspect: true},
		{name: "a sequence used again", items: run(numbered(10, one)), want: "confirmed:0", suspect: true},
		{
			name: "a resend with a new claim beside it", facts: firstIsRecorded, items: run(numbered(10, plain(by("ann", 1), by("bob", 2)))),
			want: "confirmed:0", suspect: true,
		},
		{name: "an id with another unit", facts: firstIsRecorded, items: run(numbered(10, moved)), suspect: true},
		{name: "an id in a new item", facts: firstIsRecorded, items: run(one), suspect: true},
		{name: "an id with two units in a run", items: run(one, moved), want: "confirmed:0", suspect: true},
		{
			name: "each shard has its own sequence", items: run(one, but(plain(by("bob", 2)), func(e *stock.Item) { e.Shard.Index = 1 })),
			want: "confirmed:0 confirmed:0",
		},
	})
}

func TestJudgeDeliversEachReleaseOnce(t *testing.T) {
	release := func(sequence, number int64) stock.Item {
		return but(numbered(sequence, plain()), func(e *stock.Item) { e.Kind, e.Number = stock.Release, number })
	}
	for _, c := range []struct {
		trial
		delivered int
	}{
		{trial{name: "the next two", items: run(release(11, 2), release(12, 3))}, 2},
		{trial{name: "a replay", items: run(release(10, 1))}, 0},
		{trial{name: "twice in a run", items: run(release(11, 2), release(11, 2))}, 1},
		{trial{name: "from before the cutoff", items: run(atOp(2, release(11, 2)))}, 1},
		{trial{name: "after a gap", items: run(release(12, 3)), suspect: true}, 1},
		{trial{name: "a number used again", items: run(release(11, 1)), suspect: true}, 0},
		{trial{name: "a sequence used again", items: run(release(10, 2)), suspect: true}, 0},
		{trial{name: "a replaced generation", items: run(replaced(release(11, 2)))}, 0},
		{trial{name: "late", items: run(release(11, 2)), late: true}, 0},
	} {
		c.facts = func(f *facts) { f.shards["c"][0].Released = 1 }
		if r := c.judge(); len(r.releases) != c.delivered || r.suspects["c"] != c.suspect {
			t.Errorf("%s: %d are delivered, and the suspects are %v", c.name, len(r.releases), r.suspects)
		}
	}
}

func TestJudgeSortsARunAndBlamesOnlyTheCouponAtFault(t *testing.T) {
	unknown := but(plain(by("cy", 9)), func(e *stock.Item) { e.Shard.Coupon = "unknown" })
	r := trial{items: run(
		plain(by("ann", 1)), stock.Item{Raw: "junk"}, stock.Item{Kind: stock.Barrier, Token: "token"}, unknown,
		numbered(12, plain(by("bob", 2))), ofD(numbered(15, plain(by("ann", 3)))), replaced(numbered(99, plain(by("di", 4)))),
	)}.judge()
	drained := map[stock.Shard]int64{{Coupon: "c"}: 12, {Coupon: "d"}: 15}
	if len(r.verdicts) != 4 || len(r.dead) != 2 || !slices.Equal(r.barriers, []string{"token"}) ||
		!maps.Equal(r.drained, drained) || !maps.Equal(r.suspects, map[string]bool{"d": true}) {
		t.Errorf("the ruling is %+v", r)
	}
}
