package sale

import (
	"net/http"
	"strings"
	"testing"
	"time"

	"doorbuster/e2e/rig"
	"doorbuster/internal/app"
	"doorbuster/internal/auth/ratelimit"
	"doorbuster/internal/testbed"
)

func TestAnswersHoldBehindCachesAndProxies(t *testing.T) {
	t.Parallel()
	site := rig.New(t)
	api := site.Serve(func(s *app.Settings) {
		s.CORSOrigins, s.PathPrefix = []string{"https://shop.example"}, "/deals"
		s.UserRate, s.AddressRate = ratelimit.Rate{Count: 1, Per: time.Hour}, ratelimit.Rate{Count: 1, Per: time.Hour}
	})
	api.Sale("soon", `"starts_at": "2999-01-01T00:00:00Z"`, 1)
	api.Sale("now", "", 1)
	api.Sale("queued", "", 1)

	tag := api.Anybody().Get("/v1/coupons/soon").Header.Get("ETag")
	testbed.Eventually(t, "a countdown's clock is sent afresh", func() bool {
		return api.Anybody().With("If-None-Match", tag).Get("/v1/coupons/soon").Status == http.StatusOK
	})
	for _, path := range []string{"/v1/coupons/soon", "/healthz", "/shop", "/sdk/widget.js"} {
		api.Anybody().Do(http.MethodHead, path, "").Want(http.StatusOK)
	}
	api.Service().Do(http.MethodHead, "/quan/fetch?uid=1&quanId=now", "").Want(http.StatusMethodNotAllowed)
	preflight := api.Anybody().With("Origin", "https://shop.example").With("Access-Control-Request-Method", "POST").
		With("Access-Control-Request-Headers", "traceparent").Do(http.MethodOptions, "/v1/coupons/now/claims", "")
	if preflight.Header.Get("Access-Control-Allow-Origin") == "" {
		t.Error("a preflight with traceparent was refused")
	}
	won := api.Shopper("ann").Claim("now").Want(http.StatusCreated).Header
	if limits := won.Get("RateLimit"); !strings.Contains(limits, `"user"`) || !strings.Contains(limits, `"address"`) {
		t.Errorf("a claim's headers are %v", won)
	}
	site.BlockDrains()
	if place := api.For("bob").Claim("queued").Want(http.StatusAccepted).Header.Get("Location"); !strings.HasPrefix(place, "/deals/v1/") {
		t.Errorf("a pending claim is to be polled at %q", place)
	}
}
