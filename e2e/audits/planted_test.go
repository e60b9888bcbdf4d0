package audits

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"doorbuster/e2e/rig"
	"doorbuster/internal/admin/audit"
	"doorbuster/internal/stock"
	"doorbuster/internal/testbed"
)

func TestAuditNamesEachPlantedFaultAndRebuildMendsIt(t *testing.T) {
	t.Parallel()
	site := rig.New(t)
	api := site.Serve()
	// Ann has unit 0; the stock is 1 to 65.
	faults := map[string]struct {
		plant func(s sale)
		want  []string
	}{
		"lost-span":   {func(s sale) { s.unshelve(64, 2) }, []string{"missing 64", "missing 65"}},
		"sold-again":  {func(s sale) { s.shelve(0, 0, 1) }, []string{"doubled 0 ann"}},
		"twice":       {func(s sale) { s.shelve(0, 7, 1) }, []string{"doubled 7"}},
		"no-batch":    {func(s sale) { s.shelve(0, 900_000, 1) }, []string{"stranded 900000"}},
		"forgotten":   {func(s sale) { s.redis("HDEL", s.shard.Holders(), "ann") }, []string{"claim_without_holder 0 ann"}},
		"invented":    {func(s sale) { s.redis("HSET", s.shard.Holders(), "bob", s.holders("ann")) }, []string{"holder_without_claim bob"}},
		"held-twice":  {func(s sale) { s.redis("HSET", s.shard.Holders(), "ann", strings.Repeat(s.holders("ann"), 2)) }, []string{"holder_without_claim ann"}},
		"available":   {func(s sale) { s.add(s.shard, availableAt, -1) }, []string{"wrong_counter"}},
		"claimed":     {func(s sale) { s.add(s.shard, claimedAt, 1) }, []string{"wrong_counter"}},
		"sold-out":    {func(s sale) { s.redis("SETRANGE", s.shard.Head(), soldOutAt, "\x01") }, []string{"wrong_counter"}},
		"torn-span":   {func(s sale) { s.redis("ZADD", s.shard.Stock(), 5, "?") }, []string{"unreadable 5"}},
		"torn-holder": {func(s sale) { s.redis("HSET", s.shard.Holders(), "bob", "?") }, []string{"unreadable bob"}},
		"lost-claim": {
			func(s sale) { s.sql(`DELETE FROM claims WHERE coupon_id = $1`) },
			[]string{"missing 0", "holder_without_claim ann", "wrong_counter"},
		},
		"offline": {
			func(s sale) {
				s.sql(`UPDATE batches SET online = false WHERE coupon_id = $1`)
				s.unshelve(1, 63)
			},
			[]string{"stranded 64", "stranded 65"},
		},
	}
	for id, fault := range faults {
		s := newSale(t, site, api, id, "", 66)
		api.For("ann").Claim(id).Want(http.StatusCreated)
		if r := s.want(); r.Units != 66 || r.Available != 65 || r.Claimed != 1 {
			t.Fatalf("wrong counts: %+v", r)
		}
		fault.plant(s)
		s.want(fault.want...)
		api.Admin().Post(s.path("/rebuild"), "").Want(http.StatusOK)
		s.want()
	}
}

func TestAuditLooksAcrossShardsWindowsAndBatches(t *testing.T) {
	t.Parallel()
	site := rig.New(t)
	api := site.Serve()

	sharded := newSale(t, site, api, "sharded", `"shards": 4`, 8)
	sharded.shelve(3, 0, 1)
	sharded.want("doubled 0")

	// More spans than one step counts, one of them across the edge of a window.
	long := newSale(t, site, api, "long", "", 10)
	api.Admin().Post(long.path("/batches?online=true"), `{"generate": {"count": 8300}}`).Want(http.StatusCreated)
	long.want()
	long.unshelve(10, 8300)
	for first := int64(10); first < 8310; first += 64 {
		long.shelve(0, first, min(64, 8310-first))
	}
	long.want()
	long.redis("ZREMRANGEBYSCORE", long.shard.Stock(), 4042, 4042)
	want := []string{"wrong_counter"}
	for unit := range 64 {
		want = append(want, fmt.Sprint("missing ", 4042+unit))
	}
	long.want(want...)

	uncoded := newSale(t, site, api, "uncoded", "", 3)
	uncoded.sql(`DELETE FROM codes WHERE coupon_id = $1 AND unit = 1`)
	uncoded.want("wrong_code 1")

	counted := newSale(t, site, api, "counted", `"kind": "counted"`, 10_000_000)
	api.For("ann").Claim("counted").Want(http.StatusCreated)
	counted.want()
	counted.unshelve(1, 9_999_999)
	counted.shelve(0, 1, 4_999_999)
	counted.shelve(0, 5_000_001, 5_000_000)
	counted.shelve(0, 7_000_000, 1)
	counted.want("missing 5000000", "doubled 7000000", "stranded 10000000")

	counted.redis("UNLINK", counted.shard.Stock())
	if r := counted.audit(); r.OK || !r.Truncated || len(r.Findings) != audit.MaxFindings {
		t.Errorf("want a full report, got %d findings, truncated: %t", len(r.Findings), r.Truncated)
	}
}

func TestAuditAddsUpPointsAndChecksArchivedCoupons(t *testing.T) {
	t.Parallel()
	site := rig.New(t)
	api := site.Serve()
	site.Work()
	s := newSale(t, site, api, "priced", `"points_cost": 30`, 5)
	s.sql(`INSERT INTO point_entries (user_id, amount, kind, ref) SELECT unnest('{ann,bob,cy}'::text[]), 50, 'shop', $1`)
	s.sql(`INSERT INTO point_balances SELECT user_id, amount FROM point_entries WHERE ref = $1`)
	for _, user := range []string{"ann", "bob", "cy"} {
		api.For(user).Claim(s.id).Want(http.StatusCreated)
	}
	api.Admin().Delete(s.path("")).Want(http.StatusOK)
	s.want()

	s.sql(`UPDATE claims SET points = 40 WHERE coupon_id = $1 AND user_id = 'ann'`)
	s.sql(`UPDATE point_balances SET balance = 21 WHERE user_id = 'bob' AND $1 <> ''`)
	s.sql(`UPDATE claims SET unit = 77 WHERE coupon_id = $1 AND user_id = 'cy'`)
	s.want("wrong_points ann", "wrong_points bob", "claim_without_unit 77 cy")
}

func TestWhatIsMerelyUnderWayIsNoFinding(t *testing.T) {
	t.Parallel()
	site := rig.New(t)
	api := site.Serve()
	s := newSale(t, site, api, "moving", `"shards": 2`, 200)
	shards := stock.NewShards(site.Redis.Client)
	seen, err := shards.Inspect(t.Context(), []stock.Shard{s.shard})
	if err != nil {
		t.Fatal(err)
	}
	if sent, err := shards.Release(t.Context(), s.shard, seen[0], 1, 70); sent != 70 {
		t.Fatalf("released %d: %v", sent, err)
	}
	s.want()

	// An API died between committing the ops that take a batch offline and applying them.
	s.sql(`UPDATE batches SET online = false, revision = revision + 1 WHERE coupon_id = $1`)
	s.sql(`WITH next AS (UPDATE shards SET last_op = last_op + 1 WHERE coupon_id = $1 RETURNING *)
		INSERT INTO shard_ops SELECT coupon_id, 1, shard, last_op, '{"kind": "remove", "spans": [{"first": 0, "count": 200}]}' FROM next`)
	if r := s.want(); r.Available != 0 {
		t.Errorf("%d units are still available", r.Available)
	}
}

func TestAnUnsoundCouponIsRepairedAndNotReported(t *testing.T) {
	t.Parallel()
	site := rig.New(t)
	api := site.Serve()
	s := newSale(t, site, api, "wiped", "", 10)
	api.For("ann").Claim(s.id).Want(http.StatusCreated)
	generation := s.want().Generation
	for _, damage := range [][]any{{"FLUSHALL"}, {"SETRANGE", s.shard.Head(), serverAt, "another!"}, {"SETRANGE", s.shard.Head(), opAt, "\x00\x00\x00\x00\x00\x01"}} {
		s.redis(damage...)
		api.Admin().Get(s.path("/audit")).Refused(http.StatusServiceUnavailable, "unavailable")
		testbed.Eventually(t, "the coupon is repaired", func() bool { return api.Admin().Get(s.path("/audit")).Status == http.StatusOK })
		r := s.want()
		if r.Generation <= generation || r.Claimed != 1 {
			t.Errorf("after %v: %+v", damage, r)
		}
		generation = r.Generation
	}
	api.Admin().Get("/v1/admin/coupons/none/audit").Refused(http.StatusNotFound, "not_found")
	api.Service().Get(s.path("/audit")).Want(http.StatusForbidden)
}
