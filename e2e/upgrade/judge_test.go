//go:build upgrade

package upgrade

import (
	"slices"
	"strings"
	"testing"

	"doorbuster/e2e/rig"
	"doorbuster/internal/testbed"
)

func awaitDrained(t *testing.T, api *rig.API, coupon string) {
	t.Helper()
	testbed.Eventually(t, "the queue of "+coupon+" is drained", func() bool {
		return readStock(api, coupon).Queued == 0
	})
}

// judgeSoldOut checks that a coupon's units went to exactly the claims that users were told of.
func judgeSoldOut(t *testing.T, api *rig.API, coupon string, acknowledged []claim) {
	t.Helper()
	awaitDrained(t, api, coupon)
	ledger := slices.DeleteFunc(readLedger(api, coupon), func(c claim) bool { return c.Status == "rejected" })
	wantRecorded(t, ledger, acknowledged)
	wantEachUnitOnce(t, coupon, ledger)
	if len(ledger) != len(acknowledged) {
		t.Errorf("%s: the ledger has %d claims, and %d were acknowledged", coupon, len(ledger), len(acknowledged))
	}
	if got := readStock(api, coupon); got != (stock{Total: storedUnits, Claimed: storedUnits}) {
		t.Errorf("%s: the stock is %+v, want all %d units claimed", coupon, got, storedUnits)
	}
	report := readAudit(api, coupon)
	if !report.OK || len(report.Unchecked) > 0 {
		t.Errorf("%s: the audit says %+v", coupon, report)
	}
}

// wantRecorded checks that the ledger has each claim, with the code that its user saw.
func wantRecorded(t *testing.T, ledger, acknowledged []claim) {
	t.Helper()
	byID := make(map[string]claim)
	for _, c := range ledger {
		byID[c.ID] = c
	}
	for _, told := range acknowledged {
		recorded := byID[told.ID]
		codeChanged := told.Code != "" && recorded.Code != told.Code
		if recorded.User != told.User || recorded.Status == "rejected" || codeChanged {
			t.Fatalf("a user was told %+v, but the ledger has %+v", told, recorded)
		}
	}
}

// wantEachUnitOnce counts cancelled claims too: these tests cancel only shown codes, which keep their unit.
func wantEachUnitOnce(t *testing.T, coupon string, ledger []claim) {
	t.Helper()
	sold := 0
	codes := make(map[string]bool)
	for _, c := range ledger {
		if c.Status == "expired" {
			continue
		}
		if c.Code != "" && codes[c.Code] {
			t.Errorf("%s: the code %s went out twice", coupon, c.Code)
		}
		codes[c.Code] = true
		sold++
	}
	if sold != storedUnits {
		t.Errorf("%s: %d claims have a unit, want %d", coupon, sold, storedUnits)
	}
}

func wantText(t *testing.T, said, text string) {
	t.Helper()
	if !strings.Contains(said, text) {
		t.Errorf("want %q in %s", text, said)
	}
}
