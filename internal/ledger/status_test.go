package ledger_test

import (
	"os"
	"strings"
	"testing"

	"doorbuster/internal/ledger"
	"doorbuster/internal/testbed"
)

// The table of statuses cannot feed a released migration or the manual, so they are checked against it.
func TestStatusesAgreeWithTheSchemaAndTheManual(t *testing.T) {
	t.Parallel()
	db := testbed.Postgres(t).Pool
	manual, err := os.ReadFile("../../docs/integrating/api.md")
	if err != nil {
		t.Fatal(err)
	}
	for i, facts := range ledger.Statuses {
		_, err := db.Exec(t.Context(), `INSERT INTO claims (id, unit, claimed_at, slot, user_limit, holds, shown, coupon_id, user_id, status)
			VALUES ($1, $1, now(), 0, 1, $2, false, 'c', $3, $3)`, i, facts.Stands, facts.Status)
		if (err == nil) != facts.Recorded {
			t.Errorf("storing a claim that is %s gave %v", facts.Status, err)
		}
		if !strings.Contains(string(manual), "`"+string(facts.Status)+"`") {
			t.Errorf("docs/integrating/api.md lacks the status %s", facts.Status)
		}
	}
}
