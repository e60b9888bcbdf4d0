package orders

import (
	"net/http"
	"testing"

	"doorbuster/e2e/rig"
	"doorbuster/internal/ledger"
	"doorbuster/internal/ledger/feed"
)

func TestTakingsAddUpLessRollbacks(t *testing.T) {
	t.Parallel()
	s := open(t)
	s.Sale("held", `"hold_seconds": 600`, 2)
	s.shared("friday", "FRIDAY", "", 5)
	wantTotal := func(want int) {
		t.Helper()
		equal(t, "the takings", s.count(`SELECT coalesce(sum(amount), 0) FROM claim_events WHERE currency = 'EUR' AND store = 'Köln'`), want)
	}
	const taken = `"amount": 1999, "currency": "eur", "store": "Köln"`
	want := ledger.Takings{Amount: 1999, Currency: "EUR", Store: "Köln"}

	hold := s.claim("held", "ann")
	for _, bad := range []string{`"amount": 1`, `"currency": "EUR"`, `"amount": -1, "currency": "EUR"`, `"amount": 1, "currency": "€"`, `"store": "a\u0000"`} {
		s.tell(hold.ID, "pay", "{"+bad+"}").Refused(http.StatusUnprocessableEntity, "invalid")
	}
	for range 2 {
		equal(t, "the payment", done(s.tell(hold.ID, "pay", "{"+taken+"}")).Payment, want)
	}
	next := rig.As[ledger.Claim](s.mend(hold.ID, "replace", "").Want(http.StatusCreated))
	equal(t, "the replacement's payment", next.Payment, want)
	wantTotal(1999)

	for _, c := range []cart{s.cart(next.Code, "ann", "a"), s.cart("FRIDAY", "ann", "a")} {
		for range 2 {
			equal(t, "the redemption", c.must("redeem", taken).Redemption, want)
		}
		c.send("redeem", `"amount": 0, "currency": "EUR"`).Refused(http.StatusConflict, "ref_reused")
		wantTotal(2 * 1999)
		equal(t, "the redemption after its rollback", c.must("rollback").Redemption, ledger.Takings{})
		wantTotal(1999)
	}
	equal(t, "the payment of a cancelled claim", done(s.tell(next.ID, "cancel", "")).Payment, ledger.Takings{})
	wantTotal(0)

	var amounts [2]int64 // taken, and given back
	rows, _ := s.DB.Pool.Query(t.Context(), `SELECT payload FROM feed WHERE topic = $1`, ledger.Topic)
	for rows.Next() {
		for c := range ledger.ClaimChanges(feed.Row{Topic: ledger.Topic, Payload: rows.RawValues()[0]}) {
			amounts[0], amounts[1] = amounts[0]+max(c.Amount, 0), amounts[1]+min(c.Amount, 0)
		}
	}
	equal(t, "the amounts in the feed", amounts, [2]int64{3 * 1999, -3 * 1999})
}
