// Package sale tests a sale from the outside, from the upload to the ledger.
package sale

import (
	"fmt"
	"maps"
	"net/http"
	"testing"

	"doorbuster/e2e/rig"
	"doorbuster/internal/ledger"
	"doorbuster/internal/testbed"
)

func TestMain(m *testing.M) { testbed.Main(m) }

func user(i int) string { return fmt.Sprintf("user-%d", i) }

func wantOutcomes(t *testing.T, answers []rig.Answer, want map[string]int) {
	t.Helper()
	if got := rig.Outcomes(answers); !maps.Equal(got, want) {
		t.Fatalf("outcomes are %v, want %v", got, want)
	}
}

// wantLedger checks that the ledger holds the claims in the answers and no
// others, each confirmed, and that no code went out twice.
func wantLedger(t *testing.T, recorded []ledger.Claim, answers []rig.Answer) {
	t.Helper()
	told := make(map[int64]ledger.Claim)
	for _, a := range answers {
		if a.Status == http.StatusCreated || a.Status == http.StatusOK {
			c := rig.As[ledger.Claim](a)
			told[c.ID] = c
		}
	}
	if len(recorded) != len(told) {
		t.Fatalf("the ledger has %d claims and the answers %d", len(recorded), len(told))
	}
	codes := make(map[string]bool)
	for _, c := range recorded {
		answer := told[c.ID]
		if c.Status != ledger.Confirmed || c.User != answer.User || c.Code != answer.Code || !c.ClaimedAt.Equal(answer.ClaimedAt) {
			t.Fatalf("the ledger has %+v, and the answer was %+v", c, answer)
		}
		if c.Code == "" || codes[c.Code] {
			t.Fatalf("code %q is missing or went out twice", c.Code)
		}
		codes[c.Code] = true
	}
}
