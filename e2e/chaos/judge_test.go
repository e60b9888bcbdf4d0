//go:build chaos

package chaos

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"
)

const (
	maxComplaints = 10 // shown for one coupon
	// misleadsFor is how long refusals may be false after a quiet rollback: a second, and room for a busy machine.
	misleadsFor = 3 * time.Second
)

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
	timeline
	answers  []answer
	stock    stockView
	ledger   map[string]row
	units    int
	balances map[string]int

	complaints []string
	dropped    map[string]bool // pending claims that went with Redis's data
}

// mayMislead reports whether Redis may have answered a request of that time from older data.
func (t timeline) mayMislead(sent time.Time) bool {
	return sent.Before(t.lastRollback.Add(misleadsFor))
}

func (s *sale) judge(c *coupon) *verdict {
	s.t.Helper()
	v := &verdict{
		coupon: c, timeline: s.history.timeline, answers: s.history.of(c), stock: s.stockOf(c),
		ledger: s.ledgerOf(c), units: s.units(c), balances: s.balances(), dropped: make(map[string]bool),
	}
	v.nothingIsOversold()
	v.everythingIsSold()
	v.rejectionsHaveACause()
	v.whatWasToldIsInTheLedger()
	v.pendingClaimsGoOnlyWithRedis()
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

// rejectionsHaveACause keeps the ledger from covering up for a script that proposes wrongly.
func (v *verdict) rejectionsHaveACause() {
	for _, r := range v.ledger {
		switch {
		case r.Status != "rejected":
		case r.Reason == "insufficient_points" && v.cost > 0:
		case r.Reason == "lost" && !v.lastLoss.IsZero():
		case !v.lastRollback.IsZero():
		default:
			v.complain("a sound Redis proposed what the ledger had to reject: %+v", r)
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
	if sold != v.units || v.stock != (stockView{Total: v.units, Claimed: sold}) {
		v.complain("sold out with %d of %d units in the ledger; the admin sees %+v", sold, v.units, v.stock)
	}
	// A quantity that is sent again is a second batch, whereas codes are known again.
	if stocked := int(v.stocked.Load()); v.units < stocked || v.units > stocked && !v.counted {
		v.complain("%d units were uploaded, and %d are stored", stocked, v.units)
	}
}

// whatWasToldIsInTheLedger knows no excuse, whatever the fault.
func (v *verdict) whatWasToldIsInTheLedger() {
	for _, a := range v.answers {
		r, recorded := v.ledger[a.claim.ID]
		acknowledges := a.status/100 == 2 && a.status != http.StatusAccepted && (a.verb == claiming || a.verb == paying || a.verb == cancelling)
		switch {
		case !acknowledges && a.claim.Code == "" && (a.claim.ID == "" || a.pending()):
		case !recorded:
			v.complain("a claim was lost: %v", a)
		case r.User != a.user, a.claim.Code != "" && a.claim.Code != r.Code, !canBecome(a.claim.Status, r.Status),
			acknowledges && r.Status == "rejected":
			v.complain("the answer %v contradicts the ledger's %+v", a, r)
		}
	}
}

// canBecome allows for what this crowd does: it never cancels a confirmed claim.
func canBecome(told, final string) bool {
	return told == final || told == "held" && final != "rejected"
}

func (v *verdict) pendingClaimsGoOnlyWithRedis() {
	for _, a := range v.answers {
		switch r, recorded := v.ledger[a.claim.ID]; {
		case !a.pending():
		case recorded && r.User != a.user:
			v.complain("the answer %v names another user's %+v", a, r)
		case recorded && r.Reason != "lost":
		case a.sent.Before(v.lastLoss), recorded && v.mayMislead(a.sent):
			v.dropped[a.claim.ID] = true
		default:
			v.complain("a pending claim was lost, though Redis lost nothing after it: %v", a)
		}
	}
}

func (v *verdict) noCodeIsShownTwice() {
	shown := make(map[string]answer)
	for _, a := range v.answers {
		if a.claim.Code == "" {
			continue
		}
		if a.claim.Status != "confirmed" {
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
		if a.verb != claiming || a.retried() || v.misled(a) {
			continue
		}
		earlier, ok := first[a.request]
		if ok && earlier.received.Before(a.sent) && a.claim.ID != earlier.claim.ID {
			v.complain("after %v, a repeat got %v", earlier, a)
		}
		if !ok && v.ledger[a.claim.ID].stands() {
			first[a.request] = a
		}
	}
}

// misled reports whether an answer is one that the ledger had no say in, while Redis may have been wrong.
func (v *verdict) misled(a answer) bool {
	return v.mayMislead(a.sent) && (a.pending() || slices.Contains([]string{"sold_out", "limit_reached", "insufficient_points"}, a.reason))
}

func (v *verdict) refusalsAreTrue() {
	for _, a := range v.answers {
		switch {
		case a.status/100 == 2, a.retried(), v.misled(a):
		case a.reason == "sold_out" && a.sent.After(v.closing):
		case a.reason == "paused" && a.sent.Before(v.resumed):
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
// kept asking until there was an answer. One who was misled may have stopped early.
func (v *verdict) refusalsCostNothing() {
	told, misled, due := make(map[string]bool), make(map[string]bool), make(map[string]int)
	for _, a := range v.answers {
		told[a.claim.ID] = true
		misled[a.user] = misled[a.user] || v.misled(a) && !a.pending()
		if a.verb == granting {
			due[a.user] = a.points
		}
	}
	for _, r := range v.ledger {
		if r.stands() && !told[r.ID] && !misled[r.User] {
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
