package sale

import (
	"net/http"
	"slices"
	"strings"
	"testing"

	"doorbuster/e2e/rig"
	"doorbuster/internal/fleet"
	"doorbuster/internal/lock"
	"doorbuster/internal/stock"
	"doorbuster/internal/testbed"
)

func TestTermIsRefusedWhileAnInstanceLivesThatDoesNotKnowIt(t *testing.T) {
	t.Parallel()
	site := rig.New(t)
	api := site.Serve()
	api.Sale("spring", "", 0)
	locker, err := lock.New(lock.Config{Redis: site.Redis.Client, DB: site.DB.Pool, Log: testbed.Logger(t)})
	if err != nil {
		t.Fatal(err)
	}
	defer locker.Close()
	old, err := fleet.Join(t.Context(), fleet.Config{
		Redis: site.Redis.Client, Locker: locker, Role: fleet.Worker, Version: "v0", Log: testbed.Logger(t),
		Terms: slices.DeleteFunc(stock.KnownTerms(), func(name string) bool { return name == "max_rate" }),
	})
	if err != nil {
		t.Fatal(err)
	}
	defer old.Leave()

	const url = "/v1/admin/coupons/spring"
	api.Admin().Post("/v1/admin/coupons", `{"id": "paced", "name": "Paced", "max_rate": 5}`).Refused(http.StatusConflict, "wrong_state")
	refusal := api.Admin().Patch(url, `{"max_rate": 5}`).Refused(http.StatusConflict, "wrong_state")
	if text := string(refusal.Body); !strings.Contains(text, "max_rate") || !strings.Contains(text, old.ID()) {
		t.Errorf("the refusal names no cause: %s", text)
	}
	api.Admin().Patch(url, `{"paused": true, "per_ip_limit": 5}`).Want(http.StatusOK)

	old.Leave()
	api.Admin().Patch(url, `{"max_rate": 5}`).Want(http.StatusOK)
}
