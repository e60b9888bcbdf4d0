package audits

import (
	"encoding/json"
	"strings"
	"testing"

	"doorbuster/e2e/rig"
	"doorbuster/internal/admin/doctor"
	"doorbuster/internal/cli"
	"doorbuster/internal/testbed"
)

func command(t *testing.T, args ...string) (output string, err error) {
	var out strings.Builder
	root := cli.New()
	root.SetArgs(args)
	root.SetOut(&out)
	err = root.ExecuteContext(t.Context())
	return out.String(), err
}

func TestCommandsFailOnWhatTheyFind(t *testing.T) {
	site := rig.New(t)
	api := site.Serve()
	t.Setenv("DOORBUSTER_URL", api.URL)
	t.Setenv("DOORBUSTER_ADMIN_KEY", rig.AdminKey)
	t.Setenv("DOORBUSTER_DATABASE_URL", site.DB.URL)
	t.Setenv("DOORBUSTER_REDIS_URL", site.Redis.URL)
	newSale(t, site, api, "typed", "", 65).unshelve(64, 1)

	for _, step := range []struct {
		line, says string
		fails      bool
	}{
		{"audit typed", "missing 64 - - batch 1 is online", true},
		{"audit typed --json", `"kind":"missing","unit":64`, true},
		{"rebuild typed", "typed is rebuilt: 65 units, 65 available, 0 claimed", false},
		{"audit typed", "typed: 65 units, 65 available, 0 claimed; findings: 0", false},
		{"audit no/such", "", true},
		{"doctor", "failure workers live workers: 0, live APIs: 1 -> start a worker", true},
	} {
		output, err := command(t, strings.Fields(step.line)...)
		if (err != nil) != step.fails || !strings.Contains(strings.Join(strings.Fields(output), " "), step.says) {
			t.Errorf("%s: %v\n%s", step.line, err, output)
		}
	}

	site.Work()
	testbed.Eventually(t, "the doctor is content", func() bool {
		var report doctor.Report
		output, err := command(t, "doctor", "--json")
		return err == nil && json.Unmarshal([]byte(output), &report) == nil && report.OK
	})
}
