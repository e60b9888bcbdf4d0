// Package line gives units to entries instead of to the quickest. Entries takes
// them in, and the Server claims for them in order, through the ordinary script and ledger.
package line

import (
	"context"
	"errors"
	"io"
	"sync"
	"time"

	"github.com/jackc/pgx/v5/pgxpool"

	"doorbuster/internal/coupon"
	"doorbuster/internal/kit/gather"
	"doorbuster/internal/kit/page"
	"doorbuster/internal/kit/problem"
	"doorbuster/internal/ledger"
	"doorbuster/internal/ledger/entry"
	"doorbuster/internal/sale/catalog"
	"doorbuster/internal/sale/gate"
	"doorbuster/internal/sale/reconcile"
	"doorbuster/internal/store"
)

const (
	loadTimeout = 5 * time.Second
	// maxDownloads bounds the lists of entries that one process sends at once.
	maxDownloads = 32
	// maxWithdrawals keeps those that wait for a line's lock from using up the pool.
	maxWithdrawals = 2
)

var (
	errInStock   = problem.New(problem.WrongState, "this coupon is in stock, so its waiting list is closed; claim it directly")
	errNotFrozen = problem.New(problem.WrongState, "the entries are not frozen yet; that happens when they close")
	errFreezing  = problem.New(problem.Unavailable, "the entries are being listed; ask again in a moment")
	errDownloads = problem.New(problem.Overloaded, "too many are downloading the list; ask again in a moment")
)

// Config names what this package works with.
type Config struct {
	DB         *pgxpool.Pool
	Catalog    *catalog.Catalog
	Reconciler *reconcile.Reconciler
}

// available returns how many units a coupon has on sale, with all that has come back to it.
func (c Config) available(ctx context.Context, of *coupon.Coupon) (int64, error) {
	if err := c.Reconciler.Sync(ctx, of.ID); err != nil {
		return 0, err
	}
	stocks, err := c.Catalog.Stocks(ctx, []coupon.Coupon{*of})
	if err != nil {
		return 0, err
	}
	return stocks[0].Available, nil
}

// Entries answers users about their entries. Those who ask at the same time share
// a query or a commit, and an entry is acknowledged only once PostgreSQL has it.
type Entries struct {
	Config
	gate        *gate.Gate
	intakes     sync.Map // coupon id to its *intake, so that a slow one holds up no other
	entries     *gather.Loader[ledger.UserCoupon, entry.Entry]
	pages       *gather.Loader[entry.UserPage, []entry.Entry]
	draws       *gather.Loader[string, entry.Draw]
	downloads   chan struct{}
	withdrawals chan struct{}
}

type intake = gather.Loader[entry.Application, entry.Admission]

// NewEntries returns the entries of every coupon.
func NewEntries(config Config, rules *gate.Gate) *Entries {
	return &Entries{
		Config: config, gate: rules, downloads: make(chan struct{}, maxDownloads), withdrawals: make(chan struct{}, maxWithdrawals),
		entries: batched(config.DB, entry.Find), pages: batched(config.DB, entry.OfUsers), draws: batched(config.DB, entry.Draws),
	}
}

func batched[K, V any](db store.Querier, read func(context.Context, store.Querier, []K) ([]V, error)) *gather.Loader[K, V] {
	return gather.New(loadTimeout, func(ctx context.Context, keys []K) ([]V, error) { return read(ctx, db, keys) })
}

// Enter returns the user's entry for a coupon, and whether it is new. If price is set, it is the points_cost that the user was shown.
func (es *Entries) Enter(ctx context.Context, v gate.Visitor, id string, price *int64) (e entry.Entry, isNew bool, err error) {
	answer, err := es.apply(ctx, v, id, price)
	if errors.Is(answer.Refusal, entry.ErrEdited) {
		es.Catalog.Forget(id)
		answer, err = es.apply(ctx, v, id, price)
	}
	if err != nil {
		return e, false, err
	}
	return answer.Entry, answer.New, answer.Refusal
}

func (es *Entries) apply(ctx context.Context, v gate.Visitor, id string, price *int64) (entry.Admission, error) {
	listing, err := es.Catalog.Listing(ctx, id)
	if err != nil {
		return entry.Admission{}, err
	}
	address, refusal := es.gate.AdmitEntry(ctx, v, &listing.Coupon)
	return es.intakeOf(listing.ID).Get(ctx, entry.Application{User: v.User, Address: address, Price: price, Refusal: refusal, Revision: listing.Revision})
}

func (es *Entries) intakeOf(id string) *intake {
	in, ok := es.intakes.Load(id)
	if !ok {
		in, _ = es.intakes.LoadOrStore(id, gather.New(loadTimeout, func(ctx context.Context, batch []entry.Application) ([]entry.Admission, error) {
			return es.admit(ctx, id, batch)
		}))
	}
	return in.(*intake) //nolint:forcetypeassert // nothing else is stored
}

func (es *Entries) admit(ctx context.Context, id string, batch []entry.Application) ([]entry.Admission, error) {
	listing, err := es.Catalog.Listing(ctx, id)
	if err != nil {
		return nil, err
	}
	if listing.Allocation != coupon.Waitlist {
		for i := range batch {
			batch[i].Revision = min(batch[i].Revision, listing.Revision) // it may be one by now
		}
		return entry.Enter(ctx, es.DB, id, batch, nil)
	}
	units, notYet := es.available(ctx, &listing.Coupon)
	if units > 0 {
		notYet = errInStock
	}
	answers, err := entry.Enter(ctx, es.DB, id, batch, notYet)
	if err != nil {
		return nil, err
	}
	return answers, es.Reconciler.Sync(ctx, id) // from here on no direct claim gets past them
}

// Get returns a user's entry for a coupon.
func (es *Entries) Get(ctx context.Context, user, id string) (entry.Entry, error) {
	if !coupon.ValidID(id) {
		return entry.Entry{}, entry.NotFound(id)
	}
	e, err := es.entries.Get(ctx, ledger.UserCoupon{Coupon: id, User: user})
	if err == nil && e.ID == "" {
		err = entry.NotFound(id)
	}
	return e, err
}

// List returns a page of a user's entries, in the order of their coupons' ids.
func (es *Entries) List(ctx context.Context, user string, req page.Request) (none page.Page[entry.Entry], err error) {
	after, err := coupon.After(req)
	if err != nil {
		return none, err
	}
	entries, err := es.pages.Get(ctx, entry.UserPage{User: user, After: after, Limit: req.Fetch()})
	return page.Of(req, entries, func(e entry.Entry) string { return e.Coupon }), err
}

// Withdraw takes a user's entry out of its line. It is safe to repeat.
func (es *Entries) Withdraw(ctx context.Context, user, id string) (entry.Entry, error) {
	e, err := es.Get(ctx, user, id)
	if err != nil {
		return e, err
	}
	if !e.Waits() {
		return e, e.CheckWithdrawal()
	}
	select {
	case es.withdrawals <- struct{}{}:
		defer func() { <-es.withdrawals }()
	case <-ctx.Done():
		return e, ctx.Err()
	}
	if e, err = entry.Withdraw(ctx, es.DB, id, user); err != nil {
		return e, err
	}
	return e, es.Reconciler.Sync(ctx, id) // a waiting list that is empty now takes direct claims again
}

// Draw returns what is public of a coupon's draw.
func (es *Entries) Draw(ctx context.Context, id string) (entry.Draw, error) {
	if err := es.Catalog.Screen(ctx, id); err != nil {
		return entry.Draw{}, err
	}
	d, err := es.draws.Get(ctx, id)
	if err == nil && d.Commitment == "" {
		err = entry.NoDraw(id)
	}
	return d, err
}

// WriteList writes the frozen entries of a draw to what open returns, given their size.
func (es *Entries) WriteList(ctx context.Context, id string, open func(size int64) io.Writer) error {
	d, err := es.Draw(ctx, id)
	switch {
	case err != nil:
		return err
	case d.Digest == nil && d.Closed:
		return errFreezing
	case d.Digest == nil:
		return errNotFrozen
	}
	select {
	case es.downloads <- struct{}{}:
		defer func() { <-es.downloads }()
	default:
		return errDownloads
	}
	return entry.WriteList(ctx, es.DB, id, open(d.ListSize()))
}
