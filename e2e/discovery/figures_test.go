package discovery_test

import (
	"fmt"
	"strconv"
	"strings"
	"testing"
	"time"

	"doorbuster/e2e/rig"
	"doorbuster/internal/app"
	"doorbuster/internal/discover"
	"doorbuster/internal/ledger"
	"doorbuster/internal/sale/catalog"
	"doorbuster/internal/testbed"
)

// midday names a time zone in which the day will not end during a test.
func midday(s *app.Settings) { s.TimeZone = fmt.Sprintf("Etc/GMT%+d", time.Now().UTC().Hour()-12) }

func TestTheFunnelFollowsAShopperFromViewToRedemption(t *testing.T) {
	t.Parallel()
	site := rig.New(t)
	api := site.Serve(midday)
	site.Work(midday)
	api.Sale("c", "", 2)

	tag := api.Anybody().Get("/v1/coupons/c").Want(200).Header.Get("ETag")
	api.Anybody().With("If-None-Match", tag).Get("/v1/coupons/c").Want(304) // no new view
	api.Anybody().Get("/v1/coupons/c?poll=true").Want(200)                  // nor this
	api.Bearer("not a token").Post("/v1/coupons/c/views", "").Want(204)     // the first visitor again
	api.Anybody().With("User-Agent", "another").Get("/v1/coupons/c").Want(200)
	api.Shopper("ann").Post("/v1/coupons/c/views", "").Want(204)
	api.For("ann").Post("/v1/coupons/c/views", "").Want(204)
	api.Anybody().Post("/v1/coupons/nothing/views", "").Refused(404, "not_found")

	code := rig.As[ledger.Claim](api.For("ann").Claim("c").Want(201)).Code
	api.For("bob").Claim("c").Want(201)
	api.For("cy").Claim("c").Refused(409, "sold_out")
	api.Anybody().Claim("c").Refused(401, "unauthenticated")
	api.Service().Post("/v1/codes/redeem", fmt.Sprintf(`{"code": %q, "order_ref": "o"}`, code)).Want(200)

	want := discover.Figures{Views: 5, Visitors: 3, Attempts: 3, Standing: 2, Claims: 2, Redemptions: 1}
	testbed.Eventually(t, "the funnel has every step", func() bool {
		funnel := rig.As[discover.Funnel](api.Admin().Get("/v1/admin/coupons/c/funnel").Want(200))
		return funnel.Total == want && len(funnel.Days) == 30 && funnel.Days[29].Figures == want
	})
	api.Admin().Get("/v1/admin/coupons/nothing/funnel").Refused(404, "not_found")
	api.Admin().Get("/v1/admin/coupons/c/funnel?days=0").Refused(422, "invalid")
	api.Service().Get("/v1/admin/coupons/c/funnel").Refused(403, "forbidden")
}

func TestTrendingCountsEachClaimOfAListedCouponOnce(t *testing.T) {
	t.Parallel()
	site := rig.New(t)
	api := site.Serve(midday)
	site.Work(midday)
	site.Work(midday)
	users := 0
	claim := func(id string, times int) (last ledger.Claim) {
		for range times {
			users++
			last = rig.As[ledger.Claim](api.For(strconv.Itoa(users)).Claim(id).Want(201))
		}
		return last
	}
	await := func(want string) {
		t.Helper()
		testbed.Eventually(t, "the charts are "+want, func() bool {
			trends := rig.As[discover.Trends](api.Anybody().Get("/v1/trending").Want(200))
			return summary(trends.Today) == want && summary(trends.Week) == want && summary(trends.Month) == want
		})
	}
	api.Sale("a", listed+`, "hold_seconds": 600`, 10)
	api.Sale("b", listed, 10)
	api.Sale("secret", "", 10)
	claim("secret", 5)
	claim("b", 3)
	held := claim("a", 2)
	await("b:3 a:2")
	if top := rig.As[discover.Trends](api.Anybody().Get("/v1/trending?limit=1")); summary(top.Today) != "b:3" {
		t.Errorf("%+v", top)
	}

	// As if the worker had died between Redis and its cursor.
	exec(t, site, `UPDATE feed_cursors SET position = 0 WHERE reader = 'trending'`)
	api.Service().Post(fmt.Sprintf("/v1/claims/%d/cancel", held.ID), "{}").Want(200)
	claim("b", 1)
	await("b:4 a:1")

	// As if PostgreSQL had been put back to a backup.
	if err := site.Redis.Client.Set(t.Context(), "doorbuster:discover:{trending}:position", 1_000_000, 0).Err(); err != nil {
		t.Fatal(err)
	}
	claim("b", 1)
	await("b:5 a:1")
}

func summary(chart []discover.Trend) string {
	var places []string
	for _, trend := range chart {
		places = append(places, fmt.Sprintf("%s:%d", trend.ID, trend.Claims))
	}
	return strings.Join(places, " ")
}

func TestASaleGoesOnWhenEverythingAroundItFails(t *testing.T) {
	t.Parallel()
	site := rig.New(t)
	exec(t, site, `DROP TABLE traffic, store_lists, wishes, wish_counts, check_ins`)
	if err := site.Redis.Client.Do(t.Context(), "ACL", "SETUSER", "default", "-pfadd", "-zincrby").Err(); err != nil {
		t.Fatal(err)
	}
	api := site.Serve()
	site.Work()
	api.Sale("c", listed, 2)
	api.For("u").Post("/v1/me/check-ins", "").Refused(503, "unavailable")
	api.For("u").Claim("c").Want(201)
	api.Anybody().Get("/v1/coupons").Want(200)
	testbed.Eventually(t, "the status shows the claim", func() bool {
		return rig.As[catalog.Status](api.Anybody().Get("/v1/coupons/c").Want(200)).Remaining == 1
	})
}
