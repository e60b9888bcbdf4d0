package line

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"doorbuster/internal/coupon"
	"doorbuster/internal/kit/problem"
	"doorbuster/internal/ledger/entry"
	"doorbuster/internal/ledger/points"
	"doorbuster/internal/sale/gate"
	"doorbuster/internal/testbed"
	"doorbuster/internal/testshop"
)

func TestMain(m *testing.M) { testbed.Main(m) }

// shop has the coupon "c", and a server that works only when the test tells it to.
type shop struct {
	*testshop.Shop
	server *Server
}

func newShop(t *testing.T, codes int, options ...testshop.Option) shop {
	t.Parallel()
	s := testshop.New(t)
	s.Open("c", codes, options...)
	return shop{s, newServer(s.Process)}
}

func newServer(p *testshop.Process) *Server {
	rules := gate.New(p.DB, p.Redis, p.Log)
	p.T.Cleanup(rules.Close)
	server := NewServer(ServerConfig{
		Config: Config{DB: p.DB, Catalog: p.Catalog, Reconciler: p.Reconciler},
		Redis:  p.Redis, Locker: p.Locker, Allocator: p.NewAllocator(), Gate: rules, Log: p.Log,
	})
	p.T.Cleanup(server.Close)
	return server
}

// work takes steps until the line has nothing to do. Like the worker, it goes on
// when another server has moved the line, or the outcome of a claim is unknown.
func work(ctx context.Context, server *Server) error {
	ctx, cancel := context.WithTimeout(ctx, time.Minute) // only a failing test takes this long
	defer cancel()
	for {
		more, err := server.step(ctx, "c")
		if errors.Is(err, entry.ErrMoved) || problem.ReasonOf(err) == problem.Unavailable {
			continue
		}
		if err != nil || !more {
			return err
		}
	}
}

func (s shop) serve() {
	s.T.Helper()
	s.Must(work(s.T.Context(), s.server))
}

// start lets the time of the draw come.
func (s shop) start() {
	s.T.Helper()
	s.Edit("c", testshop.Started)
	s.Sync("c")
}

// wantStatuses checks the entries in the order of their positions.
func (s shop) wantStatuses(want ...entry.Status) {
	s.T.Helper()
	var got []entry.Status
	for _, e := range s.Entries("c") {
		got = append(got, e.Status)
	}
	if !slices.Equal(got, want) {
		s.T.Errorf("the entries are %q, want %q", got, want)
	}
}

// wantWinners checks that the first n entries have the first n units in their order, and that no other claim was made.
func (s shop) wantWinners(n int) {
	s.T.Helper()
	for i, e := range s.Entries("c")[:n] {
		if e.Status != entry.Won || e.Claim.User != e.User || e.Claim.Unit != int64(i) {
			s.T.Errorf("the entry at position %d is %s, with the claim %+v", e.Position, e.Status, e.Claim)
		}
	}
	s.Drain("c")
	s.WantRows(`SELECT count(*)::text FROM claims WHERE status <> 'rejected'`, fmt.Sprint(n))
}

func TestUnitsGoOutInTheOrderOfTheDraw(t *testing.T) {
	s := newShop(t, 20, testshop.Line)
	s.Enter("c", testshop.Users("user", 30)...)
	s.serve()
	s.wantWinners(0)

	s.start()
	s.serve()
	s.wantWinners(20)

	s.AddCodes("c", 5)
	s.serve()
	s.wantWinners(25)
	s.WantSound("c")
}

func TestAPausedLineWaitsAndAnEndedOneLoses(t *testing.T) {
	s := newShop(t, 1, testshop.Line, testshop.Started)
	s.Enter("c", "ann", "bob")
	s.serve()
	s.Edit("c", testshop.Paused)
	s.AddCodes("c", 1)
	s.serve()
	s.wantStatuses(entry.Won, entry.Waiting)

	s.Edit("c", testshop.Ended)
	s.serve()
	s.wantStatuses(entry.Won, entry.Lost)
}

func TestTheUnitOfAnEntrantWhoCannotPayGoesToTheNext(t *testing.T) {
	s := newShop(t, 1, testshop.Line, testshop.Started, func(d *coupon.Definition) { d.PointsCost = 10 })
	for user, balance := range map[string]int64{"ann": 9, "bob": 10, "cat": 10} {
		_, err := points.NewBank(s.DB).Adjust(t.Context(), user, balance, "welcome")
		s.Must(err)
	}
	s.Enter("c", "ann", "bob", "cat")
	s.serve()

	s.wantStatuses(entry.Skipped, entry.Won, entry.Waiting)
	s.WantSound("c")
}

func TestATurnThatBreaksOffAtAnyStepIsRepeated(t *testing.T) {
	s := newShop(t, 500, testshop.Line, testshop.Started)
	s.Enter("c", "first")
	s.serve()
	rival := s.NewRival()
	dying := newServer(rival.Process)
	testshop.EachStep(t, func(step int) bool {
		s.Enter("c", testshop.Users(fmt.Sprint("step-", step), 2)...)
		died := rival.DieAt(step, func() { _ = work(t.Context(), dying) })
		s.serve()
		s.wantWinners(1 + 2*step)
		return died
	})
	s.WantSound("c")
}

func TestATurnThatBreaksOffAsTheSaleEndsTellsNoWinnerThatTheyLost(t *testing.T) {
	s := newShop(t, 500, testshop.Line, testshop.Started)
	rival := s.NewRival()
	dying := newServer(rival.Process)
	testshop.EachStep(t, func(step int) bool {
		s.Edit("c", func(d *coupon.Definition) { d.EndsAt = nil })
		s.Enter("c", fmt.Sprint("step-", step))
		died := rival.DieAt(step, func() { _ = work(t.Context(), dying) })
		s.Edit("c", testshop.Ended)
		s.Sync("c")
		s.serve()

		winners := s.Rows(`SELECT user_id FROM claims WHERE status = 'confirmed' ORDER BY 1`)
		s.WantRows(`SELECT user_id FROM entries WHERE status <> 'lost' ORDER BY 1`, winners...)
		return died
	})
}

func TestAServerThatIsOvertakenAtAnyStepGivesNobodyASecondUnit(t *testing.T) {
	s := newShop(t, 500, testshop.Line, testshop.Started, func(d *coupon.Definition) { d.PerUserLimit = 2 })
	s.Enter("c", "first")
	s.serve()
	rival := s.NewRival()
	slow := newServer(rival.Process)
	testshop.EachStep(t, func(step int) bool {
		s.Enter("c", testshop.Users(fmt.Sprint("step-", step), 2)...)
		var err error
		paused := rival.PauseAt(step, func() { err = work(t.Context(), slow) }, s.serve)
		s.Must(err)
		s.wantWinners(1 + 2*step)
		return paused
	})
	s.WantSound("c")
}

func TestServersThatRaceServeALineOnceAndInOrder(t *testing.T) {
	const codes, entrants = 300, 320 // more than one turn serves
	s := newShop(t, codes, testshop.Line)
	s.Enter("c", testshop.Users("user", entrants)...)
	s.start()

	servers := []*Server{s.server, newServer(s.NewRival().Process)}
	testbed.Eventually(t, "the line is served", func() bool {
		var passes errgroup.Group
		for _, server := range servers {
			passes.Go(func() error {
				_, err := server.Pass(t.Context())
				return err
			})
		}
		s.Must(passes.Wait())
		l, err := entry.ReadLine(t.Context(), s.DB, "c")
		s.Must(err)
		return l.Serving >= codes
	})
	for _, server := range servers {
		server.Close()
	}
	s.wantWinners(codes)
	s.WantSound("c")
}
