package model

import (
	"bytes"
	"errors"
	"net/http"
	"reflect"
	"slices"
	"strings"

	"doorbuster/e2e/rig"
	"doorbuster/internal/testbed"
)

// catchUp ends a step. The model does the worker's part, and each coupon and balance that has changed
// is compared until the worker has done it too. So the next step finds the product at rest.
func (w *world) catchUp() {
	for _, c := range w.coupons {
		w.serve(c)
		if !reflect.DeepEqual(c.view(), c.agreed) {
			w.await(func() error { return w.compare(c) })
		}
	}
	for _, a := range w.accounts {
		if a.balance != a.agreed {
			w.await(func() error { return w.compareBalance(a) })
		}
	}
	w.await(w.opsApplied)
}

// review compares everything, also what no step was meant to change.
func (w *world) review() {
	for _, c := range w.coupons {
		w.audit(c)
		w.await(func() error { return w.compare(c) })
	}
	for _, user := range users {
		a := w.accounts[user]
		w.await(func() error { return errors.Join(w.compareWallet(a), w.compareBalance(a)) })
	}
	if err := w.checkMails(); err != nil {
		w.t.Fatal(err)
	}
}

func (w *world) await(agree func() error) {
	testbed.Eventually(w.t, "the product agrees with the model", func() bool {
		w.awaited = agree()
		return w.awaited == nil
	})
}

// opsApplied waits for what no route shows: that Redis has heard of each change that the ledger has made.
func (w *world) opsApplied() error {
	var outstanding int
	if err := w.site.DB.Pool.QueryRow(w.t.Context(), `SELECT count(*) FROM shard_ops`).Scan(&outstanding); err != nil {
		return err
	}
	return same("outstanding ops", outstanding, 0)
}

func (w *world) compare(c *coupon) error {
	got := w.observe(c)
	if err := w.learn(c, got); err != nil {
		return err
	}
	c.agreed = c.view()
	return errors.Join(
		sameList("the claims of "+c.id, sortedByID(got.ledger), sortedByID(c.agreed.ledger)),
		sameList("the batches of "+c.id, got.batches, c.agreed.batches),
		sameList("the entries of "+c.id, sortedEntries(got.entries), sortedEntries(c.agreed.entries)),
		same("the stock of "+c.id, got.stock, c.agreed.stock),
		same("the draw of "+c.id, got.draw, c.agreed.draw),
	)
}

func sortedByID(rows []ledgerRow) []ledgerRow {
	return slices.SortedFunc(slices.Values(rows), func(a, b ledgerRow) int { return strings.Compare(a.ID, b.ID) })
}

func sortedEntries(rows []entryView) []entryView {
	return slices.SortedFunc(slices.Values(rows), func(a, b entryView) int { return strings.Compare(a.ID, b.ID) })
}

func (w *world) observe(c *coupon) (v couponView) {
	path := "/v1/admin/coupons/" + c.id
	if c.Allocation != firstCome {
		for _, e := range items[entryView](w, owner, path+"/entries") {
			v.entries = append(v.entries, e.whileWaiting())
		}
	}
	if c.hasDraw() {
		v.draw = rig.As[drawView](w.get(owner, "/v1/coupons/"+c.id+"/draw"))
	}
	for line := range bytes.Lines(w.get(owner, path+"/claims?format=jsonl").Body) {
		var row ledgerRow
		if decode(string(line), &row); row.Status != rejected {
			v.ledger = append(v.ledger, row.unreserved())
		}
	}
	v.batches = items[batchView](w, owner, path+"/batches")
	v.stock = rig.As[struct{ Stock stockView }](w.get(owner, path)).Stock
	return v
}

// audit waits for the repair of a coupon that needs one.
func (w *world) audit(c *coupon) {
	if a := w.get(owner, "/v1/admin/coupons/"+c.id+"/audit"); !rig.As[struct{ OK bool }](a).OK {
		w.t.Fatalf("the audit fails: %v", a)
	}
}

func (w *world) compareBalance(a *account) error {
	a.agreed = a.balance
	return same("the balance of "+a.user, rig.As[struct{ Balance int }](w.get(backendFor(a.user), "/v1/me/points")).Balance, a.balance)
}

func (w *world) compareWallet(a *account) error {
	var want []claimView
	for _, cl := range slices.Backward(w.claims) {
		if cl.holder == a {
			want = append(want, cl.view())
		}
	}
	return sameList("the wallet of "+a.user, where(w.walletOf(a.user), func(v claimView) bool { return v.Status != rejected }), want)
}

func (w *world) walletOf(user string) []claimView {
	return items[claimView](w, backendFor(user), "/v1/me/claims")
}

func (w *world) get(by caller, path string) rig.Answer {
	answer, _, _ := w.deliver(&request{route: "GET " + path, by: by})
	return answer.Want(http.StatusOK)
}

func items[T any](w *world, by caller, path string) []T {
	return rig.As[struct{ Items []T }](w.get(by, path+"?limit=1000")).Items
}
