package sale

import (
	"net/http"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"

	"doorbuster/e2e/rig"
	"doorbuster/internal/testbed"
)

// wantRefusedStart asks that both programs end, and that the doctor fails, with these words.
func wantRefusedStart(t *testing.T, site *rig.Site, says string, env ...string) {
	t.Helper()
	for _, name := range []string{"api", "worker"} {
		p := site.Launch(name, append(env, "DOORBUSTER_HTTP_ADDR="+testbed.FreeAddr(t))...)
		testbed.Eventually(t, "the "+name+" refuses to start", p.Exited)
		if p.Wait() != 1 || !strings.Contains(p.Output(), says) {
			t.Errorf("the %s said:\n%s", name, p.Output())
		}
	}
	wantDoctorToFail(t, site, says, env...)
}

func wantDoctorToFail(t *testing.T, site *rig.Site, says string, env ...string) {
	t.Helper()
	if output, err := doctor(t, site, env...); err == nil || !strings.Contains(output, says) {
		t.Errorf("the doctor ended with %v, and said:\n%s", err, output)
	}
}

func doctor(t *testing.T, site *rig.Site, env ...string) (string, error) {
	cmd := exec.Command(rig.Program(t, "doorbuster"), "doctor", "--json")
	cmd.Env = slices.Concat(site.Env, env)
	output, err := cmd.CombinedOutput()
	return string(output), err
}

// asUser makes a Redis user, and returns the setting that connects as it.
func asUser(t *testing.T, site *rig.Site, rules string) string {
	t.Helper()
	command := []any{"acl", "setuser", "app", "reset", "on", ">pw"}
	for rule := range strings.FieldsSeq(rules) {
		command = append(command, rule)
	}
	if err := site.Redis.Client.Do(t.Context(), command...).Err(); err != nil {
		t.Fatal(err)
	}
	return "DOORBUSTER_REDIS_URL=redis://app:pw@" + site.Redis.Addr
}

func awaitUnready(t *testing.T, api *rig.API, says string) {
	t.Helper()
	testbed.Eventually(t, "readiness says: "+says, func() bool {
		a := api.Anybody().Get("/readyz")
		return a.Status == http.StatusServiceUnavailable && strings.Contains(string(a.Body), says)
	})
}

func TestTheDocumentedACLIsEnough(t *testing.T) {
	t.Parallel()
	site := rig.New(t)
	rules := regexp.MustCompile(`ACL SETUSER doorbuster on >PASSWORD (.*)`).FindStringSubmatch(readDoc(t, "docs/operating/operations.md"))
	if rules == nil {
		t.Fatal("the page has no ACL")
	}
	user := asUser(t, site, rules[1])
	api := site.StartAPI(user)
	site.StartWorker(user)

	api.Admin().Do(http.MethodPut, "/v1/admin/audiences/gold", "user_id\nann\nbob\n").Want(http.StatusCreated)
	api.Sale("spring", `"shards": 2, "listed": true, "per_ip_limit": 5, "max_rate": 100, "audience": {"any_of": ["gold"]}`, 2)
	api.Admin().Do(http.MethodPut, "/v1/admin/coupons/spring/stores", `{"stores": [{"name": "Mitte", "latitude": 52.5, "longitude": 13.4}]}`).Want(http.StatusOK)
	ann := api.Shopper("ann")
	ann.Get("/v1/coupons?near=52.5,13.4").Want(http.StatusOK)
	code := rig.As[struct{ Code string }](ann.Claim("spring").Want(http.StatusCreated)).Code
	api.Service().Post("/v1/codes/redeem", `{"order_ref": "o1", "code": "`+code+`"}`).Want(http.StatusOK)
	ann.Post("/v1/me/check-ins", "").Want(http.StatusCreated)
	for _, path := range []string{"/v1/coupons/spring", "/v1/me/claims", "/v1/me/wishes", "/v1/trending"} {
		ann.Get(path).Want(http.StatusOK)
	}
	api.Admin().Post("/v1/admin/coupons/spring/rebuild", "").Want(http.StatusOK)
	for _, path := range []string{"/v1/admin/coupons/spring/audit", "/v1/admin/coupons/spring/funnel", "/v1/admin/locks"} {
		api.Admin().Get(path).Want(http.StatusOK)
	}
	api.Shopper("bob").Claim("spring").Want(http.StatusCreated)
	api.Ledger("spring")

	denied, err := site.Redis.Client.Do(t.Context(), "acl", "log").Slice()
	if err != nil || len(denied) > 0 {
		t.Errorf("Redis denied %v: %v", denied, err)
	}
	if output, err := doctor(t, site, user); err != nil {
		t.Errorf("the doctor said:\n%s", output)
	}
}

func TestUserThatLacksACommandOrAKeyIsRefusedAtStart(t *testing.T) {
	t.Parallel()
	site := rig.New(t)
	wantRefusedStart(t, site, "may not run LTRIM", asUser(t, site, "~* &* +@all -ltrim"))
	wantRefusedStart(t, site, "lacks a permission", asUser(t, site, "~doorbuster:* &* +@all"))
}

func TestUserThatIsDeniedINFOCanSellAndBeExamined(t *testing.T) {
	t.Parallel()
	site := rig.New(t)
	denied := asUser(t, site, "~* &* +@all -info -config")
	api := site.StartAPI(denied)
	site.StartWorker(denied)
	api.Admin().Do(http.MethodPut, "/v1/admin/audiences/gold", `["ann", "bob", "cy"]`).Want(http.StatusCreated)
	api.Sale("spring", `"shards": 2, "audience": {"any_of": ["gold"]}`, 2)

	first := api.For("ann").Claim("spring").Want(http.StatusCreated)
	api.Admin().Post("/v1/admin/coupons/spring/rebuild", "").Want(http.StatusOK)
	second := api.For("bob").Claim("spring").Want(http.StatusCreated)
	api.For("cy").Claim("spring").Refused(http.StatusConflict, "sold_out")
	wantLedger(t, api.Ledger("spring"), []rig.Answer{first, second})
	api.WantSound("spring")
	if output, err := doctor(t, site, denied); err != nil || !strings.Contains(output, "does not answer INFO") {
		t.Errorf("the doctor ended with %v, and said:\n%s", err, output)
	}
}

func TestDatabaseNumberIsRefusedOnCluster(t *testing.T) {
	t.Parallel()
	site := rig.New(t)
	wantRefusedStart(t, site, "a Cluster has only database 0", "DOORBUSTER_REDIS_MODE=cluster", "DOORBUSTER_REDIS_URL="+site.Redis.URL+"/3")
}

func TestReadinessAndTheDoctorTryAWrite(t *testing.T) {
	t.Parallel()
	site := rig.New(t)
	api, worker := site.StartAPI(), site.StartWorker()
	site.Redis.ConfigSet(t.Context(), "min-replicas-to-write", "1")
	awaitUnready(t, api.API, "min-replicas-to-write")
	awaitUnready(t, worker.Metrics, "min-replicas-to-write")
	wantDoctorToFail(t, site, "min-replicas-to-write")

	site.Redis.ConfigSet(t.Context(), "min-replicas-to-write", "0")
	api.Anybody().Get("/readyz").Want(http.StatusOK)
}

func TestTwoInstallationsNeverShareARedis(t *testing.T) {
	t.Parallel()
	const foreign = "belongs to another Doorbuster installation"
	production := rig.New(t)
	staging := rig.On(t, "DOORBUSTER_REDIS_URL="+production.Redis.URL, "DOORBUSTER_DATABASE_URL="+testbed.EmptyPostgres(t).URL)
	shop := production.StartAPI()
	shop.Sale("spring", "", 3)
	shop.For("ann").Claim("spring").Want(http.StatusCreated)
	wantRefusedStart(t, staging, foreign)

	// After a wipe staging gets there first.
	shop.Signal(syscall.SIGSTOP)
	production.Redis.FlushAll(t.Context())
	trial := staging.StartAPI()
	trial.Sale("spring", "", 0)
	trial.Admin().Post("/v1/admin/coupons/spring/batches?online=true", "TRIAL-1\nTRIAL-2\n").Want(http.StatusCreated)
	shop.Signal(syscall.SIGCONT)
	shop.For("bob").Claim("spring").Refused(http.StatusServiceUnavailable, "unavailable")
	awaitUnready(t, shop.API, foreign)
	shop.Admin().Patch("/v1/admin/coupons/spring", `{"paused": false}`).Refused(http.StatusServiceUnavailable, "unavailable")
	if got := trial.For("eve").Claim("spring").Want(http.StatusCreated); !strings.Contains(string(got.Body), "TRIAL-1") {
		t.Error(got)
	}

	// Production takes it back, as the manual says.
	trial.Kill()
	production.Redis.FlushAll(t.Context())
	var got rig.Answer
	testbed.Eventually(t, "production sells again", func() bool {
		got = shop.For("bob").Claim("spring")
		return got.Status/100 == 2
	})
	if !strings.Contains(string(got.Body), "SPRING-1") {
		t.Error(got)
	}
}
