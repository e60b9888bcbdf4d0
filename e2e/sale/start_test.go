package sale

import (
	"net/http"
	"strings"
	"testing"

	"doorbuster/e2e/rig"
	"doorbuster/internal/testbed"
)

func TestBadSettingsAreNamedAndSecretsAreNot(t *testing.T) {
	t.Parallel()
	site := rig.New(t)
	for _, c := range []struct{ setting, says string }{
		{"DOORBUSTER_ADMIN_KEY=", "DOORBUSTER_ADMIN_KEY: is not set"},
		{"DOORBUSTER_ADMIN_KEY=hunter2", "DOORBUSTER_ADMIN_KEY"},
		{"DOORBUSTER_DATABASE_URL=", "DOORBUSTER_DATABASE_URL"},
		{"DOORBUSTER_DATABASE_URL=postgres://u:hunter2@[bad", "DOORBUSTER_DATABASE_URL"},
		{"DOORBUSTER_REDIS_URL=ftp://:hunter2@127.0.0.1", "DOORBUSTER_REDIS_URL"},
		{"DOORBUSTER_REDIS_MODE=ring", "DOORBUSTER_REDIS_MODE"},
		{"DOORBUSTER_JWKS_URL=keys.json", "DOORBUSTER_JWT_ISSUER is not set"},
		{"DOORBUSTER_JWT_SECRET=hunter2", "DOORBUSTER_JWT_SECRET has fewer than 32 bytes"},
		{"DOORBUSTER_OIDC_CLIENT_SECRET=hunter2", "DOORBUSTER_OIDC_CLIENT_SECRET: must be"},
		{"DOORBUSTER_OIDC_ISSUER=https://u:hunter2@127.0.0.1", "DOORBUSTER_OIDC_ISSUER: must be"},
		{"DOORBUSTER_OIDC_CLIENT_ID=doorbuster", "DOORBUSTER_OIDC_CLIENT_SECRET: must be"},
		{"DOORBUSTER_OIDC_ROLES=it=admin", `"it" has the role "admin"`},
		{"DOORBUSTER_CORS_ORIGINS=https://shop.example/", "DOORBUSTER_CORS_ORIGINS"},
		{"DOORBUSTER_TRUSTED_PROXIES=10.0.0.0/33", "DOORBUSTER_TRUSTED_PROXIES"},
		{"DOORBUSTER_LOCK_REDIS_URLS=redis://:hunter2@127.0.0.1", "DOORBUSTER_LOCK_REDIS_URLS"},
		{"DOORBUSTER_USER_RATE=fast", "DOORBUSTER_USER_RATE"},
		{"DOORBUSTER_HTTP_ADDR=127.0.0.1", "DOORBUSTER_HTTP_ADDR"},
	} {
		p := site.Launch("api", c.setting)
		if code := p.Wait(); code != 1 || !strings.Contains(p.Output(), c.says) || strings.Contains(p.Output(), "hunter2") {
			t.Errorf("%s: exit code %d, and it said:\n%s", c.setting, code, p.Output())
		}
	}
}

func TestOnlyAPolicyThatCanEvictStockIsRefused(t *testing.T) {
	t.Parallel()
	site := rig.New(t)
	for _, policy := range []string{"allkeys-lru", "allkeys-random"} {
		site.Redis.ConfigSet(t.Context(), "maxmemory-policy", policy)
		wantRefusedStart(t, site, "noeviction")
	}
	site.Redis.ConfigSet(t.Context(), "maxmemory-policy", "volatile-lru")
	api := site.StartAPI()
	site.StartWorker()
	api.Sale("spring", "", 1)
	api.For("ann").Claim("spring").Want(http.StatusCreated)
	if output, err := doctor(t, site); err != nil {
		t.Errorf("the doctor said:\n%s", output)
	}
}

func TestProgramsWaitForAServerThatIsStillStarting(t *testing.T) {
	t.Parallel()
	site := rig.New(t)
	site.Redis.Kill()
	p := site.Launch("worker")
	testbed.Eventually(t, "the worker waits", func() bool { return strings.Contains(p.Output(), "waiting for a server") })
	site.Redis.Start()
	testbed.Eventually(t, "the worker is ready", func() bool { return p.Metrics.Anybody().Get("/readyz").Status == http.StatusOK })

	site.Redis.Kill()
	p.Metrics.Anybody().Get("/readyz").Refused(http.StatusServiceUnavailable, "unavailable")
	p.Metrics.Anybody().Get("/healthz").Want(http.StatusOK)
}

func TestAdminOperationsWorkOverAQuorumOfLockServers(t *testing.T) {
	t.Parallel()
	servers := []*testbed.RedisServer{testbed.Redis(t), testbed.Redis(t), testbed.Redis(t)}
	api := rig.New(t).StartAPI("DOORBUSTER_LOCK_REDIS_URLS=" + servers[0].URL + "," + servers[1].URL + "," + servers[2].URL)
	servers[0].Kill()
	api.Sale("quorum", "", 1)
	servers[1].Kill()
	api.Admin().Patch("/v1/admin/coupons/quorum", `{"name": "new"}`).Refused(http.StatusServiceUnavailable, "unavailable")
	api.For("ann").Claim("quorum").Want(http.StatusCreated)
}
