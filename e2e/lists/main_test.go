// Package lists tests the jobs that grant a coupon to a whole list of users, or cancel what they have of it.
package lists

import (
	"fmt"
	"net/http"
	"reflect"
	"strings"
	"testing"

	"doorbuster/e2e/rig"
	"doorbuster/internal/admin/job"
	"doorbuster/internal/ledger"
	"doorbuster/internal/testbed"
)

func TestMain(m *testing.M) { testbed.Main(m) }

const coupons = "/v1/admin/coupons/"

// shop is an API. A test starts the worker when it wants one.
type shop struct {
	*rig.API
	t    *testing.T
	site *rig.Site
}

func newShop(t *testing.T) shop {
	t.Helper()
	t.Parallel()
	site := rig.New(t)
	return shop{site.Serve(), t, site}
}

func equal[T any](t *testing.T, what string, got, want T) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Fatalf("%s: got %+v, want %+v", what, got, want)
	}
}

func (s shop) putList(id string, users ...string) {
	s.t.Helper()
	if a := s.Admin().Do(http.MethodPut, "/v1/admin/audiences/"+id, "user_id\n"+strings.Join(users, "\n")); a.Status >= 300 {
		s.t.Fatal(a)
	}
}

func naming(list string) string { return fmt.Sprintf(`{"audience": %q, "reason": "as agreed"}`, list) }

// start asks for a job. route is a coupon's id, a slash, and grants or cancellations.
func (s shop) start(route, list string) job.Progress {
	s.t.Helper()
	return rig.As[job.Progress](s.Admin().Post(coupons+route, naming(list)).Want(http.StatusAccepted))
}

func (s shop) try(route, list string) job.Progress {
	s.t.Helper()
	return rig.As[job.Progress](s.Admin().Post(coupons+route+"?dry_run=true", naming(list)).Want(http.StatusOK))
}

func pathOf(p job.Progress) string { return fmt.Sprint("/v1/admin/jobs/", p.ID) }

func (s shop) await(p job.Progress) job.Progress {
	s.t.Helper()
	testbed.Eventually(s.t, "the job is over", func() bool {
		p = rig.As[job.Progress](s.Admin().Get(pathOf(p)).Want(http.StatusOK))
		return !p.UnderWay()
	})
	return p
}

// summary has a job's figures, and the first page of those whom it has passed over.
func summary(p job.Progress) string {
	text := fmt.Sprintf("%d of %d users, %d claims, %d entries", p.Handled, p.Users, p.Claims, p.Entries)
	for _, one := range p.PassedOver.Items {
		user, _, _ := strings.Cut(one.User, ":") // the rest of an alias is random
		text += fmt.Sprintf("; %s %s", user, one.Reason)
	}
	return text
}

func (s shop) claim(coupon, user string) ledger.Claim {
	s.t.Helper()
	return rig.As[ledger.Claim](s.For(user).Claim(coupon).Want(http.StatusCreated))
}

// statuses returns, by user, the statuses of their claims, oldest first.
func (s shop) statuses(coupon string) map[string]string {
	statuses := map[string]string{}
	for _, c := range s.Ledger(coupon) {
		user, _, _ := strings.Cut(c.User, ":")
		statuses[user] = strings.TrimSpace(statuses[user] + " " + string(c.Status))
	}
	return statuses
}

func (s shop) count(query string) (n int) {
	s.t.Helper()
	if err := s.site.DB.Pool.QueryRow(s.t.Context(), query).Scan(&n); err != nil {
		s.t.Fatal(err)
	}
	return n
}

func (s shop) exec(statement string) {
	s.t.Helper()
	if _, err := s.site.DB.Pool.Exec(s.t.Context(), statement); err != nil {
		s.t.Fatal(err)
	}
}

// awaitStep waits until a worker, whose claims cannot be recorded, has queued a whole step of them.
func (s shop) awaitStep(coupon string, claims int64) {
	s.t.Helper()
	testbed.Eventually(s.t, "a step's claims are queued", func() bool { return s.View(coupon).Stock.Queued == claims })
}
