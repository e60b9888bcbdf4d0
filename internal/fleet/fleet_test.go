package fleet

import (
	"encoding/json"
	"errors"
	"maps"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/jackc/pgx/v5/pgxpool"

	"doorbuster/internal/lock"
	"doorbuster/internal/store"
	"doorbuster/internal/testbed"
)

func TestMain(m *testing.M) { testbed.Main(m) }

type rig struct {
	*testing.T
	server *testbed.RedisServer
	db     *pgxpool.Pool
}

func newRig(t *testing.T) rig {
	t.Helper()
	return rig{t, testbed.Redis(t), testbed.Postgres(t).Pool}
}

// A process is a member with a link to Redis of its own. To the others, cutting
// that link is the same as killing it.
type process struct {
	*Member
	link  *testbed.FaultProxy
	leave func()
}

func (r rig) start(role Role) process {
	r.Helper()
	link := testbed.Proxy(r, r.server.Addr)
	redis, err := store.OpenRedis(store.RedisConfig{URL: "redis://" + link.Addr})
	r.must(err)
	locker, err := lock.New(lock.Config{Redis: redis, DB: r.db, Log: testbed.Logger(r)})
	r.must(err)
	r.Cleanup(func() { r.must(errors.Join(locker.Close(), redis.Close())) })
	member, err := Join(r.Context(), Config{
		Redis: redis, Locker: locker, DB: r.db, Log: testbed.Logger(r),
		Role: role, Version: "1.2.3", Addr: "127.0.0.1:8080", Heartbeat: 100 * time.Millisecond,
	})
	r.must(err)
	leave := sync.OnceFunc(member.Leave)
	r.Cleanup(leave)
	return process{member, link, leave}
}

func (r rig) must(err error) {
	r.Helper()
	if err != nil {
		r.Fatal(err)
	}
}

func (r rig) list() []Instance {
	r.Helper()
	instances, err := List(r.Context(), r.server.Client)
	r.must(err)
	return instances
}

// awaitFleet waits until exactly these processes are listed, one of them
// coordinates, and the APIs know the slots that divide the stride among them.
func (r rig) awaitFleet(processes ...process) (instances []Instance) {
	r.Helper()
	testbed.Eventually(r, "the fleet to agree", func() bool {
		instances = r.list()
		sameID := func(i Instance, p process) bool { return i.ID == p.ID() }
		if !slices.EqualFunc(instances, processes, sameID) || !slices.ContainsFunc(instances, isCoordinator) {
			return false
		}
		got, want := map[Slot]bool{}, map[Slot]bool{}
		apis := slices.DeleteFunc(slices.Clone(processes), func(p process) bool { return p.self.Role != API })
		for number, api := range apis {
			got[api.Slot()], want[Slot{number, len(apis)}] = true, true
		}
		return maps.Equal(got, want) && allSeated(seat(instances))
	})
	return instances
}

func isCoordinator(i Instance) bool { return i.Coordinator }

func TestStrideFollowsTheAPIs(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	worker, a, b, c := r.start(Worker), r.start(API), r.start(API), r.start(API)
	if instances := r.awaitFleet(worker, a, b, c); instances[0].Slot != nil {
		t.Errorf("the worker has slot %+v", instances[0].Slot)
	}
	a.leave()
	if slices.ContainsFunc(r.list(), func(i Instance) bool { return i.ID == a.ID() }) {
		t.Error("an instance is listed after it has left")
	}
	r.awaitFleet(worker, b, c)
}

func TestDeadCoordinatorIsReplacedAndCanComeBack(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	all := []process{r.start(API), r.start(API), r.start(API)}
	coordinator := slices.IndexFunc(r.awaitFleet(all...), isCoordinator)

	all[coordinator].link.Cut()
	r.awaitFleet(slices.Delete(slices.Clone(all), coordinator, coordinator+1)...)
	testbed.Eventually(t, "its record to be dropped", func() bool {
		return !r.server.HExists(t.Context(), recordsKey, all[coordinator].ID()).Val()
	})

	all[coordinator].link.Mend()
	r.awaitFleet(all...)
}

func TestFleetFormsAgainAfterAWipe(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	a, b := r.start(API), r.start(API)
	r.awaitFleet(a, b)
	r.server.Kill()
	r.server.Start()
	r.awaitFleet(a, b, r.start(API))
	for _, key := range allKeys {
		if ttl := r.server.PTTL(t.Context(), key).Val(); ttl <= 0 {
			t.Errorf("%s expires in %v", key, ttl)
		}
	}
}

func TestPlanForAnOlderFleetIsDropped(t *testing.T) {
	t.Parallel()
	ctx, redis := t.Context(), testbed.Redis(t).Client
	idle := func(id string) *Member { // runs no loops
		m := &Member{config: Config{Redis: redis, Heartbeat: time.Minute}, self: Instance{ID: id, Role: API}}
		if err := m.beat(ctx); err != nil {
			t.Fatal(err)
		}
		return m
	}
	slow := idle("slow")
	for change, happen := range map[string]func() error{
		"a join":      func() error { idle("newcomer"); return nil },
		"a departure": func() error { return leaveScript.Run(ctx, redis, allKeys, "leaver").Err() },
		"a successor": func() error { return (&Member{config: slow.config, self: Instance{ID: "next"}}).coordinate(ctx) },
	} {
		idle("leaver")
		old, err := readRoster(ctx, redis)
		err = errors.Join(err, happen(), slow.assign(ctx, old.version, seat(old.instances)))
		if err != nil {
			t.Fatal(err)
		}
		if redis.HGet(ctx, planKey, "coordinator").Val() == slow.ID() {
			t.Fatalf("a plan made before %s was accepted", change)
		}
	}
}

func TestAPIsKeepTheirSlotsWhereTheyCan(t *testing.T) {
	t.Parallel()
	api := func(id string, number int) Instance { return Instance{ID: id, Role: API, Slot: &Slot{number, 9}} }
	var order []string
	for _, instance := range seat([]Instance{
		api("beyond", 7), {ID: "worker", Role: Worker}, api("two", 2), {ID: "new", Role: API}, api("twin", 2), api("zero", 0),
	}) {
		order = append(order, instance.ID)
	}
	if want := []string{"zero", "beyond", "two", "new", "twin"}; !slices.Equal(order, want) {
		t.Errorf("seated %v, want %v", order, want)
	}
}

func TestListDescribesAnInstance(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	if empty, _ := json.Marshal(r.list()); string(empty) != "[]" {
		t.Errorf("no instances read %s", empty)
	}
	instance := r.awaitFleet(r.start(API))[0]
	text, err := json.Marshal(instance)
	r.must(err)
	for _, want := range []string{
		`"role":"api"`, `"version":"1.2.3"`, `"addr":"127.0.0.1:8080"`, `"coordinator":true`, `"slot":{"number":0,"stride":1}`,
	} {
		if !strings.Contains(string(text), want) {
			t.Errorf("%s lacks %s", text, want)
		}
	}
	testbed.Eventually(t, "a later heartbeat, with the one clock that both sides share", func() bool {
		return slices.ContainsFunc(r.list(), func(i Instance) bool {
			return i.SeenAt.After(instance.SeenAt) && max(i.ClockSkewMS, -i.ClockSkewMS) < 100 && i.DBConnections > 0
		})
	})
}

func TestJoinSaysWhyItCannot(t *testing.T) {
	t.Parallel()
	server := testbed.Redis(t)
	server.Kill()
	for role, want := range map[Role]string{"proxy": "unknown role", API: "send heartbeat"} {
		if _, err := Join(t.Context(), Config{Redis: server.Client, Role: role}); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("role %s: got %v, want %q", role, err, want)
		}
	}
}
