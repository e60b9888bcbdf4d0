package line

import (
	"testing"

	"doorbuster/internal/coupon"
	"doorbuster/internal/kit/problem"
	"doorbuster/internal/ledger/entry"
	"doorbuster/internal/sale/claim"
	"doorbuster/internal/sale/gate"
	"doorbuster/internal/stock"
	"doorbuster/internal/testshop"
)

func waitlist(d *coupon.Definition) { d.Allocation = coupon.Waitlist }

func (s shop) entries() *Entries { return NewEntries(s.server.Config, s.server.Gate) }

func TestAWaitingListGetsWhatComesBackBeforeAnyDirectClaim(t *testing.T) {
	s := newShop(t, 1, waitlist)
	entries, claimer := s.entries(), claim.Claimer{Gate: s.server.Gate, Allocator: s.server.Allocator}
	claimDirectly := func(user string) error {
		_, err := claimer.Claim(t.Context(), claim.Request{Visitor: gate.Visitor{User: user}, Coupon: "c"})
		return err
	}
	_, _, err := entries.Enter(t.Context(), gate.Visitor{User: "bob"}, "c", nil)
	s.WantRefusal(err, problem.WrongState)

	s.Claim("c", "ann")
	_, _, err = entries.Enter(t.Context(), gate.Visitor{User: "bob"}, "c", nil)
	s.Must(err)
	s.AddCodes("c", 2)
	s.Sync("c")
	s.WantRefusal(claimDirectly("cat"), problem.SoldOut)

	s.serve()
	s.wantStatuses(entry.Won)
	s.Must(claimDirectly("cat"))
}

func TestAnEntryIsJudgedByAnEditThatTheCacheLacks(t *testing.T) {
	s := newShop(t, 1, testshop.Line)
	entries := s.entries()
	_, _, err := entries.Enter(t.Context(), gate.Visitor{User: "ann"}, "c", nil)
	s.Must(err)

	s.Edit("c", func(d *coupon.Definition) { d.ClaimVia = stock.ViaService })
	_, _, err = entries.Enter(t.Context(), gate.Visitor{User: "bob"}, "c", nil)
	s.WantRefusal(err, problem.Forbidden)
}
