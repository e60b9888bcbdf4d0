package sale

import (
	"strings"
	"testing"

	"doorbuster/e2e/rig"
)

func TestTheExamplesForListsWork(t *testing.T) {
	t.Parallel()
	site := rig.New(t)
	api := site.Serve()
	site.Work()
	output := runExamples(t, api, "docs/selling/lists.md")
	rest := output
	for _, want := range []string{
		"Dry run for 3 users: 3 granted.", "#] 3 of 3 users", "Job 1 is done, after 3 of 3 users: 3 granted.", ",ann,T-",
		"1 cancelled, 0 withdrawn.", "eve   no_claim", `"kind":"cancellation"`,
	} {
		var found bool
		if _, rest, found = strings.Cut(rest, want); !found {
			t.Fatalf("the examples gave no %s in its turn:\n%s", want, output)
		}
	}
}
