// Package campaigns tests shared codes, rounds, groups, codes that expire and gift cards, as a shop runs them.
package campaigns

import (
	"fmt"
	"maps"
	"net/http"
	"strings"
	"testing"

	"doorbuster/e2e/rig"
	"doorbuster/internal/admin/audit"
	"doorbuster/internal/ledger"
	"doorbuster/internal/sale/catalog"
	"doorbuster/internal/testbed"
)

func TestMain(m *testing.M) { testbed.Main(m) }

const coupons = "/v1/admin/coupons/"

// shop is an installation, so far without a worker.
type shop struct {
	*rig.API
	t    *testing.T
	site *rig.Site
}

func newShop(t *testing.T) shop {
	t.Helper()
	t.Parallel()
	site := rig.New(t)
	return shop{site.Serve(rig.AllowLocalWebhooks), t, site}
}

func (s shop) win(user, coupon string) ledger.Claim {
	s.t.Helper()
	return rig.As[ledger.Claim](s.For(user).Claim(coupon).Want(http.StatusCreated))
}

func (s shop) checkout(verb, code, user, ref string) rig.Answer {
	body := fmt.Sprintf(`{"code": %q, "user_id": %q, "order_ref": %q}`, code, user, ref)
	return s.Service().Post("/v1/codes/"+verb, strings.Replace(body, `, "order_ref": ""`, "", 1))
}

func (s shop) status(coupon string) catalog.Status {
	return rig.As[catalog.Status](s.Anybody().Get("/v1/coupons/" + coupon).Want(http.StatusOK))
}

func (s shop) exec(sql string) {
	s.t.Helper()
	if _, err := s.site.DB.Pool.Exec(s.t.Context(), sql); err != nil {
		s.t.Fatal(err)
	}
}

func (s shop) wantOutcomes(answers []rig.Answer, want map[string]int) {
	s.t.Helper()
	if got := rig.Outcomes(answers); !maps.Equal(got, want) {
		s.t.Fatalf("the answers are %v, want %v", got, want)
	}
}

// wantAudit expects a finding that mentions each text, and no other.
func (s shop) wantAudit(coupon string, mentions ...string) {
	s.t.Helper()
	var a rig.Answer
	testbed.Eventually(s.t, "the audit answers", func() bool {
		a = s.Admin().Get(coupons + coupon + "/audit")
		return a.Status == http.StatusOK
	})
	if len(rig.As[audit.Report](a).Findings) != len(mentions) {
		s.t.Error(a)
	}
	wantText(s.t, a, mentions...)
}

func wantText(t *testing.T, a rig.Answer, texts ...string) {
	t.Helper()
	for _, text := range texts {
		if !strings.Contains(string(a.Body), text) {
			t.Errorf("want %s in %v", text, a)
		}
	}
}
