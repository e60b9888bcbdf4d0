package main

import (
	"strings"
	"testing"
)

func TestImportsMustRunDownTheLayout(t *testing.T) {
	const in = "doorbuster/internal/"
	for _, c := range []struct{ name, from, imported, fault string }{
		{"down a tier", in + "claim", in + "stock", ""},
		{"across a >", in + "ledger", in + "coupon", ""},
		{"a library", in + "stock", "github.com/redis/go-redis/v9", ""},
		{"a package outside internal", in + "stock", "doorbuster/lua", ""},
		{"a listed subpackage", in + "http", in + "http/rest", ""},
		{"a relative", "doorbuster/e2e/chaos", "doorbuster/e2e", ""},
		{"the testbed from e2e", "doorbuster/e2e/chaos", in + "testbed", ""},
		{"up a tier", in + "store", in + "lock", "not below"},
		{"back across a >", in + "coupon", in + "ledger", "not below"},
		{"sideways", in + "lock", in + "feed", "not below"},
		{"up from a subpackage", in + "stock/packing", in + "coupon", "not below"},
		{"the parent of a listed subpackage", in + "http/rest", in + "http", "not below"},
		{"an unknown package", in + "util", "fmt", "not in the layout"},
		{"an unknown package with a known prefix", in + "stockpile", "fmt", "not in the layout"},
		{"an unknown program", "doorbuster/cmd/other", "fmt", "not in the layout"},
		{"the testbed from the product", in + "claim", in + "testbed", "tests only"},
		{"SQL at the edge", in + "http/rest", "github.com/jackc/pgx/v5/pgxpool", "neither SQL"},
	} {
		got := strings.Join(parseLayout(layout).check(c.from, []string{c.imported}), "; ")
		if (got == "") != (c.fault == "") || !strings.Contains(got, c.fault) {
			t.Errorf("%s: got %q, want %q", c.name, got, c.fault)
		}
	}
}
