package restore

import (
	"fmt"
	"log/slog"
	"net/http"
	"testing"

	"doorbuster/e2e/rig"
	"doorbuster/internal/admin/resume"
	"doorbuster/internal/coupon"
	"doorbuster/internal/ledger"
	"doorbuster/internal/ledger/era"
	"doorbuster/internal/lock"
	"doorbuster/internal/sale/reconcile"
	"doorbuster/internal/testbed"
)

func TestABatchThatWentOnlineAfterTheBackupIsSetAside(t *testing.T) {
	t.Parallel()
	s := newShop(t)
	s.Admin().Post("/v1/admin/coupons", `{"id": "spring", "name": "Spring"}`).Want(http.StatusCreated)
	s.Admin().Post("/v1/admin/coupons/spring/batches", "CODE-1\nCODE-2\nCODE-3\n").Want(http.StatusCreated)
	batches, err := coupon.AllBatches(t.Context(), s.DB.Pool, "spring")
	if err != nil {
		t.Fatal(err)
	}
	putOnline := func() {
		s.Admin().Patch(fmt.Sprint("/v1/admin/coupons/spring/batches/", batches[0].ID), `{"online": true}`).Want(http.StatusOK)
	}
	dump := s.dump()
	putOnline()
	sold := s.sell("user-", "spring", 2)
	s.restoreWithoutRedis(dump)

	outcome := s.resume("")
	putOnline()
	wantDistinct(t, "codes", codesOf(sold), s.sellOut("spring"))
	wantLosses(t, outcome, resume.Loss{Coupon: "spring", SetAside: 3})
}

func TestWhatALostResumeHadSetAsideStaysOffSale(t *testing.T) {
	t.Parallel()
	s := newShop(t)
	s.Sale("spring", "", 5)
	dump := s.dump()
	sold := s.sell("user-", "spring", 2)
	s.restoreWithoutRedis(dump)
	wantLosses(t, s.resume(""), resume.Loss{Coupon: "spring", SetAside: 5})

	s.restore(dump)
	s.resume("")
	wantDistinct(t, "codes", codesOf(sold), s.sellOut("spring"))
}

func TestABackupFromTheMiddleOfAResume(t *testing.T) {
	t.Parallel()
	s := newShop(t)
	s.Sale("spring", "", 5)
	dump := s.dump()
	s.claim("ann", "spring")
	s.restore(dump)
	if a := s.StartAPI("DOORBUSTER_CRASH_AT=resume.cleared").Admin().Post("/v1/admin/resume", ""); a.Err == nil {
		t.Fatal(a)
	}
	dump = s.dump()
	s.resume("")
	sold := s.sell("user-", "spring", 2)

	s.restore(dump)
	s.resume("")
	wantDistinct(t, "codes", codesOf(sold), s.sellOut("spring"))
}

func TestARedisThatCannotTellOfItsRestartProvesNothingUnsold(t *testing.T) {
	t.Parallel()
	s := newShop(t)
	if err := s.Redis.Client.Do(t.Context(), "ACL", "SETUSER", "default", "-info").Err(); err != nil {
		t.Fatal(err)
	}
	s.Sale("spring", "", 5)
	s.failOverTo(s.primary.Standby())
	s.awaitSale("ann", "spring") // programs that kept running vouch for a failover
	dump := s.dump()
	s.claim("bob", "spring")
	putBack := s.SaveRedis()
	forgotten := s.sell("user-", "spring", 2)
	s.stop()
	putBack()
	s.Use(dump.Restore(t))
	s.start()

	s.resume("")
	wantDistinct(t, "codes", codesOf(forgotten), s.sellOut("spring"))
}

// Two new servers that are set up in the same steps give out the same object ids.
func TestARestoreOnANewServerThatLooksLikeTheOld(t *testing.T) {
	t.Parallel()
	s := newShop(t)
	s.Sale("spring", "", 5)
	moveTo := func(dump testbed.Dump) {
		server := testbed.PrivatePostgres(t)
		dump.RestoreOver(t, server.Database)
		s.failOverTo(server)
		s.start()
	}
	s.stop()
	moveTo(s.dump())
	dump := s.dump()
	s.claim("ann", "spring")

	s.stop()
	s.Redis.FlushAll(t.Context())
	moveTo(dump)
	s.awaitStop(noWitness)
}

func TestAServerThatIsNotComparedYetCommitsNothingAndSparesRedis(t *testing.T) {
	t.Parallel()
	s := newShop(t)
	s.Sale("spring", "", 5)
	dump := s.dump()
	s.claim("ann", "spring")
	s.stop()
	restored, log := dump.Restore(t), slog.New(slog.DiscardHandler)

	if _, err := restored.Pool.Exec(t.Context(), `INSERT INTO feed (topic, payload) VALUES ('progress', '')`); !era.IsRefusal(err) {
		t.Errorf("a commit ended with %v", err)
	}
	locker, err := lock.New(lock.Config{Redis: s.Redis.Client, DB: restored.Pool, Log: log})
	if err != nil {
		t.Fatal(err)
	}
	defer locker.Close()
	reconciler := reconcile.New(restored.Pool, s.Redis.Client, ledger.NewDrainer(restored.Pool, s.Redis.Client, log), locker, log)
	if err := reconciler.Rebuild(t.Context(), "spring"); !era.IsRefusal(err) {
		t.Errorf("a rebuild ended with %v", err)
	}
	s.Use(restored)
	s.start()
	wantLosses(t, s.resume(""), resume.Loss{Coupon: "spring", Recovered: 1})
}

func TestACallWhileTheReplayEndsIsNoLoss(t *testing.T) {
	t.Parallel()
	s := newShop(t)
	s.Sale("spring", "", 5)
	dump := s.dump()
	ann := s.claim("ann", "spring")
	s.restore(dump)
	s.Anybody().Post("/v1/coupons/spring/views", "").Want(http.StatusNoContent)
	s.resume(`{"replay": true}`)

	blocker, err := s.DB.Pool.Begin(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	defer blocker.Rollback(t.Context())
	if _, err := blocker.Exec(t.Context(), `LOCK actions`); err != nil {
		t.Fatal(err)
	}
	resumed := make(chan rig.Answer, 1)
	go func() { resumed <- s.Admin().Post("/v1/admin/resume", "") }()
	testbed.Eventually(t, "the resume waits to log itself", func() (waits bool) {
		err := s.DB.Pool.QueryRow(t.Context(), `SELECT EXISTS (SELECT FROM pg_stat_activity
			WHERE datname = current_database() AND wait_event = 'relation' AND query LIKE '%INTO actions%')`).Scan(&waits)
		return err == nil && waits
	})
	redeem(s.Service().With(era.ReplayHeader, "true"), ann, "order").Want(http.StatusOK)
	if err := blocker.Rollback(t.Context()); err != nil {
		t.Fatal(err)
	}
	if outcome := rig.As[resume.Outcome]((<-resumed).Want(http.StatusOK)); outcome.State != era.Running {
		t.Errorf("the outcome is %+v", outcome)
	}
}
