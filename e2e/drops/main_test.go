// Package drops tests lines, raffles and waiting lists as their entrants meet them.
package drops

import (
	"cmp"
	"fmt"
	"net/http"
	"slices"
	"testing"

	"doorbuster/e2e/rig"
	"doorbuster/internal/admin/audit"
	"doorbuster/internal/cli/client"
	"doorbuster/internal/ledger/entry"
	"doorbuster/internal/sale/catalog"
	"doorbuster/internal/testbed"
)

func TestMain(m *testing.M) { testbed.Main(m) }

const (
	later   = `"starts_at": "2999-01-01T00:00:00Z"`
	admin   = "/v1/admin/coupons/drop"
	entries = "/v1/coupons/drop/entries"
	mine    = "/v1/me/entries/drop"
	draw    = "/v1/coupons/drop/draw"
)

// drop is an installation with a worker, and the coupon "drop".
type drop struct {
	*rig.API
	t    *testing.T
	site *rig.Site
}

func newDrop(t *testing.T, fields string, codes int) drop {
	t.Helper()
	site := rig.New(t)
	d := drop{site.Serve(rig.AllowLocalWebhooks), t, site}
	site.Work()
	d.Sale("drop", fields, codes)
	return d
}

func (d drop) enter(users ...string) (e entry.Entry) {
	d.t.Helper()
	for _, user := range users {
		e = rig.As[entry.Entry](d.For(user).Post(entries, "").Want(http.StatusCreated))
	}
	return e
}

func (d drop) edit(body string) {
	d.t.Helper()
	d.Admin().Patch(admin, body).Want(http.StatusOK)
}

func (d drop) reach(field string) {
	d.t.Helper()
	d.Reach(d.site.DB.Pool, "drop", field)
}

func (d drop) await(user string, status entry.Status) (e entry.Entry) {
	d.t.Helper()
	testbed.Eventually(d.t, user+" is "+string(status), func() bool {
		e = rig.As[entry.Entry](d.For(user).Get(mine).Want(http.StatusOK))
		return e.Status == status
	})
	return e
}

func (d drop) awaitServing(position int64) {
	d.t.Helper()
	testbed.Eventually(d.t, fmt.Sprint("the line is at ", position), func() bool {
		return rig.As[catalog.Status](d.Anybody().Get("/v1/coupons/drop")).Serving == position
	})
}

func (d drop) all() []entry.Entry {
	d.t.Helper()
	all, err := client.List[entry.Entry](d.t.Context(), client.New(d.URL, rig.AdminKey), admin+"/entries")
	if err != nil {
		d.t.Fatal(err)
	}
	return all
}

// inLine returns the users in the order of their positions, once there are any.
func (d drop) inLine() (users []string) {
	d.t.Helper()
	testbed.Eventually(d.t, "the draw is made", func() bool { return rig.As[entry.Draw](d.Anybody().Get(draw)).Secret != nil })
	for _, e := range slices.SortedFunc(slices.Values(d.all()), func(a, b entry.Entry) int { return cmp.Compare(a.Position, b.Position) }) {
		if e.Position > 0 {
			users = append(users, e.User)
		}
	}
	return users
}

func (d drop) winners() (users []string) {
	d.t.Helper()
	for _, c := range d.Ledger("drop") {
		users = append(users, c.User)
	}
	return users
}

func (d drop) count(sql string) (n int) {
	d.t.Helper()
	if err := d.site.DB.Pool.QueryRow(d.t.Context(), sql).Scan(&n); err != nil {
		d.t.Fatal(err)
	}
	return n
}

func (d drop) wantCleanAudit() {
	d.t.Helper()
	if a := d.Admin().Get(admin + "/audit"); !rig.As[audit.Report](a).OK {
		d.t.Error(a)
	}
}

func users(prefix string, n int) (names []string) {
	for i := range n {
		names = append(names, fmt.Sprint(prefix, i))
	}
	return names
}

func same(a, b []string) bool {
	return slices.Equal(slices.Sorted(slices.Values(a)), slices.Sorted(slices.Values(b)))
}
