package mail

import (
	"strings"
	"testing"
	"time"

	"doorbuster/internal/ledger"
	"doorbuster/internal/ledger/entry"
)

func TestNewsIsOutdatedByWhatHasHappenedSince(t *testing.T) {
	const user = "ann@example.com"
	now := time.Now()
	for _, c := range []struct {
		kind  Kind
		claim ledger.Claim
		entry entry.Entry
		want  string
	}{
		{kind: Claimed, claim: ledger.Claim{User: user, Status: ledger.Confirmed}},
		{kind: Claimed, claim: ledger.Claim{User: "an alias", Status: ledger.Confirmed}, want: "the user no longer has what it is about"},
		{kind: Won, claim: ledger.Claim{User: user, Status: ledger.Confirmed, ValidUntil: now.Add(-time.Second)}, want: "the code has expired"},
		{kind: Held, claim: ledger.Claim{User: user, Status: ledger.Held, ExpiresAt: now}, want: "the time to pay is over"},
		{kind: Held, claim: ledger.Claim{User: user, Status: ledger.Held, Doubtful: true}, want: "the order may have been paid before a restore"},
		{kind: Lost, entry: entry.Entry{User: user, Status: entry.Won}, want: "the entry is won by now"},
		{kind: Lost, entry: entry.Entry{User: user, Status: entry.Withdrawn}, want: "the entry is withdrawn by now"},
	} {
		n := news{Mail: Mail{User: user, Kind: c.kind}, claim: c.claim, entry: c.entry}
		n.coupon.Mail = true
		if got := n.outdated(now); got != c.want {
			t.Errorf("%+v: got %q", c, got)
		}
	}
}

func TestTheLastDayHasAClockUnlessItEndsAtTheShopsMidnight(t *testing.T) {
	m, _ := newMailer(t, "Shop")
	m.Zone = time.FixedZone("CET", 3600)
	if got := m.lastDay(m.In("en"), time.Date(2040, 3, 17, 23, 0, 0, 0, time.UTC)); !strings.Contains(got, "17") || strings.Contains(got, ":") {
		t.Errorf("midnight is %q", got)
	}
	if got := m.lastDay(m.In("en"), time.Date(2040, 3, 18, 0, 0, 0, 0, time.UTC)); !strings.Contains(got, "18") || !strings.Contains(got, "01:00") {
		t.Errorf("an hour later is %q", got)
	}
}

func TestALightButtonGetsDarkWords(t *testing.T) {
	m, smtp := newMailer(t, "Shop")
	m.Color = "#ffee00"
	must(t, m.Send(t.Context(), Letter{ID: "one", To: "ann@example.com", Button: Link{"Use it", "https://shop.example/"}}))
	if got := smtp.Await("ann@example.com").HTML; !strings.Contains(got, "color:#000000") {
		t.Errorf("the HTML is %s", got)
	}
}

func TestALetterToNoAddressIsRefusedUnsent(t *testing.T) {
	m, smtp := newMailer(t, "Shop")
	if err := m.Send(t.Context(), Letter{ID: "one", To: "ann@example.com,bob@example.com"}); faultOf(err) != refusal || smtp.Tries() > 0 {
		t.Errorf("got %v after %d tries", err, smtp.Tries())
	}
}
