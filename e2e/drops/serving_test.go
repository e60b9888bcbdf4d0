package drops

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"doorbuster/e2e/rig"
	"doorbuster/internal/ledger"
	"doorbuster/internal/ledger/entry"
	"doorbuster/internal/notify"
	"doorbuster/internal/stock"
	"doorbuster/internal/testbed"
)

// pollInVain has users claim directly until stop is called. None may get a unit.
func (d drop) pollInVain(users []string) (stop func()) {
	var pollers sync.WaitGroup
	var done atomic.Bool
	for _, poller := range users {
		pollers.Go(func() {
			for ; !done.Load(); time.Sleep(20 * time.Millisecond) {
				if a := d.For(poller).Claim("drop"); a.Status != http.StatusConflict && a.Status != http.StatusTooManyRequests {
					d.t.Errorf("a poller got %v", a)
					return
				}
			}
		})
	}
	return func() {
		done.Store(true)
		pollers.Wait()
	}
}

func TestExpiredHoldsPassDownTheLineAndPastEveryPoller(t *testing.T) {
	t.Parallel()
	for allocation, fields := range map[string]string{"line": ", " + later, "waitlist": ""} {
		t.Run(allocation, func(t *testing.T) {
			t.Parallel()
			d := newDrop(t, `"hold_seconds": 1, "shards": 4, "allocation": "`+allocation+`"`+fields, 0)
			order := users("u", 4)
			d.enter(order...)
			defer d.pollInVain(users("poller", 6))()
			d.Admin().Post(admin+"/batches?online=true", "ONLY\n").Want(http.StatusCreated)
			if allocation == "line" {
				d.reach("starts_at")
				order = d.inLine()
			}
			d.For(order[2]).Delete(mine).Want(http.StatusOK)
			d.enter(order[2], "last")
			want := []string{order[0], order[1], order[3], order[2]}
			won := d.await(order[2], entry.Won)
			d.Service().Post(fmt.Sprintf("/v1/claims/%d/pay", won.Claim.ID), "{}").Want(http.StatusOK)
			if got := d.winners(); !slices.Equal(got, want) || won.Position != 5 {
				t.Errorf("the unit went to %v, want %v; the last of them was at %d", got, want, won.Position)
			}
			if a := d.For(order[2]).Claim("drop").Want(http.StatusOK); rig.As[ledger.Claim](a).Code != "ONLY" {
				t.Error(a)
			}
			d.For(order[0]).Post(entries, "").Want(http.StatusOK) // who has had a turn gets no second
			d.wantCleanAudit()
		})
	}
}

func TestWaitingListEndsWithItsLastWithdrawal(t *testing.T) {
	t.Parallel()
	api := rig.New(t).Serve()
	api.Sale("drop", `"allocation": "waitlist"`, 0)
	api.For("ann").Post(entries, "").Want(http.StatusCreated)
	api.For("ann").Delete(mine).Want(http.StatusOK)
	api.Admin().Post(admin+"/batches?online=true", "CODE-1\n").Want(http.StatusCreated)
	api.For("bob").Claim("drop").Want(http.StatusCreated)
}

func TestWaitingListOpensWhenSoldOutAndClosesWhenServed(t *testing.T) {
	t.Parallel()
	d := newDrop(t, `"allocation": "waitlist"`, 1)
	d.For("bob").Post(entries, "").Refused(http.StatusConflict, "wrong_state")
	d.For("ann").Claim("drop").Want(http.StatusCreated)
	if e := d.enter("ann", "bob"); e.Status != entry.Waiting || e.Position != 2 {
		t.Errorf("got %+v", e)
	}
	d.Anybody().Get(draw).Refused(http.StatusNotFound, "not_found")

	// A rebuilt Redis still keeps the stock for those who wait.
	d.edit(`{"paused": true}`)
	d.site.Redis.FlushAll(t.Context())
	d.Admin().Post(admin+"/batches?online=true", "B\nC\n").Want(http.StatusCreated)
	if offer, err := stock.NewShards(d.site.Redis.Client).Offer(t.Context(), "drop"); err != nil || !offer.EntrantsWait {
		t.Errorf("the terms are %+v: %v", offer, err)
	}
	d.await("bob", entry.Waiting)
	d.edit(`{"paused": false}`)
	if ann, bob := d.await("ann", entry.Skipped), d.await("bob", entry.Won); ann.Reason != "limit_reached" || bob.Claim.Code != "B" {
		t.Errorf("got %+v and %+v", ann, bob)
	}
	testbed.Eventually(t, "what is left is first come again", func() bool { return d.For("eve").Claim("drop").Status == http.StatusCreated })
}

func TestRulesApplyOnEnteringAndPointsAtTheWin(t *testing.T) {
	t.Parallel()
	d := newDrop(t, `"allocation": "line", "points_cost": 5, "per_ip_limit": 2, "per_user_limit": 3, "entries_open_at": "2998-01-01T00:00:00Z", `+later, 5)
	d.For("ann").Post(entries, "").Refused(http.StatusConflict, "not_started")
	d.For("ann").Claim("drop").Refused(http.StatusConflict, "entry_required")
	d.Admin().Do(http.MethodPut, "/v1/admin/audiences/banned", "user_id\neve\n").Want(http.StatusCreated)
	d.edit(`{"entries_open_at": null, "claim_via": "service", "audience": {"none_of": ["banned"]}}`)
	d.Shopper("ann").Post(entries, "").Refused(http.StatusForbidden, "forbidden")
	d.For("eve").Post(entries, "").Refused(http.StatusForbidden, "not_eligible")
	fromHome := func(user string) rig.Answer { return d.For(user).With("X-User-IP", "192.0.2.1").Post(entries, "") }
	if got := rig.Outcomes(rig.Crowd(8, 8, func(i int) rig.Answer { return fromHome(fmt.Sprint("poor", i)) })); got["Created"] != 2 || got["cap_reached"] != 6 {
		t.Errorf("one address got %v", got)
	}
	poor := d.all()
	d.For(poor[0].User).Delete(mine).Want(http.StatusOK)
	fromHome("ann").Want(http.StatusCreated)
	d.Service().Post("/v1/users/ann/points", `{"amount": 12, "ref": "r"}`).Want(http.StatusOK)

	d.reach("starts_at")
	won, skipped := d.await("ann", entry.Won), d.await(poor[1].User, entry.Skipped)
	if again := rig.As[ledger.Claim](d.For("ann").Claim("drop").Want(http.StatusOK)); again.ID != won.Claim.ID || skipped.Reason != "insufficient_points" {
		t.Errorf("got %+v and %+v", again, skipped)
	}
	if balance := d.count(`SELECT balance FROM point_balances`); balance != 7 {
		t.Errorf("%d points are left", balance)
	}
	d.For("ann").Delete(mine).Refused(http.StatusConflict, "wrong_state")
	d.For("eve").Get(mine).Refused(http.StatusNotFound, "not_found")

	viewer := d.Bearer(rig.As[struct{ Key string }](d.Admin().Post("/v1/admin/keys", `{"name": "v", "role": "viewer"}`)).Key)
	if page, file := viewer.Get(admin+"/entries"), viewer.Get(admin+"/entries?format=csv"); strings.Contains(string(page.Body), "DROP-") || !strings.Contains(string(file.Body), ",ann,won,") {
		t.Error(page, file)
	}
}

func TestEntrantsAndTheShopHearEachOutcomeOnce(t *testing.T) {
	t.Parallel()
	d := newDrop(t, `"allocation": "line", `+later, 1)
	d.Admin().Post("/v1/admin/webhooks", `{"url": "http://127.0.0.1:9/", "events": ["entry.*"], "paused": true}`).Want(http.StatusCreated)
	d.enter(users("u", 3)...)
	d.reach("starts_at")
	order := d.inLine()
	awaitInbox := func(user, want string) {
		t.Helper()
		testbed.Eventually(t, user+" has heard "+want, func() bool {
			var kinds []string
			for _, n := range slices.Backward(rig.As[notify.InboxPage](d.For(user).Get("/v1/me/inbox")).Items) {
				kinds = append(kinds, n.Kind)
			}
			return strings.Join(kinds, " ") == want
		})
	}
	awaitInbox(order[2], "entry.waiting")
	d.Admin().Post(admin+"/batches?online=true", "MORE\n").Want(http.StatusCreated)
	awaitInbox(order[1], "entry.waiting entry.won")
	d.Admin().Delete(admin).Want(http.StatusOK)
	awaitInbox(order[2], "entry.waiting entry.lost")
	awaitInbox(order[0], "entry.won")
	testbed.Eventually(t, "the shop has heard", func() bool {
		const events = `SELECT count(*) FROM webhook_deliveries, regexp_matches(convert_from(body, 'UTF8'), '"type":"%s"', 'g')`
		return d.count(fmt.Sprintf(events, "entry.won")) == 2 && d.count(fmt.Sprintf(events, `entry.\w+`)) == 3
	})
}

// It reads the ledger's times, which no slowness of the machine can bring closer together.
func TestMaxRateSpacesTheWins(t *testing.T) {
	t.Parallel()
	d := newDrop(t, `"allocation": "line", "max_rate": 5, `+later, 9)
	d.enter(users("u", 6)...)
	d.reach("starts_at")
	d.awaitServing(6)
	const turns = `SELECT count(DISTINCT date_bin('100 ms', claimed_at, 'epoch')) FROM claims`
	if n := d.count(turns); n < 5 {
		t.Errorf("six won in %d turns", n)
	}
}

func TestAllocationThatCannotWorkIsRefusedByName(t *testing.T) {
	t.Parallel()
	d := newDrop(t, "", 0)
	d.For("ann").Post(entries, "").Refused(http.StatusConflict, "wrong_state")
	d.For("ann").Post("/v1/coupons/none/entries", "").Refused(http.StatusNotFound, "not_found")
	for body, says := range map[string]string{
		`"allocation": "lottery"`: "allocation must be",
		`"allocation": "raffle"`:  "needs starts_at",
		`"allocation": "line", "entries_close_at": "2998-01-01T00:00:00Z", ` + later: "entries_close_at needs",
		`"public_value_source": "a lottery"`:                                         "public_value_source needs",
		`"entries_open_at": "2998-01-01T00:00:00Z"`:                                  "entries_open_at needs",
	} {
		if a := d.Admin().Patch(admin, "{"+body+"}").Refused(http.StatusUnprocessableEntity, "invalid"); !strings.Contains(string(a.Body), says) {
			t.Error(a)
		}
	}
	d.edit(`{"allocation": "line", ` + later + `}`)
	d.enter("ann")
}
