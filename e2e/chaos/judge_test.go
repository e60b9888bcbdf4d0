//go:build chaos

package chaos

import (
	"fmt"
	"net/http"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"
)

const maxComplaints = 10 // shown for one coupon

// row is a claim as the ledger has it.
type row struct {
	ID, User, Code, Status, Reason string
	Unit                           int64
}

// stands goes by the status, not by the column that the ledger's constraints use.
func (r row) stands() bool { return r.Status == "confirmed" || r.Status == "held" }

// verdict is the judgement of one coupon. It shares no code with the product.
type verdict struct {
	*coupon
	answers           []answer
	lastLoss, closing time.Time
	apiLost           bool
	stock             stockView
	ledger            map[string]row
	units             int
	balances          map[string]int

	complaints []string
	lost       map[string]bool // acknowledged claims that the ledger lacks
}

func (s *sale) judge(c *coupon) *verdict {
	s.t.Helper()
	v := &verdict{
		coupon: c, answers: s.history.of(c), lastLoss: s.history.lastLoss, closing: s.history.closing, apiLost: s.history.apiLost, stock: s.stockOf(c),
		ledger: s.ledgerOf(c), units: s.units(c), balances: s.balances(), lost: make(map[string]bool),
	}
	v.nothingIsOversold()
	v.everythingIsSold()
	v.noClaimIsLost()
	v.noCodeIsShownTwice()
	v.repeatsReturnTheClaim()
	v.refusalsAreTrue()
	v.refusalsCostNothing()
	if n := len(v.complaints); n > 0 {
		s.t.Errorf("%s: %d broken promises:\n%s", c.id, n, strings.Join(v.complaints[:min(n, maxComplaints)], "\n"))
	}
	return v
}

func (v *verdict) complain(format string, args ...any) {
	v.complaints = append(v.complaints, fmt.Sprintf(format, args...))
}

func (v *verdict) nothingIsOversold() {
	owners, held := make(map[int64]row), make(map[string]int)
	for _, r := range v.ledger {
		// The constraints would have caught it, but only after an instant code was shown.
		if r.Reason == "unit_taken" || r.Reason == "limit_reached" && !v.apiLost {
			v.complain("Redis gave out what the ledger had given already: %+v", r)
		}
		if !r.stands() {
			continue
		}
		if other, taken := owners[r.Unit]; taken {
			v.complain("one unit is in two claims: %+v and %+v", r, other)
		}
		owners[r.Unit] = r
		held[r.User]++
		if held[r.User] > v.limit {
			v.complain("%s is over the limit", r.User)
		}
	}
}

func (v *verdict) everythingIsSold() {
	sold := 0
	for _, r := range v.ledger {
		if r.stands() {
			sold++
		}
	}
	aside := v.units - sold
	if aside > 0 && (!v.apiLost || v.confirmed) || v.stock != (stockView{Total: v.units, Claimed: sold, Offline: aside, SetAside: aside}) {
		v.complain("sold out with %d of %d units in the ledger; the admin sees %+v", sold, v.units, v.stock)
	}
	// A quantity that is sent again is a second batch, whereas codes are known again.
	if stocked := int(v.stocked.Load()); v.units < stocked || v.units > stocked && !v.counted {
		v.complain("%d units were uploaded, and %d are stored", stocked, v.units)
	}
}

func (v *verdict) noClaimIsLost() {
	for _, a := range v.answers {
		if a.claim.ID == "" {
			continue
		}
		r, recorded := v.ledger[a.claim.ID]
		atRisk := a.claim.Status == "pending" && a.sent.Before(v.lastLoss)
		acknowledged := a.claim.Code != "" || a.verb == claiming && a.status != http.StatusAccepted
		switch gone := !recorded || r.Reason == "lost" || r.Reason == "limit_reached"; {
		case gone && atRisk && !acknowledged:
		case gone && atRisk && v.apiLost:
			v.lost[a.claim.ID] = true
		case gone && a.claim.Status != "rejected":
			v.complain("a claim was lost: %v", a)
		case r.User != a.user, a.claim.Code != "" && a.claim.Code != r.Code, !canBecome(a.claim.Status, r.Status):
			v.complain("the answer %v contradicts the ledger's %+v", a, r)
		}
	}
}

// canBecome allows for what this crowd does: it never cancels a confirmed claim.
func canBecome(told, final string) bool {
	return told == final || told == "pending" || told == "held" && final != "rejected"
}

func (v *verdict) noCodeIsShownTwice() {
	shown := make(map[string]answer)
	for _, a := range v.answers {
		if a.claim.Code == "" {
			continue
		}
		if v.confirmed && a.claim.Status != "confirmed" {
			v.complain("a code was shown early: %v", a)
		}
		if other, ok := shown[a.claim.Code]; ok && other.claim.ID != a.claim.ID {
			v.complain("a code was shown twice: %v and %v", other, a)
		}
		shown[a.claim.Code] = a
	}
}

func (v *verdict) repeatsReturnTheClaim() {
	first := make(map[request]answer) // the first answer with a claim that still stands
	for _, a := range v.answers {
		if a.verb != claiming || a.retried() {
			continue
		}
		earlier, ok := first[a.request]
		if ok && earlier.received.Before(a.sent) && a.claim.ID != earlier.claim.ID && !v.late(earlier) {
			v.complain("after %v, a repeat got %v", earlier, a)
		}
		if !ok && v.ledger[a.claim.ID].stands() {
			first[a.request] = a
		}
	}
}

// late reports whether a claim may have come back only after its API had been given up.
func (v *verdict) late(a answer) bool {
	return v.apiLost && a.claim.Status == "pending" && a.sent.Before(v.lastLoss)
}

func (a answer) retried() bool {
	return a.status == 0 || a.status == http.StatusServiceUnavailable || a.reason == "busy"
}

func (v *verdict) refusalsAreTrue() {
	for _, a := range v.answers {
		switch {
		case a.status/100 == 2, a.retried():
		case a.reason == "sold_out" && (a.sent.After(v.closing) || v.apiLost): // the clerk does not count what is set aside
		case a.reason == "limit_reached" && v.limit > 1:
		case a.reason == "insufficient_points" && v.cost > 0:
		case a.reason == "expired" && (a.verb == paying || a.verb == cancelling):
		case a.reason == "not_found" && a.verb == polling && !v.lastLoss.IsZero():
		default:
			v.complain("an answer that this crowd should never get: %v", a)
		}
	}
}

// refusalsCostNothing can ask that users know all they hold, since each of them
// kept asking until there was an answer.
func (v *verdict) refusalsCostNothing() {
	told, due := make(map[string]bool), make(map[string]int)
	for _, a := range v.answers {
		told[a.claim.ID] = true
		if a.verb == granting {
			due[a.user] = a.points
		}
	}
	for _, r := range v.ledger {
		if r.stands() && !told[r.ID] {
			v.complain("nobody was told of %+v", r)
		}
		if r.stands() {
			due[r.User] -= v.cost
		}
	}
	for user, points := range due {
		if v.balances[user] != points {
			v.complain("%s has %d points and should have %d", user, v.balances[user], points)
		}
	}
}

func (s *sale) ledgerOf(c *coupon) map[string]row {
	s.t.Helper()
	rows, _ := s.db.Query(s.t.Context(), `SELECT id::text, user_id, coalesce(code, ''), status, coalesce(reason, ''), unit
		FROM claims LEFT JOIN codes USING (coupon_id, unit) WHERE coupon_id = $1`, c.id)
	ledger := make(map[string]row)
	var r row
	_, err := pgx.ForEachRow(rows, []any{&r.ID, &r.User, &r.Code, &r.Status, &r.Reason, &r.Unit}, func() error {
		ledger[r.ID] = r
		return nil
	})
	must(s.t, err)
	return ledger
}

func (s *sale) balances() map[string]int {
	s.t.Helper()
	rows, _ := s.db.Query(s.t.Context(), `SELECT user_id, balance FROM point_balances`)
	balances := make(map[string]int)
	var user string
	var balance int
	_, err := pgx.ForEachRow(rows, []any{&user, &balance}, func() error {
		balances[user] = balance
		return nil
	})
	must(s.t, err)
	return balances
}
