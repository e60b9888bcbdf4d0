package fleet

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"log/slog"
	"os"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/jackc/pgx/v5/pgxpool"

	"doorbuster/internal/lock"
	"doorbuster/internal/store"
	"doorbuster/lua"
)

const (
	defaultHeartbeat = time.Second
	beatsPerLifetime = 5 // an instance, or a coordinator, that misses this many is dead
	callTimeout      = 2 * time.Second
	idLength         = 16 // 80 random bits
)

var (
	beatScript  = lua.Script("fleet_beat")
	leaveScript = lua.Script("fleet_leave")
)

// Config describes the instance that joins.
type Config struct {
	Redis     *store.Redis
	Locker    *lock.Locker
	DB        *pgxpool.Pool // never queried: the instance reports how many connections it has open
	Role      Role
	Version   string        // of the build
	Addr      string        // where it listens, if it does
	CodeKeys  []string      // the ids of the keys with which it can open codes
	Heartbeat time.Duration // zero means a second
	Log       *slog.Logger
}

// Member is this process's place in the fleet.
type Member struct {
	config Config
	self   Instance      // as at the start
	skew   time.Duration // as of the last heartbeat
	slot   atomic.Pointer[Slot]

	stop  context.CancelFunc
	loops sync.WaitGroup
}

// Join registers an instance. Until Leave, it stays registered through outages
// and wipes of Redis, and stands for coordinator.
func Join(ctx context.Context, config Config) (*Member, error) {
	if config.Role != API && config.Role != Worker {
		return nil, fmt.Errorf("join the fleet: unknown role %q; use %s or %s", config.Role, API, Worker)
	}
	config.Heartbeat = cmp.Or(config.Heartbeat, defaultHeartbeat)
	host, _ := os.Hostname() // only a label
	m := &Member{config: config, self: Instance{
		ID:        strings.ToLower(rand.Text()[:idLength]),
		Role:      config.Role,
		Version:   config.Version,
		Host:      host,
		Addr:      config.Addr,
		CodeKeys:  config.CodeKeys,
		StartedAt: time.Now().UTC(),
	}}
	m.slot.Store(&Slot{Number: 0, Stride: 1})
	for range 2 { // the second heartbeat carries the skew that the first one measures
		if err := m.beat(ctx); err != nil {
			return nil, fmt.Errorf("join the fleet: %w", err)
		}
	}
	ctx, m.stop = context.WithCancel(context.WithoutCancel(ctx))
	m.loops.Go(func() { m.keepBeating(ctx) })
	m.loops.Go(func() { m.campaign(ctx) })
	return m, nil
}

// ID returns the instance's id, which is new with every start.
func (m *Member) ID() string { return m.self.ID }

// Slot returns the last slot that the instance was given. Before the first, it
// is that of an instance on its own.
func (m *Member) Slot() Slot { return *m.slot.Load() }

// Peers returns the live instances, this one among them.
func (m *Member) Peers(ctx context.Context) ([]Instance, error) { return List(ctx, m.config.Redis) }

// Leave hands over the coordinator's job, if the instance has it, and takes the
// instance off the list.
func (m *Member) Leave() {
	m.stop()
	m.loops.Wait()
	ctx, cancel := context.WithTimeout(context.Background(), callTimeout)
	defer cancel()
	if err := leaveScript.Run(ctx, m.config.Redis, allKeys, m.self.ID).Err(); err != nil {
		m.config.Log.Warn("cannot leave the fleet; this instance stays listed until its heartbeat is missed", "error", err)
	}
}

func (m *Member) lifetime() time.Duration { return beatsPerLifetime * m.config.Heartbeat }

func (m *Member) keepBeating(ctx context.Context) {
	// A heartbeat cut short could still arrive after Leave, and list the instance again.
	uncancelled := context.WithoutCancel(ctx)
	m.repeat(ctx, "cannot send the heartbeat; retrying", func() error { return m.beat(uncancelled) })
}

func (m *Member) beat(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	sent := time.Now()
	record, err := json.Marshal(m.describe(sent))
	if err != nil {
		return fmt.Errorf("describe this instance: %w", err)
	}
	reply, err := beatScript.Run(ctx, m.config.Redis, allKeys, m.self.ID, record, m.lifetime().Milliseconds()).Int64Slice()
	if err != nil {
		return fmt.Errorf("send heartbeat: %w", err)
	}
	halfway := sent.Add(time.Since(sent) / 2)
	m.skew = halfway.Sub(time.UnixMilli(reply[0]))
	if slot := (Slot{Number: int(reply[1]), Stride: int(reply[2])}); slot.Stride > 0 {
		m.slot.Store(&slot)
	}
	return nil
}

func (m *Member) describe(now time.Time) Instance {
	self := m.self
	self.SeenAt = now.Add(-m.skew).UTC().Truncate(time.Millisecond)
	self.ClockSkewMS = m.skew.Milliseconds()
	if m.config.DB != nil {
		self.DBConnections = int(m.config.DB.Stat().TotalConns())
	}
	return self
}

// repeat runs pass now and with every heartbeat until ctx ends. It logs the
// first failure of each run of them.
func (m *Member) repeat(ctx context.Context, warning string, pass func() error) {
	ticks, failing := time.Tick(m.config.Heartbeat), false
	for ctx.Err() == nil {
		err := pass()
		if err != nil && !failing && ctx.Err() == nil {
			m.config.Log.Warn(warning, "error", err)
		}
		failing = err != nil
		select {
		case <-ctx.Done():
		case <-ticks:
		}
	}
}
