// Package discovery_test uses what helps shoppers find sales, through the API.
package discovery_test

import (
	"testing"

	"doorbuster/e2e/rig"
	"doorbuster/internal/testbed"
)

const (
	listed   = `"listed": true`
	upcoming = `"listed": true, "starts_at": "2100-01-01T00:00:00Z"`
)

func TestMain(m *testing.M) { testbed.Main(m) }

func wipe(t *testing.T, site *rig.Site) {
	t.Helper()
	if err := site.Redis.FlushAll(t.Context()).Err(); err != nil {
		t.Fatal(err)
	}
}

func exec(t *testing.T, site *rig.Site, sql string) {
	t.Helper()
	if _, err := site.DB.Pool.Exec(t.Context(), sql); err != nil {
		t.Fatal(err)
	}
}
