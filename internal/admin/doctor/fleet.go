package doctor

import (
	"context"
	"fmt"
	"time"

	"doorbuster/internal/fleet"
	"doorbuster/internal/stock"
	"doorbuster/internal/store"
)

const (
	// How long work may wait before that is a warning, and a failure.
	behind = 5 * time.Second
	stuck  = time.Minute

	// How far apart clocks may be before that is a warning, and a failure.
	drifted = time.Second
	adrift  = 30 * time.Second
)

func grade(d, warn, fail time.Duration) Status {
	switch {
	case d >= fail:
		return Fail
	case d >= warn:
		return Warn
	default:
		return Pass
	}
}

func lateness(age time.Duration) Status { return grade(age, behind, stuck) }

func (in Installation) examineFleet(ctx context.Context, primaries []primary, dbAnswers bool) []Check {
	instances, err := fleet.List(ctx, in.Redis)
	workers := checkWorkers(instances)
	if err != nil {
		workers = verdict(Fail, "%v", err).advise("connect as the Redis user that Doorbuster runs as")
	}
	return []Check{
		workers.named("workers"),
		in.checkQueues(ctx).named("queues"),
		in.checkClocks(ctx, primaries, instances, dbAnswers).named("clocks"),
	}
}

func countRole(instances []fleet.Instance, role fleet.Role) (n int) {
	for _, instance := range instances {
		if instance.Role == role {
			n++
		}
	}
	return n
}

func checkWorkers(instances []fleet.Instance) Check {
	workers, apis := countRole(instances, fleet.Worker), countRole(instances, fleet.API)
	c := verdict(Pass, "live workers: %d, live APIs: %d", workers, apis)
	if workers == 0 {
		c.Status, c.Advice = Fail, "start a worker; without one no claim is confirmed and no hold expires"
	}
	return c
}

// backlog is one lane's queue.
type backlog struct {
	claims int64
	age    time.Duration // of its oldest item
}

func total(backlogs [stock.Lanes]backlog) (all backlog) {
	for _, b := range backlogs {
		all = backlog{all.claims + b.claims, max(all.age, b.age)}
	}
	return all
}

func readBacklogs(ctx context.Context, rdb *store.Redis) (backlogs [stock.Lanes]backlog, err error) {
	// Items carry the time of Redis. Asked first, it cannot make one seem older than it is.
	now, err := rdb.Time(ctx).Result()
	if err != nil {
		return backlogs, fmt.Errorf("read the clock of Redis: %w", err)
	}
	depths, err := stock.NewQueues(rdb).Depths(ctx)
	for lane, depth := range depths {
		backlogs[lane].claims = depth.Claims
		if !depth.Oldest.IsZero() {
			backlogs[lane].age = max(0, now.Sub(depth.Oldest))
		}
	}
	return backlogs, err
}

func (in Installation) checkQueues(ctx context.Context) Check {
	backlogs, err := readBacklogs(ctx, in.Redis)
	if err != nil {
		return verdict(Fail, "%v", err).advise("connect as the Redis user that Doorbuster runs as")
	}
	all := total(backlogs)
	c := verdict(lateness(all.age), "claims not in the ledger yet: %d, the oldest for %s", all.claims, all.age.Round(time.Millisecond))
	if c.Status != Pass {
		c.Advice = "read the worker's log, and look for locks or a slow disk in PostgreSQL"
	}
	return c
}

// reading is how far a clock is ahead of this machine's, give or take doubt.
type reading struct{ ahead, doubt time.Duration }

func readClock(ask func() (time.Time, error)) (reading, error) {
	asked := time.Now()
	told, err := ask()
	doubt := time.Since(asked) / 2
	return reading{told.Sub(asked.Add(doubt)), doubt}, err
}

// checkClocks measures against the first primary, as the instances do, so the
// clock of the machine that the doctor runs on does not matter.
func (in Installation) checkClocks(ctx context.Context, primaries []primary, instances []fleet.Instance, dbAnswers bool) Check {
	clocks := make(map[string]func() (time.Time, error))
	for _, p := range primaries[1:] {
		clocks["Redis at "+p.Addr] = func() (time.Time, error) { return p.Time(ctx).Result() }
	}
	if dbAnswers {
		clocks["PostgreSQL"] = func() (now time.Time, err error) {
			err = in.DB.QueryRow(ctx, `SELECT clock_timestamp()`).Scan(&now)
			return now, err
		}
	}
	base, err := readClock(func() (time.Time, error) { return primaries[0].Time(ctx).Result() })
	if err != nil {
		return verdict(Unknown, "the clock of Redis could not be read: %v", err)
	}
	var worst time.Duration
	var whose string
	compare := func(name string, skew time.Duration) {
		if skew > worst {
			worst, whose = skew, name
		}
	}
	for name, ask := range clocks {
		r, err := readClock(ask)
		if err != nil {
			return verdict(Unknown, "the clock of %s could not be read: %v", name, err)
		}
		compare(name, (r.ahead-base.ahead).Abs()-r.doubt-base.doubt)
	}
	for _, i := range instances {
		compare(fmt.Sprintf("the %s on %s", i.Role, i.Host), (time.Duration(i.ClockSkewMS) * time.Millisecond).Abs())
	}
	if worst < drifted {
		return verdict(Pass, "all within %s of Redis", drifted)
	}
	return verdict(grade(worst, drifted, adrift), "%s is %s off Redis", whose, worst.Round(time.Millisecond)).
		advise("run NTP everywhere: sales open by the clock of Redis, holds expire by PostgreSQL's, tokens by the API's")
}
