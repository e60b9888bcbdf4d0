package sale

import (
	"encoding/json"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"testing"

	"github.com/kelseyhightower/envconfig"

	"doorbuster/e2e/rig"
	"doorbuster/internal/app"
	"doorbuster/internal/cli/rehearse"
	"doorbuster/internal/testbed"
)

func readDoc(t *testing.T, name string) string {
	text, err := os.ReadFile("../../" + name)
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

// runExamples runs a page's shell examples, but those that start the stack, as one script.
func runExamples(t *testing.T, api *rig.API, page string, env ...string) string {
	var script strings.Builder
	for _, block := range regexp.MustCompile("(?s)```sh\n(.*?)```").FindAllStringSubmatch(readDoc(t, page), -1) {
		if !strings.HasPrefix(block[1], "make ") {
			script.WriteString(strings.ReplaceAll(block[1], "source .data/env", ""))
		}
	}
	shell := exec.Command("bash", "-e", "-o", "pipefail", "-c", script.String())
	shell.Env = env
	shell.Env = append(shell.Env, "PATH="+filepath.Dir(rig.Program(t, "doorbuster"))+":"+os.Getenv("PATH"), "DOORBUSTER_URL="+api.URL,
		"DOORBUSTER_ADMIN_KEY="+rig.AdminKey, "DOORBUSTER_SERVICE_KEY="+rig.ServiceKey, "DOORBUSTER_JWT_SECRET="+rig.JWTSecret)
	output, err := shell.CombinedOutput()
	if err != nil {
		t.Fatalf("%s: %v\n%s", page, err, output)
	}
	return string(output)
}

func TestTheManualsExamplesWork(t *testing.T) {
	t.Parallel()
	var mu sync.Mutex
	var heard []byte
	receiver := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		mu.Lock()
		defer mu.Unlock()
		heard = append(heard, body...)
	}))
	defer receiver.Close()
	site, private := rig.New(t), rig.AllowLocalWebhooks
	api := site.Serve(private)
	site.Work(private)

	if output := runExamples(t, api, "README.md"); !strings.Contains(output, `"code":"SPRING-1"`) {
		t.Errorf("the README's lines gave:\n%s", output)
	}
	tutorial := runExamples(t, api, "docs/tutorial.md", "TMPDIR="+t.TempDir())
	for _, want := range []string{`"remaining":5`, `"redeemable":true`, `"redeemed_for":"order-501"`, `"already_redeemed"`, "5 units, 4 available, 1 claimed"} {
		if !strings.Contains(tutorial, want) {
			t.Errorf("the tutorial gave no %s:\n%s", want, tutorial)
		}
	}
	if output := runExamples(t, api, "docs/integrating/integration.md", "HOOK_URL="+receiver.URL); !strings.Contains(output, `"status":"redeemed"`) {
		t.Errorf("the examples gave:\n%s", output)
	}

	campaigns := runExamples(t, api, "docs/selling/campaigns.md")
	for _, want := range []string{
		`"already_entered"`, `"coupon_id":"runner-43"`, `"coupon_id":"preview"`, `"not_started"`,
		`"redeemed_for":"order-1"`, `"next_round_at"`, `"limit_reached"`, `"valid_until":"2099-12-31T23:00:00Z"`, `"pin":"0042"`, "opens at 2099-11-27T09:00:00Z",
	} {
		if !strings.Contains(campaigns, want) {
			t.Errorf("the campaigns gave no %s:\n%s", want, campaigns)
		}
	}

	// A rehearsal comes before the last event, and the shop must not hear of it.
	bench := exec.Command(rig.Program(t, "doorbuster"), "bench", "--json", "--url", api.URL, "--codes", "300", "--users", "500", "--shards", "2")
	bench.Env = []string{"DOORBUSTER_ADMIN_KEY=" + rig.AdminKey, "DOORBUSTER_SERVICE_KEY=" + rig.ServiceKey}
	var outcome rehearse.Outcome
	if output, err := bench.Output(); err != nil || json.Unmarshal(output, &outcome) != nil || outcome.Recorded != 300 {
		t.Fatalf("the rehearsal gave %v: %s", err, output)
	}
	if left := api.View(outcome.Coupon); left.Stock.Total != 0 || left.ArchivedAt == nil {
		t.Errorf("the rehearsal left %+v", left)
	}
	api.Admin().Delete("/v1/admin/coupons/welcome?purge=true").Refused(http.StatusConflict, "wrong_state")
	api.For("the-last").Claim("welcome").Want(http.StatusCreated)
	testbed.Eventually(t, "the shop has heard of the rollback and the last claim", func() bool {
		mu.Lock()
		defer mu.Unlock()
		if strings.Contains(string(heard), outcome.Coupon) {
			t.Fatal("the shop heard of the rehearsal")
		}
		return strings.Contains(string(heard), "claim.rolled_back") && strings.Contains(string(heard), "the-last")
	})
}

func TestEverySettingIsInTheManual(t *testing.T) {
	t.Parallel()
	var names strings.Builder
	if err := envconfig.Usagef("", new(app.Settings), &names, "{{range .}}{{usage_key .}} {{end}}"); err != nil || names.Len() == 0 {
		t.Fatalf("no settings were listed: %v", err)
	}
	for name := range strings.FieldsSeq(names.String()) {
		if !strings.Contains(readDoc(t, "docs/operating/settings.md"), "`"+name+"`") {
			t.Errorf("docs/operating/settings.md lacks %s", name)
		}
	}
}

func TestTheCheckoutsExamplesWork(t *testing.T) {
	t.Parallel()
	api := rig.New(t).Serve()
	api.Sale("spring", "", 0)
	api.Admin().Post("/v1/admin/coupons/spring/batches?online=true", "code\nA1\n").Want(http.StatusCreated)
	api.For("u1").Claim("spring").Want(http.StatusCreated)
	output := runExamples(t, api, "docs/integrating/orders.md")
	rest := output
	for _, want := range []string{`"reserved_for":"order-9"`, `"reason":"reserved"`, `"redemption":{"amount":4490`, `"redeemable":true`} {
		var found bool
		if _, rest, found = strings.Cut(rest, want); !found {
			t.Fatalf("the examples gave no %s in its turn:\n%s", want, output)
		}
	}
}
