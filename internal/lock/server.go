package lock

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"time"

	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/redis/go-redis/v9"

	"doorbuster/internal/store"
	"doorbuster/lua"
)

// All locks share one hash tag, so that one counter can serve them on Cluster.
const (
	lockPrefix    = "doorbuster:{locks}:lock:"
	counterKey    = "doorbuster:{locks}:tokens"
	wakeChannel   = "doorbuster:locks:wake"
	forcedChannel = "doorbuster:locks:forced"
)

const (
	replicaWait   = 500 * time.Millisecond
	barTime       = time.Minute // how long a stray request for a grant is refused
	epochAttempts = 3
)

type script struct {
	*redis.Script
	source string
}

func load(name string) script { return script{lua.Script(name), lua.Source(name)} }

var (
	acquireScript = load("lock_acquire")
	epochScript   = load("lock_epoch")
	renewScript   = load("lock_renew")
	releaseScript = load("lock_release")
	inspectScript = load("lock_inspect")
)

// verdict is the first word of a script's result.
type verdict string

const (
	granted   verdict = "granted"
	busy      verdict = "busy"
	lost      verdict = "lost"
	upgrade   verdict = "upgrade"
	needEpoch verdict = "epoch"
)

// reply is one server's answer.
type reply struct {
	verdict verdict
	detail  string
	resent  bool // the script may have run before, or may yet run again
	err     error
}

// number is the detail of a verdict that has a numeric one.
func (r reply) number() int64 {
	n, _ := strconv.ParseInt(r.detail, 10, 64)
	return n
}

// unsure reports whether a copy of the request may still be on its way.
func (r reply) unsure() bool { return r.resent || r.err != nil }

var errUnreplicated = errors.New("too few replicas confirmed")

// server runs the scripts on one Redis deployment.
type server struct {
	shared   *store.Redis // for taking locks
	reserved *store.Redis // for keeping them and giving them back, however busy the process
	hub      *store.Hub
	db       *pgxpool.Pool
	replicas int
}

func openServer(shared *store.Redis, config Config) (*server, error) {
	reserved, err := shared.Dedicated()
	if err != nil {
		return nil, fmt.Errorf("lock: %w", err)
	}
	hub := store.NewHub(reserved, wakeChannel, forcedChannel)
	return &server{shared: shared, reserved: reserved, hub: hub, db: config.DB, replicas: config.Replicas}, nil
}

func (s *server) close() error { return errors.Join(s.hub.Close(), s.reserved.Close()) }

func (s *server) acquire(ctx context.Context, r *request, id string) reply {
	keys := []string{lockPrefix + r.name, counterKey}
	reentry := ""
	if r.outer != nil {
		reentry = strconv.FormatInt(r.outer.Token(), 10)
	}
	resent := false
	for range epochAttempts {
		answer := s.run(ctx, s.shared, acquireScript, keys,
			id, r.owner, string(r.mode), r.lease.Milliseconds(), r.label, reentry, r.ticket, r.patience.Milliseconds())
		resent = resent || answer.resent
		if answer.verdict != needEpoch {
			answer.resent = resent
			return answer
		}
		if err := s.startEpoch(ctx, answer.detail); err != nil {
			return reply{err: err}
		}
	}
	return reply{err: errors.New("the token counter keeps being lost")}
}

func (s *server) renew(ctx context.Context, name, id string, lease time.Duration, token int64) reply {
	return s.run(ctx, s.reserved, renewScript, []string{lockPrefix + name, counterKey}, id, lease.Milliseconds(), token)
}

// release removes the grant id and the waiter, and refuses id for the time bar.
func (s *server) release(ctx context.Context, name, id, waiter string, bar time.Duration) reply {
	answer := s.run(ctx, s.reserved, releaseScript, []string{lockPrefix + name}, id, waiter, bar.Milliseconds(), wakeChannel, name)
	if errors.Is(answer.err, errUnreplicated) {
		return reply{verdict: granted} // at worst the grant returns with a failover, and expires
	}
	return answer
}

// sendCounter is an empty last argument that counts how often the client wrote
// its command to a socket; go-redis has no other way to tell that it resent.
type sendCounter struct{ n int }

func (c *sendCounter) MarshalBinary() ([]byte, error) {
	c.n++
	return nil, nil
}

func (s *server) run(ctx context.Context, client *store.Redis, sc script, keys []string, args ...any) reply {
	var sends sendCounter
	args = append(args, &sends)

	var cmd *redis.Cmd
	if s.replicas > 0 {
		cmd = s.runReplicated(ctx, client, sc, keys, args)
	} else {
		cmd = sc.EvalSha(ctx, client, keys, args...)
		if errors.Is(cmd.Err(), redis.ErrNoScript) {
			sends.n--
			cmd = sc.Eval(ctx, client, keys, args...)
		}
	}
	words, err := cmd.StringSlice()
	if err != nil {
		return reply{err: err}
	}
	answer := reply{verdict: verdict(words[0]), resent: sends.n > 1}
	if len(words) > 1 {
		answer.detail = words[1]
	}
	return answer
}

// runReplicated fails a grant that too few replicas have. WAIT covers only its
// own connection, hence the pipeline, in which a missing script cannot be retried.
func (s *server) runReplicated(ctx context.Context, client *store.Redis, sc script, keys []string, args []any) *redis.Cmd {
	primary, err := client.Primary(ctx, keys[0])
	if err != nil {
		return redis.NewCmdResult(nil, err)
	}
	pipe := primary.Pipeline()
	cmd := pipe.Eval(ctx, sc.source, keys, args...)
	wait := pipe.Do(ctx, "WAIT", s.replicas, replicaWait.Milliseconds())
	if _, err := pipe.Exec(ctx); err != nil {
		client.Rediscover(ctx)
		return redis.NewCmdResult(nil, err)
	}
	words, _ := cmd.StringSlice() // the caller parses it again
	if confirmed, _ := wait.Int(); confirmed < s.replicas && len(words) > 0 && verdict(words[0]) == granted {
		cmd.SetErr(fmt.Errorf("%w: %d of %d", errUnreplicated, confirmed, s.replicas))
	}
	return cmd
}
