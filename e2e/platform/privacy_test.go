package platform

import (
	"encoding/hex"
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"

	"doorbuster/e2e/rig"
	"doorbuster/internal/app"
	"doorbuster/internal/ledger"
	"doorbuster/internal/privacy"
	"doorbuster/internal/testbed"
)

// leaveTraces has a user do all that a user can. It needs a worker.
func leaveTraces(t *testing.T, site *rig.Site, api *rig.API, user, hookAddr string) {
	t.Helper()
	me, admin, name := api.For(user), api.Admin(), url.PathEscape(user)
	if hook := admin.Post("/v1/admin/webhooks", `{"url": "http://`+hookAddr+`", "paused": true}`); hook.Status != http.StatusCreated {
		hook.Refused(http.StatusUnprocessableEntity, "invalid") // a site that allows no local one
	}
	members, _ := json.Marshal([]string{user, "bob"})
	admin.Do(http.MethodPut, "/v1/admin/audiences/gold", string(members)).Want(http.StatusCreated)
	api.Service().Post("/v1/users/"+name+"/points", fmt.Sprintf(`{"amount": 50, "ref": %q}`, "welcome "+user)).Want(http.StatusOK)
	api.Sale("live", `"shards": 2, "per_ip_limit": 5`, 6)
	api.Sale("priced", `"points_cost": 10, "hold_seconds": 600, "group": "g", "audience": {"any_of": ["gold"]}`, 3)
	api.Sale("rival", `"group": "g"`, 3)
	api.Sale("soon", `"starts_at": "2999-01-01T00:00:00Z", "allocation": "raffle"`, 1)
	api.Sale("drawn", `"starts_at": "2999-01-01T00:00:00Z", "allocation": "line"`, 1)

	me.With("X-User-IP", "192.0.2.7").Claim("live").Want(http.StatusCreated)
	me.Post("/v1/coupons/soon/entries", "").Want(http.StatusCreated)
	me.Post("/v1/coupons/drawn/entries", "").Want(http.StatusCreated)
	api.Reach(site.DB.Pool, "drawn", "starts_at")
	me.Do(http.MethodPut, "/v1/me/wishes/soon", "").Want(http.StatusCreated)
	me.Post("/v1/me/check-ins", "").Want(http.StatusCreated)
	me.Get("/v1/me/check-ins?month=2020-01").Want(http.StatusOK)
	admin.Post("/v1/admin/coupons/priced/grants", fmt.Sprintf(`{"user_id": %q, "reason": %q}`, user, "asked by "+user)).Want(http.StatusCreated)
	job := rig.As[struct{ ID string }](admin.Post("/v1/admin/coupons/live/grants", `{"audience": "gold", "reason": "thanks"}`).Want(http.StatusAccepted))
	testbed.Eventually(t, "a job has passed the user over", func() bool {
		return rig.As[struct{ Status string }](admin.Get("/v1/admin/jobs/"+job.ID)).Status != "running"
	})
	_, err := site.DB.Pool.Exec(t.Context(), `UPDATE claims SET expires_at = now() WHERE status = 'held'`)
	must(t, err)
	testbed.Eventually(t, "the user has heard of the draw and the expiry", func() bool {
		return len(rig.As[struct{ Items []struct{} }](me.Get("/v1/me/inbox")).Items) >= 2
	})
	testbed.Eventually(t, "the user has bought", func() bool { return me.Claim("priced").Status == http.StatusOK })
}

// placesOf searches a dump of both stores for a text, as it is and in hex, and returns the tables and keys that have it.
func placesOf(t *testing.T, site *rig.Site, text string) (places []string) {
	t.Helper()
	for _, table := range column(t, site, `SELECT tablename FROM pg_tables WHERE schemaname = 'public'`) {
		places = append(places, column(t, site, fmt.Sprintf(`SELECT '%s' FROM %[1]s t WHERE strpos(t::text, $1) + strpos(t::text, $2) > 0 LIMIT 1`, table),
			text, hex.EncodeToString([]byte(text)))...)
	}
	return append(places, site.KeysWith(text)...)
}

func column(t *testing.T, site *rig.Site, sql string, args ...any) []string {
	t.Helper()
	rows, _ := site.DB.Pool.Query(t.Context(), sql, args...)
	values, err := pgx.CollectRows(rows, pgx.RowTo[string])
	must(t, err)
	return values
}

// The id has characters that JSON, a URL and a pattern of Redis would each change.
const mark, oddUser = "lovelace", `<a*"d[a>/lovelace`

func TestAnErasedUserIsInNeitherStore(t *testing.T) {
	t.Parallel()
	site := rig.New(t)
	site.Env = append(site.Env, "DOORBUSTER_WEBHOOK_ALLOW_PRIVATE=true")
	api, path := site.StartAPI(), "/v1/admin/users/"+url.PathEscape(oddUser)
	stop := site.Work()
	leaveTraces(t, site, api.API, oddUser, testbed.FreeAddr(t))
	testbed.Eventually(t, "the events are recorded", func() bool { return slices.Contains(placesOf(t, site, mark), "webhook_deliveries") })
	stop()
	api.Sale("queued", "", 2)
	api.For(oddUser).Claim("queued").Want(http.StatusCreated)
	_, err := site.DB.Pool.Exec(t.Context(), `INSERT INTO point_imports VALUES ($1, 'opening', 5)`, oddUser)
	must(t, err)
	// An id this odd is no address, and so gets no mail by itself.
	_, err = site.DB.Pool.Exec(t.Context(), `INSERT INTO mails (key, user_id, coupon_id, claim_id, kind, urgency) VALUES ('k', $1, 'drawn', 0, 'lost', 0)`, oddUser)
	must(t, err)
	before := placesOf(t, site, mark)
	for _, table := range column(t, site, `SELECT table_name FROM information_schema.columns
		WHERE table_schema = 'public' AND column_name ~ '^user(s|_id)$' AND data_type <> 'bigint'`) {
		if !slices.Contains(before, table) {
			t.Errorf("the table %s can hold a user: let leaveTraces fill it, and export and erase it", table)
		}
	}
	e := rig.As[privacy.Export](api.Admin().Get(path + "/export").Want(http.StatusOK))
	if got := fmt.Sprint(len(e.Claims), len(e.Entries), len(e.Points), len(e.Notices) > 1, e.Audiences, len(e.Actions), len(e.Wishes), len(e.CheckIns), len(e.Jobs), e.Balance); got != "5 2 2 true [gold] 1 1 1 1 40" {
		t.Errorf("the export has %s", got)
	}
	report := string(api.Admin().Get("/v1/admin/coupons/priced/report").Body)

	crashing := site.StartAPI("DOORBUSTER_CRASH_AT=erase.renamed")
	api.For(oddUser).Post("/v1/coupons/drawn/entries", "").Want(http.StatusOK) // this API now has the coupon cached
	if answer := crashing.Admin().Delete(path); answer.Err == nil {
		t.Fatalf("it did not crash: %v", answer)
	}
	testbed.Eventually(t, "the erasure is repeated", func() bool { return api.Admin().Delete(path).Status == http.StatusOK })
	api.For(oddUser).Post("/v1/coupons/drawn/entries", "")
	if left := placesOf(t, site, mark); len(left) > 0 {
		t.Errorf("the id is still in %q", left)
	}
	if after := string(api.Admin().Get("/v1/admin/coupons/priced/report").Body); after != report {
		t.Errorf("the report was %s and is %s", report, after)
	}

	site.Work()
	for range 2 {
		for _, id := range []string{"live", "queued", "rival"} {
			testbed.Eventually(t, id+" refuses the user", func() bool {
				answer := api.For(oddUser).With("X-User-IP", "192.0.2.7").Claim(id)
				if answer.Status/100 == 2 {
					t.Fatalf("the limit was reset: %v", answer)
				}
				return answer.Reason() == "limit_reached"
			})
		}
		for _, id := range []string{"live", "queued", "priced", "soon", "drawn"} {
			testbed.Eventually(t, id+" is sound", func() bool {
				return rig.As[struct{ OK bool }](api.Admin().Get("/v1/admin/coupons/" + id + "/audit")).OK
			})
		}
		must(t, site.Redis.FlushAll(t.Context()).Err())
	}
	testbed.Eventually(t, "another user gets the other code", func() bool { return strings.Contains(api.For("bob").Claim("queued").String(), "QUEUED-1") })
}

func TestTheRetentionErasesTheUsersOfOldCoupons(t *testing.T) {
	t.Parallel()
	site := rig.New(t)
	api := site.Serve(rig.AllowLocalWebhooks)
	stop := site.Work()
	leaveTraces(t, site, api, oddUser, testbed.FreeAddr(t))
	order := rig.As[ledger.Claim](api.For(oddUser).Claim("priced"))
	api.Service().Post(fmt.Sprint("/v1/claims/", order.ID, "/pay"), "{}").Want(http.StatusOK)
	api.Sale("current", "", 1)
	api.For("grace").Claim("current").Want(http.StatusCreated)
	old := []string{"live", "priced", "rival", "soon", "drawn"}
	for _, id := range old {
		api.Admin().Delete("/v1/admin/coupons/" + id).Want(http.StatusOK)
	}
	stop()

	site.Work(func(s *app.Settings) { s.Retention = app.Days(time.Millisecond) })
	testbed.Eventually(t, "only what belongs to no coupon is left", func() bool {
		tables := slices.DeleteFunc(placesOf(t, site, mark), func(place string) bool { return strings.Contains(place, ":") })
		return fmt.Sprint(slices.Sorted(slices.Values(tables))) == "[audience_members check_ins feed point_balances point_entries]" &&
			len(column(t, site, `SELECT action FROM actions`)) == 0
	})
	if links := column(t, site, `SELECT ref FROM point_entries WHERE ref = $1`, fmt.Sprint(order.ID)); len(links) > 0 {
		t.Error("the user's points still lead to their claim")
	}
	for _, id := range old {
		api.WantSound(id)
	}
	const redemption = `{"code": "DRAWN-0", "order_ref": "A", "user_id": %q}`
	api.Service().Post("/v1/codes/redeem", fmt.Sprintf(redemption, "ada")).Refused(http.StatusNotFound, "not_found")
	api.Service().Post("/v1/codes/redeem", fmt.Sprintf(redemption, oddUser)).Want(http.StatusOK)
	api.For("grace").Claim("current").Want(http.StatusOK)
}
