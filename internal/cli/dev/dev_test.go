//go:build !nolocal

package dev_test

import (
	"net"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"

	"doorbuster/internal/cli"
	"doorbuster/internal/testbed"
)

const playCommand = "DEV_TEST_PLAY_COMMAND"

func TestMain(m *testing.M) {
	if os.Getenv(playCommand) != "" {
		os.Exit(cli.Main())
	}
	testbed.Main(m)
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// doorbuster prepares the command, played by this test binary.
func doorbuster(env []string, args ...string) *exec.Cmd {
	cmd := exec.Command(os.Args[0], args...)
	cmd.Env = append(os.Environ(), playCommand+"=1", "DOORBUSTER_HTTP_ADDR=127.0.0.1:0", "DOORBUSTER_METRICS_ADDR=",
		"DOORBUSTER_ADMIN_KEY=", "DOORBUSTER_SERVICE_KEY=", "DOORBUSTER_JWT_SECRET=")
	cmd.Env = append(cmd.Env, env...)
	return cmd
}

// stack is a running `doorbuster dev`.
type stack struct {
	*exec.Cmd
	t           *testing.T
	dir, output string
	exited      chan struct{}
}

func start(t *testing.T, dir string, env ...string) *stack {
	t.Helper()
	output, err := os.Create(filepath.Join(t.TempDir(), "output"))
	must(t, err)
	defer output.Close()
	s := &stack{Cmd: doorbuster(env, "dev", "--data", dir), t: t, dir: dir, output: output.Name(), exited: make(chan struct{})}
	s.Stdout, s.Stderr = output, output
	must(t, s.Start())
	go func() {
		defer close(s.exited)
		_ = s.Wait() // ProcessState has the outcome
	}()
	t.Cleanup(func() { s.end(syscall.SIGTERM) })
	testbed.Eventually(t, "the welcome", func() bool { return s.hasExited() || strings.Contains(s.printed(), "Ctrl-C") })
	if s.hasExited() {
		t.Fatalf("it exited:\n%s", s.printed())
	}
	return s
}

func (s *stack) printed() string {
	text, err := os.ReadFile(s.output)
	must(s.t, err)
	return string(text)
}

func (s *stack) hasExited() bool {
	select {
	case <-s.exited:
		return true
	default:
		return false
	}
}

func (s *stack) end(signal syscall.Signal) {
	_ = s.Process.Signal(signal) // it may have exited
	testbed.Eventually(s.t, "it to exit", s.hasExited)
}

func (s *stack) shell(script string) string {
	output, err := exec.Command("sh", "-c", script, "sh", s.dir).Output()
	must(s.t, err)
	return string(output)
}

// paste runs the printed curl line that contains fragment.
func (s *stack) paste(fragment string) string {
	return s.shell(regexp.MustCompile(`(?m)curl .*` + fragment + `.*`).FindString(s.printed()))
}

// addr returns the host and port of a URL in the stack's env file.
func (s *stack) addr(variable string) string {
	link, err := url.Parse(s.shell(`. "$1/env"; printf %s "$` + variable + `"`))
	must(s.t, err)
	return link.Host
}

func (s *stack) listening() (variables []string) {
	for _, variable := range []string{"DOORBUSTER_URL", "DOORBUSTER_DATABASE_URL", "DOORBUSTER_REDIS_URL"} {
		if conn, err := net.Dial("tcp", s.addr(variable)); err == nil {
			conn.Close()
			variables = append(variables, variable)
		}
	}
	return variables
}

func TestPrintedClaimWorksAndOutlivesEveryKindOfStop(t *testing.T) {
	t.Parallel()
	dir := filepath.Join(t.TempDir(), "it's my data")
	first := start(t, dir)
	code := regexp.MustCompile(`DEMO-[\w-]+`).FindString(first.paste("X-User-ID"))
	if code == "" || len(first.listening()) != 3 {
		t.Fatalf("claimed %q; listening: %v", code, first.listening())
	}
	first.end(syscall.SIGKILL)

	second := start(t, dir)
	testbed.Eventually(t, "the claim to be in the ledger", func() bool { return strings.Contains(second.paste("admin"), code) })
	second.end(syscall.SIGINT)
	if !second.ProcessState.Success() || len(second.listening()) > 0 {
		t.Fatalf("%s; still listening: %v\n%s", second.ProcessState, second.listening(), second.printed())
	}

	const ownKey = "a-service-key-of-my-own-choosing"
	third := start(t, dir, "DOORBUSTER_SERVICE_KEY="+ownKey+",another-key-that-is-long-enough")
	if answer := third.paste(ownKey); !strings.Contains(answer, code) {
		t.Errorf("asking again gave %s, want %s", answer, code)
	}
	remaining := regexp.MustCompile(`"remaining":99[59]`) // a kill right after the claim sets four aside
	testbed.Eventually(t, "the other codes to remain", func() bool { return remaining.MatchString(third.paste("demo$")) })
}

func TestStackKeepsItsFolderAndStopsWhenAServerDoes(t *testing.T) {
	t.Parallel()
	s := start(t, t.TempDir())
	if output, err := doorbuster(nil, "dev", "--data", s.dir).CombinedOutput(); err == nil || !strings.Contains(string(output), "--data") {
		t.Errorf("a second run on the folder gave %v: %s", err, output)
	}
	s.shell(`kill -INT "$(head -n 1 "$1/postgres/data/postmaster.pid")"`)
	testbed.Eventually(t, "it to exit", s.hasExited)
	if s.ProcessState.Success() || !strings.Contains(s.printed(), "PostgreSQL server stopped") || len(s.listening()) > 0 {
		t.Errorf("%s; still listening: %v\n%s", s.ProcessState, s.listening(), s.printed())
	}
}

func TestTakenAddressIsRefusedBeforeAnythingStarts(t *testing.T) {
	t.Parallel()
	other, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	defer other.Close()
	dir := t.TempDir()
	output, err := doorbuster([]string{"DOORBUSTER_HTTP_ADDR=" + other.Addr().String()}, "dev", "--data", dir).CombinedOutput()
	if err == nil || !strings.Contains(string(output), "DOORBUSTER_HTTP_ADDR") {
		t.Errorf("got %v: %s", err, output)
	}
	if _, err := os.Stat(filepath.Join(dir, "postgres")); err == nil {
		t.Error("PostgreSQL was started")
	}
}

func TestKeysAreMadeOnceAndKeptPrivate(t *testing.T) {
	t.Parallel()
	adminKey := func(dir string, env ...string) string {
		key, err := doorbuster(env, "dev", "exec", "--data", dir, "--", "printenv", "DOORBUSTER_ADMIN_KEY").Output()
		must(t, err)
		return strings.TrimSpace(string(key))
	}
	dir := t.TempDir()
	made := adminKey(dir)
	if len(made) < 24 || adminKey(t.TempDir()) == made {
		t.Errorf("the key %q is short, or the same in another folder", made)
	}
	if adminKey(dir, "DOORBUSTER_ADMIN_KEY=mine") != "mine" || adminKey(dir) != made {
		t.Error("the variable must win, and leave the kept key alone")
	}
	info, err := os.Stat(filepath.Join(dir, "keys", "admin"))
	must(t, err)
	if info.Mode().Perm() != 0o600 {
		t.Errorf("the key's file has mode %s", info.Mode())
	}
}
