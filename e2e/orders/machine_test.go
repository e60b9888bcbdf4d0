package orders

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"testing"

	"doorbuster/e2e/rig"
	"doorbuster/internal/ledger"
	"doorbuster/internal/testbed"
)

const (
	machineSteps = 150
	machineUnits = 5
	machineGrant = 60
)

var (
	machineUsers = []string{"a", "b", "c", "d", "e", "f"}
	machineSales = []*sale{
		{id: "held", fields: `"hold_seconds": 600, "points_cost": 20, "shards": 2`, held: true, cost: 20},
		{id: "counted", fields: `"hold_seconds": 600, "points_cost": 10, "kind": "counted"`, held: true, cost: 10, counted: true},
		{id: "bought", fields: `"points_cost": 30`, cost: 30},
		{id: "free", fields: `"shards": 1`},
	}
)

type sale struct {
	id, fields    string
	held, counted bool
	cost          int64
}

// modelClaim is a claim by the manual. It shares no logic with the product.
type modelClaim struct {
	*sale
	id          int64
	user        string
	status      ledger.Status
	code        string // once it was shown
	redeemedFor string
}

func (c *modelClaim) stands() bool {
	return c.status == ledger.Held || c.status == ledger.Confirmed || c.status == ledger.Redeemed
}

func (c *modelClaim) keepsUnit() bool { return c.stands() || c.code != "" }

// machine takes random steps on a shop, and predicts every answer.
type machine struct {
	*shop
	random   *rand.Rand
	claims   []*modelClaim
	granted  map[string]int64
	codes    map[string]bool // every one that was shown
	putBack  func()          // the keys of Redis from an earlier step
	wentBack bool            // since the last comparison
}

func TestRandomStepsConserveStockAndPoints(t *testing.T) {
	t.Parallel()
	for seed := range uint64(2) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			t.Parallel()
			m := &machine{shop: open(t), random: rand.New(rand.NewPCG(seed, 0)), granted: map[string]int64{}, codes: map[string]bool{}}
			m.Work()
			for _, s := range machineSales {
				m.Sale(s.id, s.fields+`, "per_user_limit": 2`, machineUnits)
			}
			for _, user := range machineUsers {
				m.grant(user)
			}
			m.run()
		})
	}
}

func (m *machine) run() {
	steps := []func(*modelClaim){m.pay, m.pay, m.cancel, m.expire, m.redeem, m.redeem, m.rollBack}
	for step := range machineSteps {
		switch n := m.random.IntN(100); {
		case n < 35 || len(m.claims) == 0:
			m.take(pick(m, machineSales), pick(m, machineUsers))
		case n < 38:
			m.grant(pick(m, machineUsers))
		case n < 42:
			m.Admin().Post("/v1/admin/coupons/"+pick(m, machineSales).id+"/rebuild", "").Want(200)
		case n < 43:
			m.wipe()
		case n < 50:
			m.goBack()
		default:
			// Mostly a recent claim, since old ones are mostly over.
			pick(m, steps)(pick(m, m.claims[m.random.IntN(len(m.claims)):]))
		}
		if step%30 == 29 {
			m.compare()
		}
	}
}

func pick[T any](m *machine, among []T) T { return among[m.random.IntN(len(among))] }

func (m *machine) grant(user string) {
	m.granted[user] += machineGrant
	m.adjust(user, machineGrant, fmt.Sprint(m.granted[user])).Want(200)
}

func (m *machine) wipe() {
	m.wipeRedis()
	for _, s := range machineSales {
		m.Admin().Post("/v1/admin/coupons/"+s.id+"/rebuild", "").Want(200)
	}
}

// goBack saves the keys of Redis, or puts back those that it saved. Nobody is told, and nothing waits for the repair.
func (m *machine) goBack() {
	if m.putBack == nil {
		m.putBack = m.SaveRedis()
		return
	}
	m.putBack()
	m.putBack, m.wentBack = nil, true
}

func (m *machine) balance(user string) int64 {
	balance := m.granted[user]
	for _, c := range m.claims {
		if c.user == user && c.stands() {
			balance -= c.cost
		}
	}
	return balance
}

// taken counts the units of a sale that some of the users keep.
func (m *machine) taken(s *sale, users ...string) (n int64) {
	for _, c := range m.claims {
		if c.sale == s && c.keepsUnit() && slices.Contains(users, c.user) {
			n++
		}
	}
	return n
}

func (m *machine) take(s *sale, user string) {
	refusals := map[string]bool{
		"limit_reached":       m.taken(s, user) == 2,
		"sold_out":            m.taken(s, machineUsers...) == machineUnits,
		"insufficient_points": m.balance(user) < s.cost,
	}
	var answer rig.Answer
	testbed.Eventually(m.t, "a false refusal from older keys is over", func() bool {
		answer = m.try(s.id, user)
		return !m.wentBack || answer.Status != 409 || refusals[answer.Reason()]
	})
	if refusals[answer.Reason()] {
		return
	}
	if answer.Status > 201 || slices.Contains(slices.Collect(maps.Values(refusals)), true) {
		m.t.Fatalf("the refusals that apply are %v; %v", refusals, answer)
	}
	c := &modelClaim{sale: s, id: rig.As[ledger.Claim](answer).ID, user: user, status: ledger.Held}
	m.claims = append(m.claims, c)
	if recorded := m.get(c.id); !s.held {
		m.confirm(c, recorded.Code)
	}
}

func (m *machine) confirm(c *modelClaim, code string) {
	if m.codes[code] || c.counted != (code == "") {
		m.t.Fatalf("%+v was shown the code %q; shown before: %v", c, code, m.codes)
	}
	c.status, c.code, m.codes[code] = ledger.Confirmed, code, code != ""
}

func (m *machine) pay(c *modelClaim) {
	switch answer := m.tell(c.id, "pay", ""); c.status {
	case ledger.Held:
		m.confirm(c, done(answer).Code)
	case ledger.Expired:
		answer.Refused(409, "expired")
	case ledger.Cancelled:
		answer.Refused(409, "wrong_state")
	default:
		answer.Want(200)
	}
}

func (m *machine) cancel(c *modelClaim) {
	switch answer := m.tell(c.id, "cancel", ""); c.status {
	case ledger.Expired:
		answer.Refused(409, "expired")
	case ledger.Redeemed:
		answer.Refused(409, "wrong_state")
	default:
		answer.Want(200)
		c.status = ledger.Cancelled
		m.awaitUnits(c.sale)
	}
}

func (m *machine) expire(c *modelClaim) {
	m.runOut(c.id)
	if c.status == ledger.Held {
		c.status = ledger.Expired
		m.awaitStatus(c.id, ledger.Expired)
		m.awaitUnits(c.sale)
	}
}

func (m *machine) redeem(c *modelClaim) {
	ref := pick(m, []string{"o-1", "o-2"})
	switch answer := m.checkout("redeem", c.code, ref); {
	case c.code == "":
		answer.Refused(404, "not_found")
	case c.status == ledger.Cancelled:
		answer.Refused(409, "wrong_state")
	case c.status == ledger.Redeemed && c.redeemedFor != ref:
		answer.Refused(409, "already_redeemed")
	default:
		answer.Want(200)
		c.status, c.redeemedFor = ledger.Redeemed, ref
	}
}

func (m *machine) rollBack(c *modelClaim) {
	ref := pick(m, []string{"o-1", "o-2"})
	switch answer := m.checkout("rollback", c.code, ref); {
	case c.code == "":
		answer.Refused(404, "not_found")
	case c.status != ledger.Redeemed:
		answer.Want(200)
	case c.redeemedFor != ref:
		answer.Refused(409, "already_redeemed")
	default:
		answer.Want(200)
		c.status, c.redeemedFor = ledger.Confirmed, ""
	}
}

func (m *machine) awaitUnits(s *sale) {
	taken := m.taken(s, machineUsers...)
	m.awaitStock(s.id, machineUnits-taken, taken)
}

func (m *machine) compare() {
	for _, s := range machineSales {
		m.awaitUnits(s)
		var audit rig.Answer
		testbed.Eventually(m.t, "older keys are replaced", func() bool {
			audit = m.Admin().Get("/v1/admin/coupons/" + s.id + "/audit")
			return !m.wentBack || audit.Status != 503
		})
		if !rig.As[struct{ OK bool }](audit.Want(200)).OK {
			m.t.Fatal(audit)
		}
	}
	m.wentBack = false
	for _, user := range machineUsers {
		m.wantBalance(user, m.balance(user))
	}
	for _, want := range m.claims {
		if got := m.get(want.id); got.Status != want.status || got.Code != want.code || got.RedeemedFor != want.redeemedFor {
			m.t.Fatalf("want %+v; got %+v", want, got)
		}
	}
}
