package gate

import (
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"

	"doorbuster/e2e/rig"
	"doorbuster/internal/app"
	"doorbuster/internal/kit/page"
	"doorbuster/internal/kit/problem"
	"doorbuster/internal/sale/catalog"
	"doorbuster/internal/testbed"
)

func TestOverloadIsRefusedAtOnceWhileStaffGetIn(t *testing.T) {
	t.Parallel()
	site := rig.New(t)
	proxy := testbed.Proxy(t, site.Redis.Addr)
	api := site.Serve(func(s *app.Settings) { s.MaxInFlight, s.RedisURL = 1, "redis://"+proxy.Addr })
	api.Sale("jam", "", 10)
	api.For("loads-the-script").Claim("jam").Want(http.StatusCreated)

	deliver := proxy.Stall("stalled-user")
	jam := make(chan rig.Answer, 1)
	go func() { jam <- api.For("stalled-user").Claim("jam") }()
	testbed.Eventually(t, "a claim is in flight", func() bool { return proxy.Faults() == 1 })
	if a := api.For("late").Claim("jam").Refused(http.StatusServiceUnavailable, "overloaded"); a.Header.Get("Retry-After") == "" {
		t.Error("there is no Retry-After")
	}
	api.Anybody().Get("/healthz").Want(http.StatusOK)
	api.Admin().Get("/v1/admin/coupons/jam").Want(http.StatusOK)

	deliver()
	(<-jam).Want(http.StatusCreated)
	api.For("late").Claim("jam").Want(http.StatusCreated)
}

func TestSilentConnectionsMakeRoom(t *testing.T) {
	t.Parallel()
	api := rig.New(t).Serve(func(s *app.Settings) { s.MaxConnections = 20 })
	api.Client.CloseIdleConnections()
	var silent []net.Conn
	for range 60 {
		conn, err := net.Dial("tcp", strings.TrimPrefix(api.URL, "http://"))
		if err != nil {
			t.Fatal(err)
		}
		defer conn.Close()
		fmt.Fprint(conn, "GET /healthz HTTP/1.1\r\nHost: dribble\r\n")
		silent = append(silent, conn)
	}
	api.Anybody().Get("/healthz").Want(http.StatusOK)

	// The oldest was closed to make room, and the newest can still finish its request.
	for i, served := range map[int]bool{0: false, 59: true} {
		fmt.Fprint(silent[i], "Connection: close\r\n\r\n")
		if reply, _ := io.ReadAll(silent[i]); strings.Contains(string(reply), "200 OK") != served {
			t.Errorf("connection %d got %q", i, reply)
		}
	}
}

// queryCounter counts a pool's queries.
type queryCounter struct{ atomic.Int64 }

func (c *queryCounter) TraceQueryStart(ctx context.Context, _ *pgx.Conn, _ pgx.TraceQueryStartData) context.Context {
	c.Add(1)
	return ctx
}

func (*queryCounter) TraceQueryEnd(context.Context, *pgx.Conn, pgx.TraceQueryEndData) {}

func TestCrowdOfReadersCostsNextToNoQueries(t *testing.T) {
	t.Parallel()
	site := rig.New(t)
	api := site.Serve()
	api.Sale("real", "", 3)
	var queries queryCounter
	config := site.DB.Pool.Config()
	config.ConnConfig.Tracer = &queries
	pool, err := pgxpool.NewWithConfig(t.Context(), config)
	if err != nil {
		t.Fatal(err)
	}
	defer pool.Close()
	coupons := catalog.New(pool, site.Redis.Client)

	var wrong atomic.Int64
	rig.Crowd(110_000, 500, func(i int) rig.Answer {
		if i%11 == 0 {
			if status, err := coupons.Status(t.Context(), "real"); err != nil || status.Remaining != 3 {
				wrong.Add(1)
			}
		} else if _, err := coupons.Status(t.Context(), fmt.Sprint("guess-", i)); problem.ReasonOf(err) != problem.NotFound {
			wrong.Add(1)
		}
		return rig.Answer{}
	})
	if wrong.Load() > 0 || queries.Load() > 300 {
		t.Errorf("%d wrong answers and %d queries", wrong.Load(), queries.Load())
	}
}

func TestNewCouponIsNeverHiddenByAnEarlierMiss(t *testing.T) {
	t.Parallel()
	site := rig.New(t)
	creating, serving := site.Serve(), site.Serve()
	for i := range 5 {
		id := fmt.Sprint("new-", i)
		serving.Anybody().Get("/v1/coupons/"+id).Refused(http.StatusNotFound, "not_found")
		serving.For("ann").Claim(id).Refused(http.StatusNotFound, "not_found")
		creating.Sale(id, "", 1)
		serving.For("ann").Claim(id).Want(http.StatusCreated)
		serving.Anybody().Get("/v1/coupons/" + id).Want(http.StatusOK)
	}
}

func TestPublicStatusCanBeCachedAndFollowsTheSale(t *testing.T) {
	t.Parallel()
	api := rig.New(t).Serve()
	api.Sale("shown", `"listed": true`, 1)
	api.Sale("hidden", "", 1)
	first := api.Anybody().Get("/v1/coupons/shown").Want(http.StatusOK)
	if status := rig.As[catalog.Status](first); status.State != "open" || !strings.Contains(first.Header.Get("Cache-Control"), "public") {
		t.Fatalf("%v with %v", first, first.Header)
	}
	cdn := api.Anybody().With("If-None-Match", first.Header.Get("ETag"))
	cdn.Get("/v1/coupons/shown").Want(http.StatusNotModified)

	api.For("ann").Claim("shown").Want(http.StatusCreated)
	testbed.Eventually(t, "the tag changes", func() bool { return cdn.Get("/v1/coupons/shown").Status == http.StatusOK })
	if list := rig.As[page.Page[catalog.Status]](api.Anybody().Get("/v1/coupons")).Items; len(list) != 1 || list[0].State != "sold_out" {
		t.Errorf("the list is %+v", list)
	}
}
