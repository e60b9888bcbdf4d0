//go:build chaos

package chaos

import (
	"context"
	"sync"
	"time"

	"doorbuster/internal/kit/loop"
	"doorbuster/internal/stock"
	"doorbuster/internal/store"
)

// holdLanes keeps every process from draining until release.
func (s *sale) holdLanes() (release func()) {
	s.t.Helper()
	tx, err := s.db.Begin(s.t.Context())
	must(s.t, err)
	ctx, cancel := context.WithCancel(s.t.Context())
	var holding sync.WaitGroup
	release = func() {
		cancel()
		holding.Wait()
		_ = tx.Rollback(context.Background()) // the locks end with the connection too
	}
	s.t.Cleanup(release)
	_, err = tx.Exec(ctx, `SELECT pg_advisory_xact_lock($1, lane) FROM generate_series(0, $2::int - 1) lane`, store.AdvisoryLane, stock.Lanes)
	must(s.t, err)
	holding.Go(func() {
		for loop.Sleep(ctx, time.Second) { // a session that holds a lane in silence is ended
			_, _ = tx.Exec(ctx, `SELECT`)
		}
	})
	return release
}

// awaitPending waits until a claim of the first coupon has been seen pending since then.
func (s *sale) awaitPending(then time.Time) {
	s.t.Helper()
	s.await("a claim is pending", func() bool { return s.history.pendingSince(s.coupons[0], then) })
}

// loseLedger injects a fault that takes PostgreSQL away, and returns once a claim is pending for that.
func (s *sale) loseLedger(fault func()) {
	s.t.Helper()
	s.stopUploads(fault)
	c := s.coupons[0]
	user := c.user("outage") // each of the usual shoppers may be waiting to hear of a claim that is recorded
	began := time.Now()
	c.wanted.Add(1)
	s.crowd.Go(func() { s.claim(c, user, 0) })
	s.awaitPending(began)
}

// whileQueued injects a fault while there are claims that only Redis knows, and whose users were answered 202.
func (s *sale) whileQueued(fault func()) {
	s.t.Helper()
	release := s.holdLanes()
	defer release()
	s.awaitPending(time.Now())
	fault()
}

// noteRollback says that a restart or a failover has just left Redis with older data.
func (s *sale) noteRollback() {
	if s.host.info == infoDenied {
		s.history.noteQuietRollback()
	} else {
		s.history.noteLoss()
	}
}

// awaitNewServer follows a restart or a failover that may have lost nothing.
// Only INFO tells of that, and then the coupons are reconciled to be sure.
func (s *sale) awaitNewServer(id string, generation int) {
	s.t.Helper()
	if s.host.info == infoAllowed {
		s.awaitReconcile(id, generation)
	}
}
