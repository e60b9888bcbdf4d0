package sale

import (
	"strings"
	"testing"

	"doorbuster/e2e/rig"
)

func TestTheExampleOfSeveralUnitsWorks(t *testing.T) {
	t.Parallel()
	output := runExamples(t, rig.New(t).Serve(), "docs/integrating/quantities.md")
	for _, want := range []string{`"too_few_left"`, `"remaining":2`, `"code":"SEAT-1","status"`, `"code":"SEAT-3","status"`, `"amount":13500`} {
		if strings.Count(output, want) != 1 {
			t.Errorf("the example did not give %s once:\n%s", want, output)
		}
	}
}
