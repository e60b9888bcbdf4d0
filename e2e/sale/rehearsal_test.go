package sale_test

import (
	"encoding/json"
	"maps"
	"os/exec"
	"testing"

	"doorbuster/e2e/rig"
	"doorbuster/internal/app"
	"doorbuster/internal/cli/rehearse"
)

func TestVisitsAreRehearsed(t *testing.T) {
	t.Parallel()
	site := rig.New(t)
	api := site.Serve(func(s *app.Settings) { s.CORSOrigins = []string{"https://shop.example"} })
	bench := exec.CommandContext(t.Context(), rig.Program(t, "doorbuster"), "bench", "--json", "--url", api.URL, "--codes", "20", "--users", "50", "--visit=1s")
	bench.Env = []string{"DOORBUSTER_ADMIN_KEY=" + rig.AdminKey, "DOORBUSTER_SERVICE_KEY=" + rig.ServiceKey}
	var outcome rehearse.Outcome
	if output, err := bench.Output(); err != nil || json.Unmarshal(output, &outcome) != nil {
		t.Fatalf("the rehearsal gave %v: %s", err, output)
	}
	if want := map[string]int{rehearse.Won: 20, "sold_out": 30}; !maps.Equal(outcome.Answers, want) || outcome.Recorded != 20 {
		t.Errorf("the claims got %v, and %d were recorded", outcome.Answers, outcome.Recorded)
	}
	if want := map[string]int{"ok": 50 * len(rehearse.Widget)}; !maps.Equal(outcome.Others, want) {
		t.Errorf("the other requests got %v, want %v", outcome.Others, want)
	}
}
