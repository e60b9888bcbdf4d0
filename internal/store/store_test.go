package store_test

import (
	"testing"

	"doorbuster/internal/store"
	"doorbuster/internal/testbed"
)

func TestMain(m *testing.M) { testbed.Main(m) }

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func exec(t *testing.T, db store.Querier, sql string, args ...any) {
	t.Helper()
	_, err := db.Exec(t.Context(), sql, args...)
	must(t, err)
}

func scalar[T any](t *testing.T, db store.Querier, sql string) (value T) {
	t.Helper()
	must(t, db.QueryRow(t.Context(), sql).Scan(&value))
	return value
}

func openRedis(t *testing.T, mode store.RedisMode, url string) *store.Redis {
	t.Helper()
	client, err := store.OpenRedis(store.RedisConfig{URL: url, Mode: mode})
	must(t, err)
	t.Cleanup(func() { client.Close() })
	return client
}
