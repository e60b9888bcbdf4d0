package main

import (
	"strings"
	"testing"
)

func TestImportsMustRunDownTheLayers(t *testing.T) {
	const in = "doorbuster/internal/"
	for _, c := range []struct{ name, from, imported, fault string }{
		{"down a layer", in + "sale/claim", in + "stock", ""},
		{"down into a layer", in + "ledger", in + "coupon/codefile", ""},
		{"a library", in + "stock", "github.com/redis/go-redis/v9", ""},
		{"a package outside internal", in + "stock", "doorbuster/lua", ""},
		{"within a layer", in + "sale/claim", in + "sale/gate", ""},
		{"the testbed from e2e", "doorbuster/e2e/chaos", in + "testbed", ""},
		{"up a layer", in + "store", in + "lock", "not below"},
		{"up into a layer", in + "coupon", in + "ledger/feed", "not below"},
		{"up from within a layer", in + "stock/oplog", in + "coupon", "not below"},
		{"sideways", in + "kit/page", "doorbuster/lua", "not below"},
		{"an unknown folder", in + "util", "fmt", "in no layer"},
		{"an unknown folder with a known prefix", in + "stockpile", "fmt", "in no layer"},
		{"the testbed from the product", in + "sale/claim", in + "testbed", "tests only"},
		{"SQL at the edge", in + "http/rest", "github.com/jackc/pgx/v5/pgxpool", "neither SQL"},
	} {
		got := strings.Join(parseLayers(layers).check(c.from, []string{c.imported}), "; ")
		if (got == "") != (c.fault == "") || !strings.Contains(got, c.fault) {
			t.Errorf("%s: got %q, want %q", c.name, got, c.fault)
		}
	}
}
