package lock

import (
	"context"
	"fmt"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"doorbuster/internal/kit/problem"
)

const (
	maxNameBytes  = 256
	maxLabelBytes = 256
)

// Mode is the side of a lock that a grant is on.
type Mode string

// The sides. A mutex has only Write.
const (
	Read  Mode = "read"
	Write Mode = "write"
)

// Mutex is a named, reentrant lock. It has no state of its own, and is the
// write side of the [RWMutex] of the same name.
type Mutex struct{ spec }

// spec is a lock's name and options.
type spec struct {
	locker  *Locker
	name    string
	label   string
	lease   time.Duration
	fixed   bool
	maxWait time.Duration // negative means no limit
}

// RWMutex is a Mutex that readers can share. A writer may also read, and
// downgrades by then unlocking its write grant. A reader that asks to write gets
// [ErrUpgrade].
type RWMutex struct{ Mutex }

// Option adjusts the grants of a lock.
type Option func(*Mutex)

// WatchedLease replaces the Locker's lease. It is renewed until Unlock.
func WatchedLease(d time.Duration) Option { return func(m *Mutex) { m.lease, m.fixed = d, false } }

// FixedLease makes a grant end after d at the latest.
func FixedLease(d time.Duration) Option { return func(m *Mutex) { m.lease, m.fixed = d, true } }

// MaxWait makes Lock and RLock give up with [ErrBusy] after d. Unlike a
// deadline on their context, it does not limit the grant.
func MaxWait(d time.Duration) Option { return func(m *Mutex) { m.maxWait = max(d, 0) } }

// Label says what a grant is for, in [Locker.List]. A long one is cut short.
func Label(text string) Option {
	return func(m *Mutex) { m.label = strings.ToValidUTF8(text[:min(len(text), maxLabelBytes)], "") }
}

// Mutex returns the lock called name.
func (l *Locker) Mutex(name string, options ...Option) *Mutex {
	m := &Mutex{spec{locker: l, name: name, lease: l.config.Lease, maxWait: -1}}
	for _, option := range options {
		option(m)
	}
	return m
}

// RWMutex returns the read-write lock called name.
func (l *Locker) RWMutex(name string, options ...Option) *RWMutex {
	return &RWMutex{*l.Mutex(name, options...)}
}

// Lock waits for an exclusive grant. It re-enters if ctx comes from a grant of
// this lock. When time runs out, by [MaxWait] or by ctx, the error is [ErrBusy].
func (m *Mutex) Lock(ctx context.Context) (*Grant, error) { return m.wait(ctx, Write) }

// TryLock is Lock without waiting. It does not overtake those who wait.
func (m *Mutex) TryLock(ctx context.Context) (*Grant, error) { return m.acquire(ctx, Write, 0) }

// RLock is Lock for a grant that is shared with other readers.
func (m *RWMutex) RLock(ctx context.Context) (*Grant, error) { return m.wait(ctx, Read) }

// TryRLock is RLock without waiting. It does not overtake a waiting writer.
func (m *RWMutex) TryRLock(ctx context.Context) (*Grant, error) { return m.acquire(ctx, Read, 0) }

func (m *Mutex) wait(ctx context.Context, mode Mode) (*Grant, error) {
	if report := m.locker.config.OnWait; report != nil {
		defer func(start time.Time) { report(time.Since(start)) }(time.Now())
	}
	return m.acquire(ctx, mode, m.maxWait)
}

func (m *Mutex) validate() error {
	if m.lease < minLease {
		return fmt.Errorf("the lease must be %v or more, and is %v", minLease, m.lease)
	}
	return validateName(m.name)
}

func validateName(name string) error {
	if name == "" || len(name) > maxNameBytes || !utf8.ValidString(name) || strings.ContainsFunc(name, unicode.IsControl) {
		return problem.New(problem.Invalid, "a lock's name is 1 to %d bytes of UTF-8 without control characters", maxNameBytes)
	}
	return nil
}
