package testbed

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"testing"

	"doorbuster/internal/store/localstack"
)

// Snapshot starts a physical copy of the server as it is now, on the same timeline.
func (s *PostgresServer) Snapshot() *PostgresServer {
	s.t.Helper()
	return s.copy(false)
}

// Standby starts a standby that receives nothing after this moment, and is promoted at once: it has a new timeline.
func (s *PostgresServer) Standby() *PostgresServer {
	s.t.Helper()
	standby := s.copy(true)
	standby.Promote()
	return standby
}

// StreamingStandby starts a standby that follows the server asynchronously.
func (s *PostgresServer) StreamingStandby() *PostgresServer {
	s.t.Helper()
	return s.copy(true, "--write-recovery-conf")
}

// Promote makes a standby a primary, on a new timeline.
func (s *PostgresServer) Promote() {
	s.t.Helper()
	_, err := s.Pool.Exec(context.Background(), `SELECT pg_promote()`)
	must(s.t, err)
}
func (s *PostgresServer) copy(asStandby bool, backupArgs ...string) *PostgresServer {
	s.t.Helper()
	config := localstack.Config{Dir: s.t.TempDir(), Addr: FreeAddr(s.t), Args: postgresArgs}
	data := filepath.Join(config.Dir, "data")
	backupArgs = append(backupArgs, "--dbname", localstack.PostgresURL(s.Addr, "", "postgres"), "--pgdata", data, "--checkpoint=fast", "--no-sync")
	runPostgresTool(s.t, "pg_basebackup", backupArgs...)
	if asStandby {
		must(s.t, os.WriteFile(filepath.Join(data, "standby.signal"), nil, 0o600))
	}
	original, err := os.Stat(filepath.Join(s.dir, "data"))
	must(s.t, err)
	owner := original.Sys().(*syscall.Stat_t) //nolint:forcetypeassert // it is on every system that runs the tests
	run(s.t, "chown", "-R", fmt.Sprintf("%d:%d", owner.Uid, owner.Gid), config.Dir)

	local, err := localstack.StartPostgres(context.Background(), config)
	must(s.t, err)
	server := child{local.Process}
	s.t.Cleanup(func() { must(s.t, server.Remove()) })
	return &PostgresServer{Database: open(s.t, config.Addr, "postgres"), controls: controls{s.t, server}, dir: config.Dir}
}

// Dump is the path of a file that pg_dump has written.
type Dump string

// DumpOf dumps the database at url.
func DumpOf(t testing.TB, url string) Dump {
	t.Helper()
	path := filepath.Join(t.TempDir(), "dump")
	runPostgresTool(t, "pg_dump", "--dbname", url, "--format=custom", "--no-sync", "--file", path)
	return Dump(path)
}

// SQL returns the dump as plain text.
func (d Dump) SQL(t testing.TB) string {
	t.Helper()
	runPostgresTool(t, "pg_restore", "--file", string(d)+".sql", string(d))
	text, err := os.ReadFile(string(d) + ".sql")
	must(t, err)
	return string(text)
}

// Restore returns a new database with the contents of the dump.
func (d Dump) Restore(t testing.TB) *Database {
	t.Helper()
	db := EmptyPostgres(t)
	runPostgresTool(t, "pg_restore", "--dbname", db.URL, "--exit-on-error", string(d))
	return db
}

// RestoreOver replaces the contents of a database by those of the dump.
func (d Dump) RestoreOver(t testing.TB, db *Database) {
	t.Helper()
	runPostgresTool(t, "pg_restore", "--dbname", db.URL, "--clean", "--single-transaction", string(d))
}

func runPostgresTool(t testing.TB, name string, args ...string) {
	t.Helper()
	bin, err := localstack.PostgresBin()
	must(t, err)
	run(t, filepath.Join(bin, name), args...)
}

func run(t testing.TB, program string, args ...string) {
	t.Helper()
	if output, err := exec.CommandContext(t.Context(), program, args...).CombinedOutput(); err != nil {
		t.Fatalf("%s: %v\n%s", program, err, output)
	}
}
