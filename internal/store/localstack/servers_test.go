//go:build !nolocal

package localstack_test

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"

	"doorbuster/internal/store"
	"doorbuster/internal/store/localstack"
	"doorbuster/internal/testbed"
)

const (
	password  = "sesame"
	parentDir = "LOCALSTACK_TEST_PARENT_DIR"
)

func TestMain(m *testing.M) {
	if dir := os.Getenv(parentDir); dir != "" {
		fmt.Println(playParent(context.Background(), dir))
		os.Exit(1)
	}
	testbed.Main(m)
}

// playParent starts both servers, writes to each, and waits to be killed.
func playParent(ctx context.Context, dir string) error {
	cache, db, err := startBoth(ctx, dir)
	if err != nil {
		return err
	}
	if err := redisClient(cache).Set(ctx, "key", "kept", 0).Err(); err != nil {
		return err
	}
	if err := execSQL(ctx, db.URL, "CREATE TABLE kept ()"); err != nil {
		return err
	}
	if err := cache.Freeze(); err != nil { // a frozen server must go too
		return err
	}
	fmt.Println("ready", cache.Addr, db.Addr)
	_, err = os.Stdin.Read(make([]byte, 1))
	return err
}

func startBoth(ctx context.Context, dir string) (*localstack.Redis, *localstack.Postgres, error) {
	cache, err := localstack.StartRedis(ctx, localstack.Config{Dir: filepath.Join(dir, "redis"), Password: password, Durable: true})
	if err != nil {
		return nil, nil, err
	}
	db, err := localstack.StartPostgres(ctx, localstack.Config{Dir: filepath.Join(dir, "postgres"), Password: password})
	return cache, db, err
}

func redisClient(server *localstack.Redis) *store.Redis {
	client, err := store.OpenRedis(store.RedisConfig{URL: server.URL})
	if err != nil {
		panic(err)
	}
	return client
}

func execSQL(ctx context.Context, url, sql string) error {
	conn, err := pgx.Connect(ctx, url)
	if err != nil {
		return err
	}
	defer conn.Close(ctx)
	_, err = conn.Exec(ctx, sql)
	return err
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func listens(addr string) bool {
	conn, err := net.Dial("tcp", addr)
	if err == nil {
		conn.Close()
	}
	return err == nil
}

// killParent runs playParent in another process, kills that, and returns the
// addresses of its servers.
func killParent(t *testing.T, dir string) []string {
	t.Helper()
	parent := exec.Command(os.Args[0])
	parent.Env = append(os.Environ(), parentDir+"="+dir)
	_, err := parent.StdinPipe()
	must(t, err)
	output, err := parent.StdoutPipe()
	must(t, err)
	must(t, parent.Start())
	line, _ := bufio.NewReader(output).ReadString('\n')
	must(t, parent.Process.Kill())
	_ = parent.Wait()
	addrs, ready := strings.CutPrefix(line, "ready")
	if !ready {
		t.Fatalf("the parent said %q", line)
	}
	return strings.Fields(addrs)
}

func TestServersEndWithAKilledParentAndKeepTheirData(t *testing.T) {
	t.Parallel()
	dir := filepath.Join(t.TempDir(), "closed to others")
	must(t, os.Mkdir(dir, 0o700))
	for _, addr := range killParent(t, dir) {
		testbed.Eventually(t, addr+" to close", func() bool { return !listens(addr) })
	}

	cache, db, err := startBoth(t.Context(), dir)
	must(t, err)
	defer func() { must(t, errors.Join(cache.Stop(), db.Stop())) }()
	client := redisClient(cache)
	defer client.Close()
	if got := client.Get(t.Context(), "key").Val(); got != "kept" {
		t.Errorf("Redis holds %q", got)
	}
	must(t, execSQL(t.Context(), db.URL, "TABLE kept"))

	if localstack.PingRedis(t.Context(), cache.Addr, "wrong") == nil {
		t.Error("Redis took a wrong password")
	}
	if localstack.PingPostgres(t.Context(), localstack.PostgresURL(db.Addr, "wrong", "postgres")) == nil {
		t.Error("PostgreSQL took a wrong password")
	}
}

func TestSecondServerOnTheSameFolderWaitsForTheFirst(t *testing.T) {
	t.Parallel()
	config := localstack.Config{Dir: t.TempDir()}
	first, err := localstack.StartRedis(t.Context(), config)
	must(t, err)
	brief, cancel := context.WithTimeout(t.Context(), 200*time.Millisecond)
	defer cancel()
	if _, err := localstack.StartRedis(brief, config); !errors.Is(err, localstack.ErrInUse) {
		t.Errorf("got %v, want ErrInUse", err)
	}
	must(t, first.Stop())
	second, err := localstack.StartRedis(t.Context(), config)
	must(t, err)
	must(t, second.Stop())
}

func TestServerThatExitsAtOnceIsReportedWithItsLog(t *testing.T) {
	t.Parallel()
	_, err := localstack.StartRedis(t.Context(), localstack.Config{Dir: t.TempDir(), Args: []string{"--no-such-setting", "1"}})
	if err == nil || !strings.Contains(err.Error(), "no-such-setting") {
		t.Errorf("got %v, want the server's own complaint", err)
	}
}
