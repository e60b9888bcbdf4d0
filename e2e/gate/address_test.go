package gate

import (
	"net/http"
	"strings"
	"testing"

	"doorbuster/e2e/rig"
)

func wantNamed(t *testing.T, a rig.Answer, name string) {
	t.Helper()
	if !strings.Contains(string(a.Body), name) {
		t.Errorf("%v does not name %s", a, name)
	}
}

func TestCapNeedsTheUsersAddressFromTheBackend(t *testing.T) {
	t.Parallel()
	api := rig.New(t).Serve()
	api.Sale("cap", `"per_ip_limit": 1`, 5)
	api.Sale("line", `"per_ip_limit": 1, "allocation": "line", "starts_at": "2999-01-01T00:00:00Z"`, 5)
	api.Sale("shared", `"per_ip_limit": 1, "kind": "shared", "code": "SPRING"`, 0)
	api.Admin().Post("/v1/admin/coupons/shared/batches?online=true", `{"quantity": 5}`).Want(http.StatusCreated)
	const use = `{"code": "SPRING", "user_id": "ann"`
	for _, address := range []string{"", "192.0.2.1:443", "unknown"} {
		ann := api.For("ann").With("X-User-IP", address)
		for _, a := range []rig.Answer{
			ann.Claim("cap"), ann.Post("/v1/coupons/line/entries", ""),
			ann.Post("/v1/codes/check", use+`}`), ann.Post("/v1/codes/redeem", use+`, "order_ref": "o"}`),
		} {
			wantNamed(t, a.Refused(http.StatusUnprocessableEntity, "invalid"), "X-User-IP")
		}
	}
	ann := api.For("ann").With("X-User-IP", "192.0.2.1")
	ann.Post("/v1/codes/redeem", use+`, "order_ref": "o"}`).Want(http.StatusOK)
	ann.Claim("cap").Want(http.StatusCreated)
	api.For("ann").Claim("cap").Want(http.StatusOK) // a repeat takes no place
}

func TestCapGivesNoFinalAnswerBehindAnUnknownProxy(t *testing.T) {
	t.Parallel()
	site := rig.New(t)
	unset, wrong, right := site.Serve(), site.Serve(trusting("10.0.0.0/8")), site.Serve(trusting("127.0.0.1"))
	unset.Sale("cap", `"per_ip_limit": 1`, 5)
	unset.Sale("line", `"per_ip_limit": 1, "allocation": "line", "starts_at": "2999-01-01T00:00:00Z"`, 5)
	unset.Sale("plain", "", 5)
	for i, shopper := range []rig.Caller{
		unset.Shopper("a").With("X-Forwarded-For", "192.0.2.1"),
		unset.Shopper("b").With("Forwarded", "for=192.0.2.1"),
		wrong.Shopper("c").With("X-Forwarded-For", "192.0.2.1"),
		right.Shopper("d").With("X-Real-IP", "192.0.2.1"),
	} {
		for _, a := range []rig.Answer{shopper.Claim("cap"), shopper.Post("/v1/coupons/line/entries", "")} {
			wantNamed(t, a.Refused(http.StatusServiceUnavailable, "unavailable"), "DOORBUSTER_TRUSTED_PROXIES")
		}
		if a := shopper.Claim("plain"); a.Status != http.StatusCreated {
			t.Errorf("shopper %d, with no cap: %v", i, a)
		}
	}
	unset.For("e").With("X-Forwarded-For", "10.0.0.1").With("X-User-IP", "192.0.2.1").Claim("cap").Want(http.StatusCreated)
}
