package audience

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	"doorbuster/internal/kit/gather"
	"doorbuster/internal/kit/problem"
	"doorbuster/internal/stock"
	"doorbuster/internal/store"
	"doorbuster/internal/store/erasure"
	"doorbuster/lua"
)

const checkTimeout = 2 * time.Second

var (
	checkScript = lua.Script("audience_check")

	errNotEligible = problem.New(problem.NotEligible, "this coupon is not offered to you")
	errLoading     = problem.New(problem.Unavailable, "the list of who may claim this coupon is being loaded; send the same request again in a moment")
)

// Checker tests users against audiences, in Redis alone. Those who ask at the
// same time share one script call per list.
type Checker struct {
	rdb       *store.Redis
	key       func(context.Context) (erasure.Key, error)
	questions *gather.Loader[question, error]
	missed    chan struct{}
}

type question struct {
	audience *stock.Audience
	versions map[string]int64
	names    names
	traces   names // what an erasure would have left of each; set only with none_of
}

// names are those under which a list may have a user: the member, or those of [guestNames]. The rest are empty.
type names [4]string

// ask notes that the names need a verdict.
func (n names) ask(p *probe) {
	for _, name := range n {
		if name != "" {
			p.verdicts[name] = unknown
		}
	}
}

// have reports whether any of the names got that verdict.
func (n names) have(p *probe, v verdict) bool {
	return slices.ContainsFunc(n[:], func(name string) bool { return name != "" && p.verdicts[name] == v })
}

// traces returns what an erasure would have left of each name.
func (n names) traces(key erasure.Key) (left names) {
	for i, name := range n {
		if name != "" {
			left[i] = traceOf(key, name)
		}
	}
	return left
}

// NewChecker returns a checker. It holds no goroutine while it is idle.
func NewChecker(rdb *store.Redis, key func(context.Context) (erasure.Key, error)) *Checker {
	c := &Checker{rdb: rdb, key: key, missed: make(chan struct{}, 1)}
	c.questions = gather.New(checkTimeout, c.answer)
	return c
}

// Missed is signalled when a list was found to need loading.
func (c *Checker) Missed() <-chan struct{} { return c.missed }

// Check returns nil only if the user is known to be in the audience, by those versions of its lists or later ones.
func (c *Checker) Check(ctx context.Context, audience *stock.Audience, versions map[string]int64, user string) error {
	return c.check(ctx, question{audience: audience, versions: versions, names: names{memberOf(user)}})
}

// CheckGuest is Check for a guest, whom a list may have under any form of their address.
func (c *Checker) CheckGuest(ctx context.Context, audience *stock.Audience, versions map[string]int64, mailbox string) error {
	return c.check(ctx, question{audience: audience, versions: versions, names: guestNames(mailbox)})
}

func (c *Checker) check(ctx context.Context, q question) error {
	if len(q.audience.NoneOf) > 0 {
		key, err := c.key(ctx)
		if err != nil {
			return err
		}
		q.traces = q.names.traces(key)
	}
	refusal, err := c.questions.Get(ctx, q)
	if err != nil {
		return err
	}
	return refusal
}

func (c *Checker) answer(ctx context.Context, questions []question) ([]error, error) {
	probes := make(map[string]*probe)
	for _, q := range questions {
		for _, list := range q.audience.Lists() {
			if probes[list] == nil {
				probes[list] = &probe{verdicts: make(map[string]verdict)}
			}
			p := probes[list]
			p.version = max(p.version, q.versions[list])
			q.names.ask(p)
		}
		for _, list := range q.audience.NoneOf {
			q.traces.ask(probes[list])
		}
	}
	var calls sync.WaitGroup
	for list, p := range probes {
		calls.Go(func() { p.err = c.ask(ctx, list, p.version, p.verdicts) })
	}
	calls.Wait()

	refusals := make([]error, len(questions))
	for i, q := range questions {
		refusals[i] = c.judge(q, probes)
	}
	return refusals, nil
}

// verdict is what the script says of one user and one list.
type verdict byte

const (
	member  verdict = 'y'
	unknown verdict = '?'
)

// probe is what a batch learns of one list.
type probe struct {
	version  int64              // the least that may answer
	verdicts map[string]verdict // by user
	err      error
}

// ask fills in the verdict of each user.
func (c *Checker) ask(ctx context.Context, list string, version int64, verdicts map[string]verdict) error {
	byBucket := make(map[int][]string)
	for user := range verdicts {
		bucket := bucketOf(user)
		byBucket[bucket] = append(byBucket[bucket], user)
	}
	keys, asked := []string{metaKey(list)}, make([]string, 0, len(verdicts))
	args := append(make([]any, 0, 1+len(byBucket)+len(verdicts)), version)
	for bucket, users := range byBucket {
		keys, asked = append(keys, bucketKey(list, bucket)), append(asked, users...)
		args = append(args, len(users))
		for _, user := range users {
			args = append(args, user)
		}
	}
	reply, err := checkScript.Run(ctx, c.rdb, keys, args...).Text()
	if err != nil {
		return fmt.Errorf("test users against list %s: %w", list, err)
	}
	for i, user := range asked {
		verdicts[user] = verdict(reply[i])
	}
	return nil
}

func (c *Checker) judge(q question, probes map[string]*probe) error {
	for _, list := range q.audience.Lists() {
		if p := probes[list]; p.err != nil {
			return p.err
		} else if q.names.have(p, unknown) || q.traces.have(p, unknown) {
			c.miss()
			return errLoading
		}
	}
	in := func(list string) bool { return q.names.have(probes[list], member) }
	inOrErased := func(list string) bool { return in(list) || q.traces.have(probes[list], member) }
	out := func(list string) bool { return !in(list) }
	a := q.audience
	if len(a.AnyOf) > 0 && !slices.ContainsFunc(a.AnyOf, in) || slices.ContainsFunc(a.AllOf, out) || slices.ContainsFunc(a.NoneOf, inOrErased) {
		return errNotEligible
	}
	return nil
}

func (c *Checker) miss() {
	select {
	case c.missed <- struct{}{}:
	default:
	}
}
