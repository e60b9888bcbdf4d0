//go:build chaos

package chaos

import (
	"fmt"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"doorbuster/e2e/rig"
)

// The crowd's answers are judged against the ledger alone, since each campaign has rules of its own.
func TestCampaignsKeepTheirLimitsThroughEveryFault(t *testing.T) {
	t.Parallel()
	bothWays(t, campaignsKeepTheirLimits)
}

func campaignsKeepTheirLimits(t *testing.T, h *host) {
	const units, crowd = 150, 400
	s, server := h.bare()
	site := s.site
	steady, worker := s.startAPI(), site.StartWorker()
	now := time.Now().UTC()
	steady.Sale("shared", `"kind": "shared", "code": "FRIDAY", "shards": 3, "per_user_limit": 2`, units)
	steady.Sale("rounds", fmt.Sprintf(`"shards": 3, "per_user_limit": 5, "valid_for_seconds": 600, "starts_at": %q, "rounds": {"at": [%q], "units": %d, "per_user_limit": 1}`,
		now.Add(-time.Hour).Format(time.RFC3339), now.Add(-time.Minute).Format(time.TimeOnly), units), 2*units)
	steady.Sale("left", `"group": "g", "shards": 2`, units)
	steady.Sale("cards", `"group": "g"`, 0)
	file := "code,pin,expires\n"
	for i := range units {
		file += fmt.Sprintf("%s%d,pin of %[1]s%[2]d,2999-01-01\n", codePrefix, i)
	}
	steady.Admin().Post("/v1/admin/coupons/cards/batches?online=true&keep=pin&expires_column=expires&accept=pin_lengths", file).Want(http.StatusCreated)

	var told sync.Map // claim id to what its user was shown
	var visits, allowed atomic.Int64
	var shoppers sync.WaitGroup
	shoppers.Go(func() {
		rig.Crowd(crowd, 8, func(i int) rig.Answer {
			for int64(i) >= allowed.Load() && t.Context().Err() == nil {
				time.Sleep(retryRest)
			}
			s.visitCampaigns(fmt.Sprint("u", i), &told)
			visits.Add(1)
			return rig.Answer{}
		})
	})
	t.Cleanup(shoppers.Wait)
	for _, fault := range []func(){
		func() { s.awaitCrash(s.startAPI(crashAt("checkout.claimed", 1)), "checkout.claimed") },
		func() { must(t, server.FlushAll(t.Context()).Err()) },
		func() {
			worker.Kill()
			s.awaitCrash(site.Launch("worker", crashAt("drain.committed", 1)), "drain.committed")
			must(t, server.FlushAll(t.Context()).Err())
			site.StartWorker()
		},
	} {
		goal := allowed.Add(units / 3)
		s.await("the crowd is under way", func() bool { return visits.Load() > goal-units/3 })
		fault()
		s.await("the crowd goes on", func() bool { return visits.Load() >= goal })
	}
	allowed.Store(crowd)
	shoppers.Wait()

	for _, id := range []string{"shared", "rounds", "left", "cards"} {
		s.audit(&coupon{terms: terms{id: id}})
		held := s.count(`SELECT count(*) FROM claims WHERE coupon_id = $1 AND holds`, id)
		users := s.count(`SELECT count(DISTINCT user_id) FROM claims WHERE coupon_id = $1 AND holds`, id)
		if held != units || users != units {
			t.Errorf("%s has %d claims of %d users", id, held, users)
		}
	}
	if n := s.count(`SELECT count(*) - count(DISTINCT user_id) FROM claims WHERE coupon_id IN ('left', 'cards') AND holds`); n > 0 {
		t.Errorf("%d users hold both of the group", n)
	}
	s.leftNothingBehind()
	told.Range(func(id, shown any) bool {
		if s.count(`SELECT count(*) FROM claims c LEFT JOIN codes k USING (coupon_id, unit) WHERE id::text = $1 AND holds
			AND concat(coalesce(code, 'FRIDAY'), details ->> 'pin', redeemed_for, c.valid_until IS NOT NULL) = $2`, id, shown) != 1 {
			t.Errorf("the ledger has no claim %s with %s", id, shown)
		}
		return true
	})
}

// visitCampaigns tries every campaign at once, each twice, until all have answered.
func (s *sale) visitCampaigns(user string, told *sync.Map) {
	var tabs sync.WaitGroup
	for id := range strings.FieldsSeq("shared shared rounds rounds left cards") {
		tabs.Go(func() {
			a := rig.Answer{}
			for ; (worthRetrying(a) || a.Status == http.StatusAccepted) && s.t.Context().Err() == nil; time.Sleep(retryRest) {
				if id == "shared" {
					a = s.door().Service().Post("/v1/codes/redeem", fmt.Sprintf(`{"code": "friday", "user_id": %q, "order_ref": "order of %[1]s"}`, user))
				} else {
					a = s.door().For(user).Claim(id)
				}
			}
			if a.Status/100 != 2 {
				return
			}
			c := rig.As[struct {
				ID, Code string
				Details  struct{ PIN string }
				For      string `json:"redeemed_for"`
			}](a)
			told.Store(c.ID, c.Code+c.Details.PIN+c.For+map[bool]string{true: "t", false: "f"}[id == "rounds"])
		})
	}
	tabs.Wait()
}
