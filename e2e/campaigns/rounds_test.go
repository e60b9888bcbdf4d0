package campaigns

import (
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"doorbuster/e2e/rig"
	"doorbuster/internal/coupon"
	"doorbuster/internal/ledger"
	"doorbuster/internal/stock"
)

// rounds returns the field for rounds at the given times, with one unit for each user.
func rounds(units int, times ...time.Time) string {
	at := make([]string, len(times))
	for i, t := range times {
		at[i] = t.UTC().Format(time.TimeOnly)
	}
	return fmt.Sprintf(`"rounds": {"at": ["%s"], "units": %d, "per_user_limit": 1}`, strings.Join(at, `", "`), units)
}

// hourAgo is the field for a sale that has had a round since, and that round.
func hourAgo() (field string, round time.Time) {
	return fmt.Sprintf(`"starts_at": %q`, time.Now().Add(-time.Hour).Format(time.RFC3339)), time.Now().Add(-time.Minute)
}

func TestRoundsOpenWithoutAWorker(t *testing.T) {
	s := newShop(t)
	s.Sale("soon", rounds(1, time.Now().Add(time.Hour)), 1)
	s.For("ann").Claim("soon").Refused(http.StatusConflict, "not_started")
	if status := s.status("soon"); status.State != coupon.Upcoming || status.Remaining != 0 || status.NextRoundAt == nil {
		t.Errorf("before the first round it is %+v", status)
	}
	s.Admin().Patch(coupons+"soon", `{"rounds": {"at": ["10:00"], "units": 1, "per_user_limit": 2}}`).Refused(http.StatusUnprocessableEntity, "invalid")

	started, earlier := hourAgo()
	s.Sale("daily", `"shards": 4, "per_user_limit": 2, `+started+", "+rounds(5, earlier), 50)
	ann := s.win("ann", "daily")
	if again := rig.As[ledger.Claim](s.For("ann").Claim("daily").Want(http.StatusOK)); again.ID != ann.ID {
		t.Errorf("a repeat gave %+v", again)
	}
	s.win("bob", "daily")

	// The three that are left stay, and the edit adds nothing before its first round.
	next := time.Now().Add(3 * time.Second).Truncate(time.Second)
	s.Admin().Patch(coupons+"daily", "{"+rounds(10, earlier.Add(time.Second), next)+"}").Want(http.StatusOK)
	if status := s.status("daily"); status.Now.Before(next) && (status.Remaining != 3 || !status.NextRoundAt.Equal(next)) {
		t.Errorf("after the edit it is %+v", status)
	}
	time.Sleep(time.Until(next))
	if second := s.win("ann", "daily"); second.ID == ann.ID {
		t.Errorf("the second round gave %+v", second)
	}
	s.wantOutcomes(rig.Crowd(40, 8, func(i int) rig.Answer { return s.For(fmt.Sprint("u", i)).Claim("daily") }), map[string]int{"Created": 12, "sold_out": 28})
	s.Admin().Post(coupons+"daily/rebuild", "").Want(http.StatusOK)
	s.For("late").Claim("daily").Refused(http.StatusConflict, "sold_out")
	if status := s.status("daily"); status.State != coupon.SoldOut || status.Remaining != 0 || s.View("daily").Stock.Available != 35 {
		t.Errorf("between rounds it is %+v", status)
	}
	s.wantAudit("daily")
}

func TestARepeatOutlastsTheArchivingOfRoundsAndLines(t *testing.T) {
	s := newShop(t)
	started, round := hourAgo()
	for id, fields := range map[string]string{"daily": rounds(1, round), "drop": `"allocation": "line"`} {
		s.Sale(id, `"per_user_limit": 2, `+started+", "+fields, 1)
		granted := rig.As[ledger.Claim](s.Admin().Post(coupons+id+"/grants", `{"user_id": "ann", "reason": "a prize"}`).Want(http.StatusCreated))
		s.Admin().Delete(coupons + id).Want(http.StatusOK)
		if again := rig.As[ledger.Claim](s.For("ann").Claim(id).Want(http.StatusOK)); again.ID != granted.ID {
			t.Errorf("a repeat on %s gave %+v", id, again)
		}
	}
}

func TestARepeatInARoundFindsTheReplacement(t *testing.T) {
	s := newShop(t)
	started, round := hourAgo()
	s.Sale("daily", `"per_user_limit": 2, `+started+", "+rounds(2, round), 2)
	replace := fmt.Sprint("/v1/admin/claims/", s.win("ann", "daily").ID, "/replace")
	next := rig.As[ledger.Claim](s.Admin().Post(replace, `{"reason": "a bad code"}`).Want(http.StatusCreated))
	if again := rig.As[ledger.Claim](s.For("ann").Claim("daily").Want(http.StatusOK)); again.ID != next.ID {
		t.Errorf("a repeat gave %+v", again)
	}
}

func TestLedgerEnforcesRoundsWhateverRedisDoes(t *testing.T) {
	s := newShop(t)
	s.site.Work()
	started, earlier := hourAgo()
	s.Sale("daily", `"per_user_limit": 5, `+started+", "+rounds(2, earlier), 9)
	shard, redis := stock.Shard{Coupon: "daily"}, s.site.Redis.Client

	first := s.win("ann", "daily")
	holder := []byte(redis.HGet(t.Context(), shard.Holders(), "ann").Val())
	clear(holder[:6]) // its time
	redis.HSet(t.Context(), shard.Holders(), "ann", holder)
	if again := s.For("ann").Claim("daily").Want(http.StatusOK); rig.As[ledger.Claim](again).ID != first.ID {
		t.Errorf("want the claim that stands; %v", again)
	}
	s.wantAudit("daily")

	s.win("bob", "daily")
	s.site.Redis.SetRange(t.Context(), shard.Head(), 47, string(make([]byte, 6))) // its count of claimed units
	s.For("eve").Claim("daily").Refused(http.StatusConflict, "sold_out")
	s.wantAudit("daily")

	s.Admin().Delete(coupons + "daily").Want(http.StatusOK)
	s.exec(`UPDATE coupons SET revision = 1, updated_at = starts_at;
		UPDATE claims SET status = 'confirmed', holds = true, unit = 8, slot = 1 WHERE status = 'rejected' AND user_id = 'ann'`)
	s.wantAudit("daily", "the rounds so far allow 2", "2 claims of one round")
}

func TestUserGetsOneOfAGroupHoweverClaimsRace(t *testing.T) {
	s := newShop(t)
	s.site.Work()
	const users = 40
	group := []string{"red", "green", "blue"}
	for _, id := range group {
		s.Sale(id, `"group": "colours"`, users)
	}
	answers := rig.Crowd(users*len(group), 30, func(i int) rig.Answer { return s.For(fmt.Sprint("u", i/3)).Claim(group[i%3]) })
	s.wantOutcomes(answers, map[string]int{"Created": users, "limit_reached": 2 * users})
	var available int64
	for _, id := range group {
		s.wantAudit(id)
		available += s.View(id).Stock.Available
	}
	if available != 2*users {
		t.Errorf("%d units are left", available)
	}

	red := s.win("ann", "red")
	s.For("ann").Claim("blue").Refused(http.StatusConflict, "limit_reached")
	s.Service().Post(fmt.Sprintf("/v1/claims/%d/cancel", red.ID), "{}").Want(http.StatusOK)
	s.win("ann", "blue")
	s.exec(`UPDATE claims SET status = 'confirmed' WHERE status = 'cancelled'`)
	s.wantAudit("blue", "also holds coupon red")
}
