// Package testshop puts the parts of a sale together inside a test's process, on a
// Redis and a database of the test's own. No loop runs, so the test takes each
// step itself: a claim stays queued until it is drained, and an edit until it is synced.
package testshop

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/redis/go-redis/v9"

	"doorbuster/internal/coupon"
	"doorbuster/internal/ledger"
	"doorbuster/internal/ledger/entry"
	"doorbuster/internal/lock"
	"doorbuster/internal/stock"
	"doorbuster/internal/stock/oplog"
	"doorbuster/internal/store"
	"doorbuster/internal/testbed"
)

// Shop is an installation with one process. Its methods fail the test on an error.
type Shop struct {
	*Process
	RedisServer *testbed.RedisServer

	lastClaim atomic.Int64
}

// New returns a shop without coupons. TestMain must call [testbed.Main].
func New(t *testing.T) *Shop {
	t.Helper()
	server, db := testbed.Redis(t, "--rdbcompression", "no"), testbed.Postgres(t).Pool
	p := newProcess(t, db, server.Client, lock.Config{Redis: server.Client, DB: db})
	return &Shop{Process: p, RedisServer: server}
}

// Option changes a coupon's definition.
type Option func(*coupon.Definition)

// Shards spreads a coupon over n shards.
func Shards(n int) Option { return func(d *coupon.Definition) { d.Shards = n } }

// Paused stops a sale.
func Paused(d *coupon.Definition) { d.Paused = true }

// Line gives the units to entries, in a draw that is far ahead.
func Line(d *coupon.Definition) {
	d.Allocation, d.StartsAt = coupon.Line, new(time.Now().AddDate(1, 0, 0))
}

// Started moves the start of a sale, and so its draw, into the past.
func Started(d *coupon.Definition) { d.StartsAt = new(time.Now().AddDate(0, 0, -2)) }

// Ended moves the end of a sale into the past.
func Ended(d *coupon.Definition) { d.EndsAt = new(time.Now().AddDate(0, 0, -1)) }

// Users returns n user ids that begin with prefix.
func Users(prefix string, n int) []string {
	users := make([]string, n)
	for i := range users {
		users[i] = fmt.Sprint(prefix, "-", i)
	}
	return users
}

// Open makes a coupon with that many codes, and puts it into Redis.
func (s *Shop) Open(id string, codes int, options ...Option) {
	s.T.Helper()
	s.Create(id, options...)
	if codes > 0 {
		s.AddCodes(id, codes)
	}
	s.Must(s.Reconciler.Repair(s.T.Context(), id))
}

// Create commits a coupon, and leaves Redis without it.
func (s *Shop) Create(id string, options ...Option) {
	s.T.Helper()
	d := coupon.Defaults()
	d.Name = id
	for _, option := range options {
		option(&d)
	}
	s.Commit(func(tx pgx.Tx) error {
		if _, err := coupon.Create(s.T.Context(), tx, id, d); err != nil {
			return err
		}
		return entry.Prepare(s.T.Context(), tx, id, d.Allocation)
	})
}

// AddCodes commits an online batch and returns its id. Its ops are left outstanding.
func (s *Shop) AddCodes(id string, n int) (batch int64) {
	s.T.Helper()
	body := strings.NewReader(fmt.Sprintf(`{"generate": {"count": %d}}`, n))
	upload, err := coupon.Stage(s.T.Context(), s.DB, s.Coupon(id), body, coupon.Reading{})
	s.Must(err)
	defer upload.Close()
	report, err := upload.Publish(s.T.Context(), true, func(pgx.Tx, coupon.Report) error { return nil })
	s.Must(err)
	return *report.ID
}

// Edit commits an edit, even one that staff would be refused. Its ops are left outstanding.
func (s *Shop) Edit(id string, option Option) {
	s.T.Helper()
	s.Commit(func(tx pgx.Tx) error {
		_, err := coupon.Edit(s.T.Context(), tx, id, func(c *coupon.Coupon) error {
			option(&c.Definition)
			return nil
		})
		return err
	})
}

// Archive ends a coupon for good, and takes it out of Redis.
func (s *Shop) Archive(id string) {
	s.T.Helper()
	s.Commit(func(tx pgx.Tx) error { return coupon.Archive(s.T.Context(), tx, id) })
	s.Must(s.Reconciler.Repair(s.T.Context(), id))
}

// Commit runs fn in a transaction.
func (s *Shop) Commit(fn func(pgx.Tx) error) {
	s.T.Helper()
	s.Must(store.Tx(s.T.Context(), s.DB, fn))
}

// Sync brings all that was committed about a coupon into force.
func (s *Shop) Sync(id string) {
	s.T.Helper()
	s.Must(s.Reconciler.Sync(s.T.Context(), id))
}

// Propose asks the claim script for a unit, past the gate. A claim that wins stays queued.
func (s *Shop) Propose(id, user string) stock.Answer {
	s.T.Helper()
	offer, err := stock.NewShards(s.Redis).Offer(s.T.Context(), id)
	s.Must(err)
	answer, err := s.batcher.Claim(stock.Request{Ticket: stock.Ticket{ID: s.lastClaim.Add(1), User: user}, Offer: offer})
	s.Must(err)
	return answer
}

// Queue has the script give a user a unit, and returns the id of the claim, which stays queued.
func (s *Shop) Queue(id, user string) (claim int64) {
	s.T.Helper()
	s.WantOutcome(id, user, stock.Won)
	return s.lastClaim.Load()
}

// Claim gives a user a unit, and returns the claim as the ledger has it.
func (s *Shop) Claim(id, user string) ledger.Claim {
	s.T.Helper()
	claim := s.Queue(id, user)
	s.Drain(id)
	return s.Recorded(claim)
}

// Drain brings a coupon's queued claims into the ledger.
func (s *Shop) Drain(id string) {
	s.T.Helper()
	s.Must(s.Drainer.Settle(s.T.Context(), s.Layout(id).Live()))
}

// Recorded returns a claim from the ledger, or the zero Claim.
func (s *Shop) Recorded(claim int64) ledger.Claim {
	s.T.Helper()
	found, err := ledger.Find(s.T.Context(), s.DB, []int64{claim})
	s.Must(err)
	return found[0]
}

// Enter gives each of the users an entry, past the gate.
func (s *Shop) Enter(id string, users ...string) {
	s.T.Helper()
	revision := s.Coupon(id).Revision
	var applications []entry.Application
	for _, user := range users {
		applications = append(applications, entry.Application{User: user, Revision: revision})
	}
	admissions, err := entry.Enter(s.T.Context(), s.DB, id, applications, nil)
	s.Must(err)
	for _, a := range admissions {
		s.Must(a.Refusal)
	}
}

// Entries returns all entries of a coupon, by position and then in the order of arrival.
func (s *Shop) Entries(id string) []entry.Entry {
	s.T.Helper()
	entries, err := entry.OfCoupon(s.T.Context(), s.DB, id, entry.Filter{}, 0, math.MaxInt32)
	s.Must(err)
	slices.SortStableFunc(entries, func(a, b entry.Entry) int { return cmp.Compare(a.Position, b.Position) })
	return entries
}

// Coupon returns a coupon as PostgreSQL has it.
func (s *Shop) Coupon(id string) coupon.Coupon {
	s.T.Helper()
	c, err := coupon.Get(s.T.Context(), s.DB, id)
	s.Must(err)
	return c
}

// Layout returns a coupon's layout.
func (s *Shop) Layout(id string) oplog.Layout {
	s.T.Helper()
	layout, err := oplog.Read(s.T.Context(), s.DB, id)
	s.Must(err)
	return layout
}

// States returns the states of a coupon's shards.
func (s *Shop) States(id string) []stock.State {
	s.T.Helper()
	states, err := stock.NewShards(s.Redis).Inspect(s.T.Context(), s.Layout(id).Live())
	s.Must(err)
	return states
}

// WipeRedis empties Redis, as a restart without its files would.
func (s *Shop) WipeRedis() {
	s.T.Helper()
	s.Must(s.RedisServer.FlushAll(s.T.Context()).Err())
}

// DumpRedis returns the value of each key as DUMP has it, without compression.
func (s *Shop) DumpRedis() map[string]string {
	s.T.Helper()
	keys, err := s.RedisServer.Keys(s.T.Context(), "*").Result()
	s.Must(err)
	dumps := make(map[string]string, len(keys))
	for _, key := range keys {
		dump, err := s.Redis.Do(s.T.Context(), "dump", key).Text()
		if errors.Is(err, redis.Nil) { // it has expired meanwhile
			continue
		}
		s.Must(err)
		dumps[key] = dump
	}
	return dumps
}

// SaveRedis returns a function that takes Redis back to this moment.
func (s *Shop) SaveRedis() (goBack func()) {
	s.T.Helper()
	dumps := s.DumpRedis()
	return func() {
		s.T.Helper()
		s.WipeRedis()
		for key, dump := range dumps {
			s.Must(s.Redis.Do(s.T.Context(), "restore", key, 0, dump).Err())
		}
	}
}
