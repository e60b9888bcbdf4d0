package ledger

import (
	"testing"

	"doorbuster/internal/stock"
)

// three returns Ann's order of the units 1 to 3, and then Bob's lone claim from her address.
func three(terms stock.Conditions, flags stock.Flags) []stock.Item {
	var claims []stock.QueuedClaim
	for i := range byte(3) {
		c := by("ann", int64(i)+1, from(9), withKey(stock.DigestKey("k")+string([]byte{i, 3})))
		c.OrderID, c.Flags = 1, flags
		claims = append(claims, c)
	}
	return run(under(terms, append(claims, by("bob", 4, from(9)))...))
}

func TestJudgeTakesAllOfAnOrderOrNothing(t *testing.T) {
	const fits = "confirmed:0 confirmed:1 confirmed:2 confirmed:0"
	rejected := func(why string) string { return why + " " + why + " " + why + " confirmed:0" }
	round := func(allowance int64, limit int) stock.Conditions {
		return stock.Conditions{Limit: 9, Round: stock.Round{Start: 1, Next: noon.UnixMilli() + 1, Allowance: allowance, Limit: limit}}
	}
	points := func(ann int64) func(*facts) { return func(f *facts) { f.balances["ann"], f.balances["bob"] = ann, 10 } }
	limit, priced := stock.Conditions{Limit: 3}, stock.Conditions{Limit: 3, PointsCost: 10}
	runTrials(t, []trial{
		{name: "it fits the limit", items: three(limit, 0), want: fits},
		{name: "it fits the round", items: three(round(4, 3), 0), want: fits},
		{name: "it fits the balance", facts: points(30), items: three(priced, 0), want: fits},
		{name: "the limit", facts: annHas(takenSlot{}), items: three(limit, 0), want: rejected("limit_reached"), suspect: true},
		{name: "the round's limit", items: three(round(9, 2), 0), want: rejected("limit_reached"), suspect: true},
		{name: "the round's units", items: three(round(2, 0), 0), want: rejected("sold_out"), suspect: true},
		{name: "the balance", facts: points(29), items: three(priced, 0), want: rejected("insufficient_points+")},
		{name: "the cap", items: three(stock.Conditions{Limit: 3, PerIPLimit: 2}, 0), want: rejected("cap_reached+")},
		{
			name: "its last unit is taken", facts: func(f *facts) { f.taken[couponUnit{"c", 3}] = true },
			items: three(limit, 0), want: rejected("unit_taken"), suspect: true,
		},
		{
			name: "its second code has expired", facts: func(f *facts) { f.lastDays[couponUnit{"c", 2}] = noon },
			items: three(limit, 0), want: rejected("code_expired+"),
		},
		{
			name: "a lone claim has its key", facts: annHas(takenSlot{key: stock.DigestKey("k")}),
			items: three(stock.Conditions{Limit: 9}, 0), want: rejected("repeated"), suspect: true,
		},
		{
			name: "a resume has recovered its first claim", late: true, items: three(limit, stock.Recovered),
			facts: func(f *facts) {
				f.recorded[1], f.slots[annOf] = 1, []takenSlot{{key: stock.DigestKey("k") + "\x00\x03"}}
			},
			want: "confirmed:1 confirmed:2 confirmed:0", suspect: true,
		},
	})
}
