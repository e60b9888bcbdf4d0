// Package notices tests event streams, the inbox and webhooks from the outside.
package notices

import (
	"fmt"
	"net/http"
	"slices"
	"testing"

	"doorbuster/e2e/rig"
	"doorbuster/internal/ledger"
	"doorbuster/internal/testbed"
)

func TestMain(m *testing.M) { testbed.Main(m) }

func claim(api *rig.API, user, coupon string) ledger.Claim {
	return rig.As[ledger.Claim](api.For(user).Claim(coupon).Want(http.StatusCreated))
}

// claimSoon waits for a unit that is on its way back on sale.
func claimSoon(t *testing.T, api *rig.API, user, coupon string) ledger.Claim {
	t.Helper()
	var answer rig.Answer
	testbed.Eventually(t, user+" gets a unit", func() bool {
		answer = api.For(user).Claim(coupon)
		return answer.Status == http.StatusCreated || answer.Status == http.StatusOK
	})
	return rig.As[ledger.Claim](answer)
}

// act pays, extends or cancels a claim.
func act(api *rig.API, c ledger.Claim, verb, body string) {
	api.Service().Post(fmt.Sprintf("/v1/claims/%d/%s", c.ID, verb), body).Want(http.StatusOK)
}

func wantList(t *testing.T, got []string, want ...string) {
	t.Helper()
	if !slices.Equal(got, want) {
		t.Fatalf("got  %q\nwant %q", got, want)
	}
}
