// Package keys tests what each key may see and change, and what the action log says of it.
package keys

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"doorbuster/e2e/rig"
	"doorbuster/internal/admin"
	"doorbuster/internal/admin/actionlog"
	"doorbuster/internal/kit/page"
	"doorbuster/internal/ledger"
	"doorbuster/internal/testbed"
)

func TestMain(m *testing.M) { testbed.Main(m) }

// brandA confines a key to the coupons of one brand. All that belongs to the other has "rival" in its name.
const brandA = `, "coupons": ["brand-a-*"]`

type shop struct {
	*rig.API
	t    *testing.T
	site *rig.Site
}

func newShop(t *testing.T) shop {
	t.Helper()
	t.Parallel()
	site := rig.New(t)
	site.Mail()
	return shop{site.Serve(), t, site}
}

// issue makes a key. more is further fields, each after a comma.
func (s shop) issue(name, role, more string) admin.Key {
	s.t.Helper()
	return rig.As[admin.Key](s.Admin().Post("/v1/admin/keys", fmt.Sprintf(`{"name": %q, "role": %q%s}`, name, role, more)).Want(http.StatusCreated))
}

// narrow returns a caller who is confined to brand A, and whose name is "narrow" and the role.
func (s shop) narrow(role string) rig.Caller {
	s.t.Helper()
	return s.Bearer(s.issue("narrow "+role, role, brandA).Secret)
}

func (s shop) claim(coupon, user string) ledger.Claim {
	s.t.Helper()
	return rig.As[ledger.Claim](s.For(user).Claim(coupon).Want(http.StatusCreated))
}

func (s shop) actions(query string) []actionlog.Action {
	s.t.Helper()
	return rig.As[page.Page[actionlog.Action]](s.Admin().Get("/v1/admin/actions?limit=1000&" + query).Want(http.StatusOK)).Items
}

func (s shop) exec(sql string) {
	s.t.Helper()
	if _, err := s.site.DB.Pool.Exec(s.t.Context(), sql); err != nil {
		s.t.Fatal(err)
	}
}

func says(a rig.Answer, text string) bool {
	return strings.Contains(strings.ToLower(string(a.Body)), strings.ToLower(text))
}

func (s shop) wantNoRival(a rig.Answer) rig.Answer {
	s.t.Helper()
	if says(a, "rival") {
		s.t.Errorf("a narrow key has learnt of the other brand: %v", a)
	}
	return a
}
