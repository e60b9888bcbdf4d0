//go:build chaos

package chaos

import (
	"slices"
	"strconv"
	"testing"

	"doorbuster/internal/stock"
	"doorbuster/internal/testbed"
)

// Redis loses nothing, so the judge asks that every pending claim stays pending, and is recorded in the end.
func TestPostgresIsKilled(t *testing.T) {
	t.Parallel()
	h, db := usualHost(t), testbed.PrivatePostgres(t)
	s := h.open(setup{db: db.Database, env: envOf(h.redis())})
	s.loseLedger(db.Kill)
	s.await("a poll is answered as pending", func() bool {
		return slices.ContainsFunc(s.history.of(s.coupon("plain")), func(a answer) bool { return a.verb == polling && a.pending() })
	})
	db.Start()
	db.Pool.Reset()
	s.finish()
}

func TestBacklogIsBounded(t *testing.T) {
	t.Parallel()
	const bound = 12
	h, db := usualHost(t), testbed.PrivatePostgres(t)
	server := h.redis()
	s := h.open(setup{
		db: db.Database, env: append(envOf(server), "DOORBUSTER_QUEUE_LIMIT="+strconv.Itoa(bound)),
		coupons: []terms{{id: "plain", shoppers: 3, batch: 100}},
	})
	queued := func() int64 {
		depths, err := stock.NewQueues(server.Client).Depths(t.Context())
		must(t, err)
		return depths[stock.Shard{Coupon: "plain"}.Lane()].Claims
	}
	fillsUp := func(round string) {
		c := s.coupon("plain")
		c.wanted.Add(2 * bound)
		for i := range 2 * bound { // the usual shoppers are too few, as each waits for one claim
			s.crowd.Go(func() { s.claim(c, c.user(round+strconv.Itoa(i)), 0) })
		}
		s.await("the queue is full", func() bool { return queued() >= bound })
		s.awaitRefusal("overloaded")
		if n := queued(); n > bound {
			t.Errorf("%d claims are queued", n)
		}
	}

	s.whileQueued(func() { fillsUp("held") })
	s.flow()

	s.stopUploads(db.Kill)
	fillsUp("down")
	db.Start()
	db.Pool.Reset()
	s.finish()
}
