package main

import (
	"fmt"
	"io"
	"net/http"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/prometheus/procfs"

	"doorbuster/e2e/release"
	"doorbuster/internal/app"
	"doorbuster/internal/cli/client"
	"doorbuster/internal/store/localstack"
)

// roleVariable makes this program a server, so that each runs in a process of its own.
const roleVariable = "BENCH_ROLE"

func serve(role string) {
	go func() { // ends with the benchmark, however that ends
		_, _ = io.Copy(io.Discard, os.Stdin)
		os.Exit(1)
	}()
	switch role {
	case "api":
		app.Main(app.RunAPI)
	case "worker":
		app.Main(app.RunWorker)
	default:
		serveBaseline(role, must(app.ReadSettings()))
	}
}

type server struct {
	url     *url.URL
	metrics string
	pid     int
	stop    func()
}

func (s *site) start(role string) *server {
	addr, metrics := must(localstack.FreeAddr(s.ctx)), must(localstack.FreeAddr(s.ctx))
	program := must(os.Executable())
	if s.release != "" {
		program = filepath.Join(must(release.Build(s.ctx, s.release)), role)
	}
	cmd := exec.CommandContext(s.ctx, program)
	cmd.Stderr = os.Stderr
	cmd.Env = append([]string{roleVariable + "=" + role}, s.env...)
	for name, value := range map[string]string{
		"DATABASE_URL": s.databaseURL, "REDIS_URL": s.redis.URL, "REDIS_MODE": string(s.redis.Mode),
		"HTTP_ADDR": addr, "METRICS_ADDR": metrics, "TRUSTED_PROXIES": "127.0.0.1", "LOG_LEVEL": "warn",
		"ADMIN_KEY": adminKey, "SERVICE_KEY": serviceKey, "JWT_SECRET": jwtSecret,
	} {
		cmd.Env = append(cmd.Env, "DOORBUSTER_"+name+"="+value)
	}
	must(cmd.StdinPipe())
	check(cmd.Start())
	v := &server{url: &url.URL{Scheme: "http", Host: addr}, metrics: "http://" + metrics, pid: cmd.Process.Pid}
	v.stop = sync.OnceFunc(func() {
		_ = cmd.Process.Signal(syscall.SIGTERM)
		_ = cmd.Wait()
	})
	s.onClose(v.stop)

	ready := client.New(v.url.String(), "")
	if role == "worker" {
		ready = client.New(v.metrics, "")
	}
	for began := time.Now(); ready.Do(s.ctx, http.MethodGet, "/readyz", nil, nil) != nil; time.Sleep(10 * time.Millisecond) {
		require(time.Since(began) < time.Minute && s.ctx.Err() == nil, "the %s did not start", role)
	}
	return v
}

// megabytes returns the server's resident memory.
func (s *site) megabytes(v *server) float64 {
	kilobytes := must(exec.CommandContext(s.ctx, "ps", "-o", "rss=", "-p", strconv.Itoa(v.pid)).Output())
	return must(strconv.ParseFloat(strings.TrimSpace(string(kilobytes)), 64)) / 1024
}

// watchMemory samples a server's memory until the returned function is called.
func (s *site) watchMemory(v *server) (samples func() []float64) {
	stop, done := make(chan struct{}), make(chan []float64)
	go func() {
		for seen := []float64{s.megabytes(v)}; ; seen = append(seen, s.megabytes(v)) {
			select {
			case <-stop:
				done <- seen
				return
			case <-time.After(500 * time.Millisecond):
			}
		}
	}()
	return func() []float64 {
		close(stop)
		return <-done
	}
}

// profile writes a CPU profile of the server's next two seconds, if profiles were asked for.
func (s *site) profile(v *server, name string) {
	if *profiles == "" {
		return
	}
	check(os.MkdirAll(*profiles, 0o750))
	go func() {
		if body, err := client.New(v.metrics, "").Stream(s.ctx, http.MethodGet, "/debug/pprof/profile?seconds=2", nil); err == nil {
			defer body.Close()
			check(os.WriteFile(filepath.Join(*profiles, fmt.Sprint(name, ".prof")), must(io.ReadAll(body)), 0o600))
		}
	}()
}

// cpuSeconds returns the CPU time that Redis, PostgreSQL and the given programs have used. It needs Linux's /proc.
func (s *site) cpuSeconds(programs ...*server) float64 {
	const ticksPerSecond = 100
	pids, ticks := []int{s.server.PID(), s.postgresPID}, 0
	for _, program := range programs {
		pids = append(pids, program.pid)
	}
	for _, process := range must(procfs.AllProcs()) {
		stat, err := process.Stat() // it may have ended, and then counts with its parent
		if err == nil && (stat.PPID == s.postgresPID || slices.Contains(pids, stat.PID)) {
			ticks += int(stat.UTime+stat.STime) + stat.CUTime + stat.CSTime
		}
	}
	return float64(ticks) / ticksPerSecond
}
