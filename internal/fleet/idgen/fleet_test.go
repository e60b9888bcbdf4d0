package idgen

import (
	"errors"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/jackc/pgx/v5/pgxpool"

	"doorbuster/internal/fleet"
	"doorbuster/internal/lock"
	"doorbuster/internal/store"
	"doorbuster/internal/testbed"
)

func TestTenMillionIDsFromAChangingFleetHoldNoRepeat(t *testing.T) {
	t.Parallel()
	r, seen := newRig(t), newRecord()
	live := []*instance{r.start(), r.start()}
	var cutOff []*instance // dead to the fleet, yet still issuing under their old slots
	changes := []func(){
		func() { live = append(live, r.start()) },
		func() {
			coordinator := r.awaitFleet(live)
			coordinator.link.Cut()
			cutOff = append(cutOff, coordinator)
			live = slices.DeleteFunc(live, func(i *instance) bool { return i == coordinator })
		},
		func() { live = append(live, r.start(), r.start()) },
		func() { live[0].stop(); live = live[1:] },
		func() { r.must(r.redis.FlushAll(t.Context()).Err()) },
	}

	const phases, idsPerPhase = 10, 1_000_000
	var highest int64
	for phase := range phases {
		changes[phase%len(changes)]()
		issuing := slices.Concat(live, cutOff)
		var clients sync.WaitGroup
		for _, i := range issuing {
			clients.Go(func() { i.drawBothKinds(t, seen, idsPerPhase/len(issuing)) })
		}
		clients.Go(func() { highest = alternate(t, seen, issuing, highest) })
		clients.Wait()
		r.awaitFleet(live)
	}
	if seen.count < phases*idsPerPhase {
		t.Errorf("only %d ids were checked", seen.count)
	}
}

// drawBothKinds takes at least total ids.
func (i *instance) drawBothKinds(t *testing.T, seen *record, total int) {
	t.Helper()
	const shuffledCount, orderedCount = 2500, 7500
	for ; total > 0 && !t.Failed(); total -= shuffledCount + orderedCount {
		shuffled, shuffledErr := i.issuer.Shuffled(t.Context(), "orders", shuffledCount)
		ordered, orderedErr := i.issuer.Ordered(t.Context(), "orders", orderedCount, 0)
		if err := errors.Join(shuffledErr, orderedErr); err != nil {
			t.Error(err)
		}
		seen.add(t, shuffled)
		seen.add(t, ordered)
	}
}

// alternate asks each instance in turn for ids above the highest, and returns the new highest.
func alternate(t *testing.T, seen *record, instances []*instance, highest int64) int64 {
	t.Helper()
	for turn := range 200 {
		ids, err := instances[turn%len(instances)].issuer.Ordered(t.Context(), "orders", 1+turn%7, highest)
		if err != nil || ids[0] <= highest || !slices.IsSorted(ids) {
			t.Errorf("after %d came %v, %v", highest, ids, err)
			break
		}
		seen.add(t, ids)
		highest = ids[len(ids)-1]
	}
	return highest
}

// A record has a bit for each id that was seen.
type record struct {
	mu    sync.Mutex
	pages map[int64]*[pageBits / 64]uint64
	count int
}

const pageBits = 1 << 20

func newRecord() *record { return &record{pages: make(map[int64]*[pageBits / 64]uint64)} }

func (r *record) add(t *testing.T, ids []int64) {
	t.Helper()
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, id := range ids {
		page := r.pages[id/pageBits]
		if page == nil {
			page = new([pageBits / 64]uint64)
			r.pages[id/pageBits] = page
		}
		word, bit := &page[id%pageBits/64], uint64(1)<<(id%64)
		if *word&bit != 0 {
			t.Errorf("id %d was issued twice", id)
			return
		}
		*word |= bit
	}
	r.count += len(ids)
}

type rig struct {
	*testing.T
	redis *testbed.RedisServer
	db    *pgxpool.Pool
}

func newRig(t *testing.T) rig {
	t.Helper()
	return rig{t, testbed.Redis(t), testbed.Postgres(t).Pool}
}

// An instance is the part of an API that issues ids, with a link to Redis of its own.
type instance struct {
	issuer *Issuer
	member *fleet.Member
	link   *testbed.FaultProxy
	stop   func()
}

func (r rig) start() *instance {
	r.Helper()
	link, log := testbed.Proxy(r, r.redis.Addr), testbed.Logger(r)
	redis, err := store.OpenRedis(store.RedisConfig{URL: "redis://" + link.Addr})
	r.must(err)
	locker, err := lock.New(lock.Config{Redis: redis, DB: r.db, Log: log})
	r.must(err)
	member, err := fleet.Join(r.Context(), fleet.Config{
		Redis: redis, Locker: locker, DB: r.db, Role: fleet.API, Heartbeat: 100 * time.Millisecond, Log: log,
	})
	r.must(err)
	issuer := NewIssuer(r.db, member, log)
	stop := sync.OnceFunc(func() {
		issuer.Close()
		member.Leave()
		r.must(errors.Join(locker.Close(), redis.Close()))
	})
	r.Cleanup(stop)
	return &instance{issuer, member, link, stop}
}

// awaitFleet waits until the live instances divide the stride among them, and
// returns the one that coordinates.
func (r rig) awaitFleet(live []*instance) (coordinator *instance) {
	r.Helper()
	testbed.Eventually(r, "a slot for each instance, and a coordinator", func() bool {
		listed, err := fleet.List(r.Context(), r.redis.Client)
		r.must(err)
		coordinator = nil
		numbers := make(map[int]bool)
		for _, i := range live {
			if slot := i.member.Slot(); slot.Stride == len(live) {
				numbers[slot.Number] = true
			}
			if slices.ContainsFunc(listed, func(l fleet.Instance) bool { return l.Coordinator && l.ID == i.member.ID() }) {
				coordinator = i
			}
		}
		return len(numbers) == len(live) && coordinator != nil
	})
	return coordinator
}

func (r rig) must(err error) {
	r.Helper()
	if err != nil {
		r.Fatal(err)
	}
}
