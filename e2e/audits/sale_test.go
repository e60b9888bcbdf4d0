package audits

import (
	"fmt"
	"net/http"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"doorbuster/e2e/rig"
	"doorbuster/internal/admin/audit"
	"doorbuster/internal/coupon"
	"doorbuster/internal/kit/loop"
	"doorbuster/internal/ledger"
	"doorbuster/internal/stock"
)

// TestASaleCausesNoFinding audits while units are claimed, cancelled, expired,
// moved between shards, taken off sale and put back, and rebuilt.
func TestASaleCausesNoFinding(t *testing.T) {
	t.Parallel()
	const shards, minClaims = 4, 100
	for name, fields := range map[string]string{"codes": `"per_user_limit": 3`, "counted": `"kind": "counted"`} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			site := rig.New(t)
			api := site.Serve()
			site.Work()
			s := newSale(t, site, api, name, fmt.Sprintf(`"shards": %d, "hold_seconds": 1, %s`, shards, fields), 24)
			more := map[string]string{"codes": `{"generate": {"count": 12}}`, "counted": `{"quantity": 12}`}[name]
			batch := rig.As[coupon.Report](api.Admin().Post(s.path("/batches"), more).Want(http.StatusCreated))

			var over atomic.Bool
			var running sync.WaitGroup
			defer running.Wait()
			defer over.Store(true)
			var turns, claims atomic.Int64
			// Each rests for longer than it works, or a busy machine would starve the audits.
			repeat := func(rest time.Duration, step func(turn int64)) {
				running.Go(func() {
					for took := time.Duration(0); !over.Load() && loop.Sleep(t.Context(), rest+2*took); {
						began := time.Now()
						step(turns.Add(1))
						took = time.Since(began)
					}
				})
			}
			for range 4 {
				repeat(time.Millisecond, func(turn int64) {
					user := fmt.Sprint("u", turn%200)
					if stock.ShardOf(s.id, user, shards).Index > 1 {
						return // so that stock has to move
					}
					if won := api.For(user).Claim(s.id); won.Status == http.StatusCreated && claims.Add(1)%8 != 0 {
						api.Service().Post(fmt.Sprintf("/v1/claims/%d/cancel", rig.As[ledger.Claim](won).ID), "{}")
					}
				})
			}
			online := false
			repeat(20*time.Millisecond, func(int64) {
				online = !online
				api.Admin().Patch(s.path(fmt.Sprint("/batches/", batch.ID)), fmt.Sprintf(`{"online": %t}`, online))
			})

			auditOften(t, api, s.path(""), &running, func() bool { return claims.Load() >= minClaims })
		})
	}
}

// auditOften audits the coupon at path, with rebuilds in between, until there has been enough of a sale.
func auditOften(t *testing.T, api *rig.API, path string, running *sync.WaitGroup, enough func() bool) {
	const audits, rebuildEvery = 25, 10
	for done, rebuilt := 0, false; done < audits || !enough() || !rebuilt; {
		answer := api.Admin().Get(path + "/audit")
		if answer.Status == http.StatusServiceUnavailable {
			loop.Sleep(t.Context(), 5*time.Millisecond)
			continue
		}
		report := rig.As[audit.Report](answer.Want(http.StatusOK))
		if !report.OK {
			t.Fatalf("audit %d: %v", done, answer)
		}
		// Paced by the audits, so that a slow machine cannot starve them.
		done, rebuilt = done+1, report.Generation > 1
		if done%rebuildEvery == 0 {
			running.Go(func() { api.Admin().Post(path+"/rebuild", "") })
		}
	}
}

func TestASaleHidesNoFault(t *testing.T) {
	t.Parallel()
	site := rig.New(t)
	api := site.Serve()
	site.Work()
	s := newSale(t, site, api, "busy", "", 9000)
	s.unshelve(8960, 40)
	s.add(s.shard, availableAt, 40)
	want := []string{"wrong_counter"}
	for unit := 8960; unit < 9000; unit++ {
		want = append(want, fmt.Sprint("missing ", unit))
	}
	var over atomic.Bool
	var crowd sync.WaitGroup
	crowd.Go(func() {
		for user := 0; user < 4000 && !over.Load(); user++ {
			api.For(fmt.Sprint("u", user)).Claim(s.id)
		}
	})
	for range 3 {
		s.want(want...)
	}
	over.Store(true)
	crowd.Wait()
}
