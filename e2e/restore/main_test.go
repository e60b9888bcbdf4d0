// Package restore tests what happens when PostgreSQL goes back in time, or a copy of it turns up.
package restore

import (
	"fmt"
	"net/http"
	"os/exec"
	"slices"
	"strings"
	"syscall"
	"testing"

	"doorbuster/e2e/rig"
	"doorbuster/internal/admin/resume"
	"doorbuster/internal/ledger"
	"doorbuster/internal/testbed"
)

func TestMain(m *testing.M) { testbed.Main(m) }

// shop is an installation whose programs reach PostgreSQL under a name that can move.
type shop struct {
	*rig.API
	*rig.Site
	t        *testing.T
	primary  *testbed.PostgresServer
	name     *testbed.FaultProxy
	programs []*rig.Process
}

func newShop(t *testing.T) *shop {
	t.Helper()
	s := &shop{t: t, primary: testbed.PrivatePostgres(t)}
	s.name = testbed.Proxy(t, s.primary.Addr)
	redis := testbed.Redis(t)
	s.Site = rig.On(t, "DOORBUSTER_REDIS_URL="+redis.URL, "DOORBUSTER_DATABASE_URL="+strings.Replace(s.primary.URL, s.primary.Addr, s.name.Addr, 1))
	s.Redis, s.DB = redis, s.primary.Database
	s.start()
	return s
}

func (s *shop) start() {
	s.t.Helper()
	s.programs = []*rig.Process{s.StartAPI(), s.StartWorker()}
	s.API = s.programs[0].API
}

// stop ends the programs as an operator would.
func (s *shop) stop() {
	for _, p := range s.programs {
		p.Signal(syscall.SIGTERM)
	}
	for _, p := range s.programs {
		p.Wait()
	}
}

func (s *shop) failOverTo(standby *testbed.PostgresServer) {
	s.primary.Kill()
	s.primary, s.DB = standby, standby.Database
	s.name.Redirect(standby.Addr)
}

func (s *shop) dump() testbed.Dump { return testbed.DumpOf(s.t, s.DB.URL) }

// restore follows the manual: stop, restore, start.
func (s *shop) restore(dump testbed.Dump) {
	s.t.Helper()
	s.stop()
	s.Use(dump.Restore(s.t))
	s.start()
}

func (s *shop) restoreWithoutRedis(dump testbed.Dump) {
	s.t.Helper()
	s.stop()
	s.Redis.FlushAll(s.t.Context())
	s.Use(dump.Restore(s.t))
	s.start()
}

func (s *shop) claim(user, coupon string) ledger.Claim {
	s.t.Helper()
	return rig.As[ledger.Claim](s.For(user).Claim(coupon).Want(http.StatusCreated))
}

// sell gives a unit each to n users, whose names start with prefix.
func (s *shop) sell(prefix, coupon string, n int) (claims []ledger.Claim) {
	s.t.Helper()
	for _, a := range rig.Crowd(n, 8, func(i int) rig.Answer { return s.For(fmt.Sprint(prefix, i)).Claim(coupon) }) {
		claims = append(claims, rig.As[ledger.Claim](a.Want(http.StatusCreated)))
	}
	return claims
}

// sellOut returns the codes that new users can still get.
func (s *shop) sellOut(coupon string) (codes []string) {
	s.t.Helper()
	for i := 0; ; i++ {
		a := s.For(fmt.Sprint("latecomer-", i)).Claim(coupon)
		if a.Status != http.StatusCreated {
			a.Refused(http.StatusConflict, "sold_out")
			return codes
		}
		codes = append(codes, rig.As[ledger.Claim](a).Code)
	}
}

func redeem(as rig.Caller, c ledger.Claim, order string) rig.Answer {
	return as.Post("/v1/codes/redeem", fmt.Sprintf(`{"code": %q, "user_id": %q, "order_ref": %q}`, c.Code, c.User, order))
}

func (s *shop) issueIDs(namespace string) (ids []string) {
	s.t.Helper()
	for _, kind := range []string{"ordered", "shuffled"} {
		a := s.Service().Post("/v1/ids/"+namespace, `{"count": 5000, "kind": "`+kind+`"}`).Want(http.StatusOK)
		ids = append(ids, rig.As[struct{ IDs []string }](a).IDs...)
	}
	return ids
}

func (s *shop) awaitStop(cause string) {
	s.t.Helper()
	testbed.Eventually(s.t, "the installation stops because "+cause, func() bool {
		a := s.For("anybody").Get("/v1/me/claims")
		return a.Status == http.StatusServiceUnavailable && strings.Contains(string(a.Body), cause)
	})
}

// awaitSale waits until a user's claim is confirmed.
func (s *shop) awaitSale(user, coupon string) {
	s.t.Helper()
	testbed.Eventually(s.t, "the sale goes on", func() bool {
		status := s.For(user).Claim(coupon).Status
		return status == http.StatusCreated || status == http.StatusOK
	})
}

func (s *shop) resume(options string) resume.Outcome {
	s.t.Helper()
	return rig.As[resume.Outcome](s.Admin().Post("/v1/admin/resume", options).Want(http.StatusOK))
}

// command runs the command line with the shop's settings.
func (s *shop) command(args ...string) (output string, err error) {
	cmd := exec.Command(rig.Program(s.t, "doorbuster"), args...)
	cmd.Env = slices.Concat(s.Env, []string{"DOORBUSTER_URL=" + s.URL, "DOORBUSTER_ADMIN_KEY=" + rig.AdminKey})
	printed, err := cmd.CombinedOutput()
	return string(printed), err
}

func wantLosses(t *testing.T, got resume.Outcome, want ...resume.Loss) {
	t.Helper()
	if !slices.Equal(got.Coupons, want) {
		t.Fatalf("the losses are %+v, want %+v", got.Coupons, want)
	}
}

func wantDistinct(t *testing.T, what string, values ...[]string) {
	t.Helper()
	all := slices.Sorted(slices.Values(slices.Concat(values...)))
	if repeats := len(all) - len(slices.Compact(all)); repeats > 0 {
		t.Errorf("%d %s were given out twice", repeats, what)
	}
}

func codesOf(claims []ledger.Claim) (codes []string) {
	for _, c := range claims {
		codes = append(codes, c.Code)
	}
	return codes
}
