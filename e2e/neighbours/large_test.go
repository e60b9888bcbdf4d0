package neighbours

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"regexp"
	"strings"
	"syscall"
	"testing"
	"time"

	"doorbuster/e2e/rig"
	"doorbuster/internal/kit/page"
	"doorbuster/internal/ledger"
	"doorbuster/internal/sale/catalog"
	"doorbuster/internal/stock"
	"doorbuster/internal/testbed"
)

// rowsRead returns how many rows and index entries the sessions that have ended have read, by table.
func (s site) rowsRead() (read map[string]int) {
	s.t.Helper()
	s.DB.Pool.Reset()
	testbed.Eventually(s.t, "the other sessions have ended", func() bool {
		return s.count(`SELECT count(*) FROM pg_stat_activity WHERE datname = current_database()`) == 1
	})
	s.must(s.DB.Pool.QueryRow(s.t.Context(), `SELECT json_object_agg(relname,
		seq_tup_read + (SELECT coalesce(sum(idx_tup_read), 0) FROM pg_stat_user_indexes i WHERE i.relid = t.relid)) FROM pg_stat_user_tables t`).Scan(&read))
	return read
}

// rush is what a rush leaves in each table that it fills. $1 is the coupon, and n counts the rows.
var rush = map[string]string{
	"claims": `(id, unit, claimed_at, slot, user_limit, holds, shown, coupon_id, user_id, status, expires_at)
		SELECT n, 1000 + n, now(), 0, 1, true, false, $1, 'r' || n, (ARRAY['held', 'confirmed'])[1 + n % 2], now() + interval '1 day'`,
	"codes":              `SELECT 1000 + n, $1, 'R' || n, 'R' || n, ''`,
	"point_balances":     `SELECT 'r' || n, length($1)`,
	"point_entries":      `(user_id, amount, kind, ref) SELECT 'r' || n, length($1), 'shop', 'r'`,
	"notices":            `(user_id, kind, coupon_id, claim_id, text) SELECT 'r' || n, 'k', $1, 0, 't'`,
	"wishes":             `SELECT 'r' || n, $1, now(), true`,
	"check_ins":          `SELECT $1 || n, current_date`,
	"feed":               `(position, topic, payload) SELECT -n, $1, ''`,
	"webhook_deliveries": `(webhook_id, body, events, status, next_attempt_at) SELECT 1, '', length($1), 'delivered', NULL`,
}

// fill adds a rush's rows while the programs stand still, and outlasts the plans that they have.
func (s site) fill(coupon string, rows int, programs ...*rig.Process) {
	s.t.Helper()
	signal := func(sig syscall.Signal) {
		for _, p := range programs {
			p.Signal(sig)
		}
	}
	defer signal(syscall.SIGCONT)
	// Work that is under way goes on with the plans that it has.
	testbed.Eventually(s.t, "the programs stand still between two pieces of work", func() bool {
		signal(syscall.SIGCONT)
		time.Sleep(50 * time.Millisecond)
		signal(syscall.SIGSTOP)
		return s.count(`SELECT count(*) FROM pg_stat_activity WHERE datname = current_database() AND pid <> pg_backend_pid()
			AND (state <> 'idle' OR query ~ 'pg_current_snapshot|DISCARD PLANS')`) == 0
	})
	for table, values := range rush {
		role := map[bool]string{true: "replica", false: "origin"}[table == "feed"] // whose trigger would renumber the rows
		s.exec(fmt.Sprintf(`SET LOCAL session_replication_role = %s; INSERT INTO %s %s FROM generate_series(1, %d) n`,
			role, table, strings.ReplaceAll(values, "$1", "'"+coupon+"'"), rows))
	}
	time.Sleep(time.Second)
}

// useRoutes does, for a new user, all that a sale's shoppers and its checkout do.
func useRoutes(t *testing.T, api *rig.API, coupon, user string) {
	t.Helper()
	who, shop := api.For(user), api.Service()
	shop.Post("/v1/users/"+user+"/points", `{"amount": 9, "ref": "r"}`).Want(http.StatusOK)
	held := rig.As[ledger.Claim](win(t, who, coupon))
	claim := fmt.Sprint("/v1/claims/", held.ID)
	who.Claim(coupon).Want(http.StatusOK)
	shop.Post(claim+"/extend", `{"seconds": 3600}`).Want(http.StatusOK)
	code := rig.As[ledger.Claim](shop.Post(claim+"/pay", "{}").Want(http.StatusOK)).Code
	api.Admin().Post("/v1/admin/codes/lookup", `{"code": "`+code+`"}`).Want(http.StatusOK)
	order := fmt.Sprintf(`{"order_ref": "o", "code": %q}`, code)
	shop.Post("/v1/codes/redeem", order).Want(http.StatusOK)
	shop.Post("/v1/codes/rollback", order).Want(http.StatusOK)
	shop.Post(claim+"/cancel", "{}").Want(http.StatusOK)
	who.Post("/v1/me/check-ins", "").Want(http.StatusCreated)
	for _, path := range []string{"claims", "points", "inbox", "wishes", "check-ins", fmt.Sprint("claims/", held.ID)} {
		who.Get("/v1/me/" + path).Want(http.StatusOK)
	}
	who.Get("/v1/coupons/" + coupon).Want(http.StatusOK)
	for _, path := range []string{"coupons/" + coupon, "coupons/old", "users/" + user + "/claims", "coupons/" + coupon + "/claims?user_id=" + user} {
		api.Admin().Get("/v1/admin/" + path).Want(http.StatusOK)
	}
}

// The statistics know either the rushed coupon, or only an earlier one.
func TestNoStatementReadsATableThatARushHasFilled(t *testing.T) {
	t.Parallel()
	const rows = 20_000
	for _, rushed := range []string{"known", "new"} {
		t.Run(rushed, func(t *testing.T) {
			t.Parallel()
			s := newSite(t)
			private := "DOORBUSTER_WEBHOOK_ALLOW_PRIVATE=true"
			api, worker := s.StartAPI(private), s.StartWorker(private)
			receiver := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {}))
			defer receiver.Close()
			api.Admin().Post("/v1/admin/webhooks", `{"url": "`+receiver.URL+`"}`).Want(http.StatusCreated)
			for _, id := range []string{"known", "new", "old"} {
				api.Sale(id, `"hold_seconds": 600, "points_cost": 1`, 22)
			}
			api.Admin().Delete("/v1/admin/coupons/old").Want(http.StatusOK)
			for i := range 16 { // PostgreSQL settles on a plan after five uses on a connection
				useRoutes(t, api.API, "known", fmt.Sprint("early", i))
				if i == 3 {
					s.exec(`VACUUM ANALYZE`)
				}
			}
			s.fill(rushed, rows, api, worker)
			for i := range 4 {
				useRoutes(t, api.API, rushed, fmt.Sprint("late", i))
			}
			if held := rig.As[catalog.Status](api.Anybody().Get("/v1/coupons/" + rushed)).Held; held < rows/2 {
				t.Errorf("the status counts %d unpaid orders", held)
			}
			api.Kill()
			worker.Kill()

			// While the tables were small, reading them whole was right.
			for table, read := range s.rowsRead() {
				if _, filled := rush[table]; filled && read >= rows {
					t.Errorf("%d rows of %s were read", read, table)
				}
			}
		})
	}
}

func TestCountsFollowTheLedger(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	api := s.Serve()
	s.Work()
	api.Sale("spring", `"hold_seconds": 600`, 10)
	for i, ending := range []string{"pay", "cancel", "", ""} {
		held := rig.As[ledger.Claim](win(t, api.For(fmt.Sprint("u", i)), "spring"))
		if ending != "" {
			api.Service().Post(fmt.Sprintf("/v1/claims/%d/%s", held.ID, ending), "{}").Want(http.StatusOK)
		}
	}
	for _, step := range []func(){
		func() {},
		func() { _, err := ledger.FoldCounts(t.Context(), s.DB.Pool); s.must(err) },
	} {
		step()
		if counts, err := ledger.Counts(t.Context(), s.DB.Pool, []string{"spring"}); counts["spring"] != (ledger.Count{Claimed: 3, Held: 2}) {
			t.Errorf("the counts are %v: %v", counts, err)
		}
	}
}

func TestEndedCouponsCostNothing(t *testing.T) {
	t.Parallel()
	const past, units = 3000, 16
	s := newSite(t)
	api := s.Serve()
	api.Sale("spring", `"shards": 4, "listed": true`, units)
	s.clone("spring", past, ended)
	s.Redis.FlushAll(t.Context())
	s.Work()

	for n, sold := 0, 0; sold < units; n++ {
		if user := fmt.Sprint("u", n); stock.ShardOf("spring", user, 4).Index == 0 {
			win(t, api.For(user), "spring")
			sold++
		}
	}
	api.Anybody().Get("/v1/trending").Want(http.StatusOK)
	old := rig.As[catalog.Status](api.Anybody().Get("/v1/coupons/spring-7").Want(http.StatusOK))
	if scripts, rebuilt := s.scripts(), s.count(`SELECT count(*) FROM layouts WHERE generation > 1`); scripts > past || rebuilt != 1 || old.Remaining != 100 {
		t.Errorf("Redis ran %d scripts, %d coupons were rebuilt, and an old one is %+v", scripts, rebuilt, old)
	}
	testbed.Eventually(t, "an ended coupon is loaded for whoever asks", func() bool { return api.For("ann").Claim("spring-7").Reason() == "ended" })
}

func TestWorkerReadsNoEndedCoupon(t *testing.T) {
	t.Parallel()
	const past = 3000
	s := newSite(t)
	api := s.StartAPI()
	api.Sale("spring", `"listed": true`, 1)
	api.Kill()
	s.clone("spring", past, ended)
	s.exec(`ANALYZE`)
	s.Redis.FlushAll(t.Context())
	before := s.rowsRead()

	worker := s.StartWorker()
	testbed.Eventually(t, "the open coupon is back", func() bool {
		return s.count(`SELECT generation FROM layouts WHERE coupon_id = 'spring'`) > 1
	})
	worker.Kill()
	for table, read := range s.rowsRead() {
		if read -= before[table]; read >= past {
			t.Errorf("%d rows of %s were read", read, table)
		}
	}
}

func TestWorkerBringsBackEveryOpenCouponOnFewConnections(t *testing.T) {
	t.Parallel()
	const open = 150
	s := newSite(t)
	s.Serve().Sale("spring", `"kind": "counted"`, 1)
	s.clone("spring", open, `ends_at = now() + (1 + n % 7) * interval '1 hour'`) // in another order than their ids
	s.Work()
	testbed.Eventually(t, "all are back", func() bool { return s.count(`SELECT count(*) FROM layouts WHERE generation > 1`) == open })
	if sessions := s.count(`SELECT sessions FROM pg_stat_database WHERE datname = current_database()`); sessions > open/4 {
		t.Errorf("that took %d connections", sessions)
	}
}

func TestPublicListHasNoEndAndLoadsOnlyItsPage(t *testing.T) {
	t.Parallel()
	const past = 10_051
	s := newSite(t)
	api := s.Serve()
	api.Sale("a", `"listed": true`, 0)
	api.Sale("b", `"listed": true, "paused": true`, 1)
	api.Sale("c", `"listed": true, "starts_at": "2999-01-01T00:00:00Z"`, 1)
	api.Sale("hidden", "", 1)
	api.Sale("z", `"listed": true`, 1)
	s.clone("a", past, ended)
	list := func(query string) (ids []string, next *string) {
		found := rig.As[page.Page[catalog.Status]](api.Anybody().Get("/v1/coupons?" + query).Want(http.StatusOK))
		for _, status := range found.Items {
			ids = append(ids, status.ID)
		}
		return ids, found.Next
	}

	before := s.scripts()
	for query, want := range map[string]string{
		"limit=1": "a", "state=open": "z", "state=sold_out": "a", "state=paused": "b", "state=upcoming": "c", "state=ended&limit=2": "a-1 a-10",
	} {
		if ids, _ := list(query); strings.Join(ids, " ") != want {
			t.Errorf("%s gave %v", query, ids)
		}
	}
	if scripts := s.scripts() - before; scripts > 500 {
		t.Errorf("those pages took %d scripts", scripts)
	}
	api.Anybody().Get("/v1/coupons?state=opened").Refused(http.StatusUnprocessableEntity, "invalid")

	var all []string
	for next := new(""); next != nil; {
		var ids []string
		ids, next = list("limit=1000&cursor=" + *next)
		all = append(all, ids...)
	}
	if len(all) != past+4 || all[len(all)-1] != "z" {
		t.Errorf("the list has %d coupons, and ends with %s", len(all), all[len(all)-1])
	}
}

func TestPendingClaimIsFoundInAWideBacklogWithFewCalls(t *testing.T) {
	t.Parallel()
	const coupons = 2000
	s := newSite(t)
	link, through := s.PostgresLink()
	api := s.Serve(through)
	api.Sale("spring", "", 1)
	link.Cut()
	location := api.For("ann").Claim("spring").Want(http.StatusAccepted).Header.Get("Location")
	pipe := s.Redis.Client.Pipeline()
	for i := range coupons {
		shard := stock.Shard{Coupon: fmt.Sprint("c", i)}
		pipe.HSet(t.Context(), shard.Lane().Key("backlog"), shard.String(), 1)
	}
	_, err := pipe.Exec(t.Context())
	s.must(err)

	before := s.scripts()
	polled := api.For("ann").Get(location)
	scripts, info := s.scripts()-before, s.Redis.Client.Info(t.Context(), "commandstats").Val()
	if !strings.Contains(string(polled.Body), `"pending"`) || scripts > coupons/10 || regexp.MustCompile(`cmdstat_hget:calls=\d{4}`).MatchString(info) {
		t.Errorf("%d scripts for %v, after\n%s", scripts, polled, info)
	}
}
