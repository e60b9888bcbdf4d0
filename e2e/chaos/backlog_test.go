//go:build chaos

package chaos

import (
	"strconv"
	"testing"

	"doorbuster/internal/stock"
	"doorbuster/internal/testbed"
)

func TestPostgresIsKilled(t *testing.T) {
	t.Parallel()
	db := testbed.PrivatePostgres(t)
	s := open(t, setup{db: db.Database, env: []string{"DOORBUSTER_REDIS_URL=" + testbed.Redis(t).URL}})
	s.stopUploads(db.Kill)
	s.flow("instant", "counted")
	s.await("a confirmed claim is answered 202", func() bool { return s.history.unconfirmed(s.coupon("confirmed")) })
	db.Start()
	db.Pool.Reset()
	s.finish()
}

func TestBacklogIsBounded(t *testing.T) {
	t.Parallel()
	const bound = 12
	db, server := testbed.PrivatePostgres(t), testbed.Redis(t)
	s := open(t, setup{db: db.Database, env: []string{"DOORBUSTER_REDIS_URL=" + server.URL, "DOORBUSTER_QUEUE_LIMIT=" + strconv.Itoa(bound)}})
	queues, lane := stock.NewQueues(server.Client), stock.Shard{Coupon: "instant"}.Lane()
	fillsUp := func() {
		s.await("the queue is full", func() bool {
			depths, err := queues.Depths(t.Context())
			must(t, err)
			return depths[lane].Claims >= bound
		})
		s.awaitRefusal("overloaded")
		depths, err := queues.Depths(t.Context())
		must(t, err)
		for lane, depth := range depths {
			if depth.Claims > bound {
				t.Errorf("lane %d has %d claims queued", lane, depth.Claims)
			}
		}
	}

	s.stop(s.worker)
	fillsUp()
	s.site.StartWorker()
	s.flow()

	s.stopUploads(db.Kill)
	fillsUp()
	db.Start()
	db.Pool.Reset()
	s.finish()
}
