//go:build upgrade

// Package upgrade lets released programs, built from the git history, write data.
// It then stops them, migrates, and starts those of this checkout.
package upgrade

import (
	"context"
	"os/exec"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"

	"doorbuster/e2e/release"
	"doorbuster/e2e/rig"
	"doorbuster/internal/testbed"
)

const migrateTimeout = 2 * time.Minute // only a failing test waits this long

func TestMain(m *testing.M) { testbed.Main(m) }

// installation is one Redis and one database, for a release and for this checkout.
type installation struct {
	t                 *testing.T
	commit            string
	released, current *rig.Site
	db                *testbed.Database
	redis             *redis.Client
}

func forEachRelease(t *testing.T, test func(in *installation)) {
	t.Parallel()
	for _, commit := range []string{release.Format1, release.Format2} {
		t.Run(commit, func(t *testing.T) {
			t.Parallel()
			test(install(t, commit))
		})
	}
}

// install leaves the database empty, for the release to migrate.
func install(t *testing.T, commit string) *installation {
	server := testbed.Redis(t, "--rdbcompression", "no") // so that a dump can be searched
	in := &installation{t: t, commit: commit, db: testbed.EmptyPostgres(t), redis: redis.NewClient(&redis.Options{Addr: server.Addr})}
	t.Cleanup(func() { in.redis.Close() })
	in.current = rig.On(t,
		"DOORBUSTER_REDIS_URL="+server.URL,
		"DOORBUSTER_DATABASE_URL="+in.db.URL+"&pool_max_conns=6",
		"DOORBUSTER_WEBHOOK_ALLOW_PRIVATE=true",
	)
	in.released = in.current.Release(commit)
	for _, program := range []string{"api", "worker", "doorbuster"} {
		rig.Program(t, program) // now, so that nothing has to last through the compiler's work
	}
	return in
}

func (in *installation) must(err error) {
	in.t.Helper()
	if err != nil {
		in.t.Fatal(err)
	}
}

func (in *installation) exec(sql string, args ...any) {
	in.t.Helper()
	_, err := in.db.Pool.Exec(in.t.Context(), sql, args...)
	in.must(err)
}

func (in *installation) count(sql string) (n int) {
	in.t.Helper()
	in.must(in.db.Pool.QueryRow(in.t.Context(), sql).Scan(&n))
	return n
}

// hold takes locks with a statement, and keeps them until release is called.
// Its session sleeps meanwhile, since the programs end one that idles with a lane's lock.
func (in *installation) hold(sql string, args ...any) (release func()) {
	in.t.Helper()
	ctx := context.Background()
	tx, err := in.db.Pool.Begin(ctx)
	in.must(err)
	session := tx.Conn().PgConn().PID()
	var sleeping sync.WaitGroup
	release = sync.OnceFunc(func() {
		_, _ = in.db.Pool.Exec(ctx, `SELECT pg_terminate_backend($1, 10000)`, session)
		sleeping.Wait()
		_ = tx.Rollback(ctx)
	})
	in.t.Cleanup(release)
	_, err = tx.Exec(ctx, sql, args...)
	in.must(err)
	sleeping.Go(func() { _, _ = tx.Exec(ctx, `SET LOCAL statement_timeout = 0; SELECT pg_sleep(600)`) })
	return release
}

// dump returns the keys of Redis that match a pattern, with their values.
func (in *installation) dump(pattern string) map[string]string {
	in.t.Helper()
	keys, err := in.redis.Keys(in.t.Context(), pattern).Result()
	in.must(err)
	values := make(map[string]string)
	for _, key := range keys {
		values[key] = in.redis.Dump(in.t.Context(), key).Val() // it may have expired
	}
	return values
}

// migration returns `doorbuster migrate`, not yet started.
func (in *installation) migration(env ...string) *exec.Cmd {
	ctx, cancel := context.WithTimeout(in.t.Context(), migrateTimeout)
	in.t.Cleanup(cancel)
	cmd := exec.CommandContext(ctx, rig.Program(in.t, "doorbuster"), "migrate")
	cmd.Env = slices.Concat(in.current.Env, env)
	return cmd
}

func (in *installation) migrate() {
	in.t.Helper()
	if output, err := in.migration().CombinedOutput(); err != nil {
		in.t.Fatalf("migrate: %v\n%s", err, output)
	}
}

// wantMigrateToFail expects a failure that mentions a text.
func (in *installation) wantMigrateToFail(text string, env ...string) {
	in.t.Helper()
	if output, err := in.migration(env...).CombinedOutput(); err == nil || !strings.Contains(string(output), text) {
		in.t.Fatalf("want migrate to fail with %q; got %v\n%s", text, err, output)
	}
}

// wantNoStart expects that a site's API and worker exit at their start, and mention a text.
func (in *installation) wantNoStart(site *rig.Site, text string, env ...string) {
	in.t.Helper()
	for _, program := range []string{"api", "worker"} {
		p := site.Launch(program, append(env, "DOORBUSTER_HTTP_ADDR="+testbed.FreeAddr(in.t))...)
		testbed.Eventually(in.t, "the "+program+" has exited", p.Exited)
		if p.Wait() == 0 || !strings.Contains(p.Output(), text) {
			in.t.Fatalf("want the %s to fail with %q under %v; it said %s", program, text, env, p.Output())
		}
	}
}

// stop ends a program as an operator would.
func stop(t *testing.T, p *rig.Process) {
	t.Helper()
	p.Signal(syscall.SIGTERM)
	testbed.Eventually(t, "the program has stopped", p.Exited)
	if code := p.Wait(); code != 0 {
		t.Fatalf("the program ended with exit code %d", code)
	}
}
