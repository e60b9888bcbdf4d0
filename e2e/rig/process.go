package rig

import (
	"bytes"
	"net/http"
	"os/exec"
	"slices"
	"strings"
	"sync"
	"syscall"

	"doorbuster/internal/testbed"
)

// Process is a program that runs as a process of its own. It is killed when the test ends.
type Process struct {
	*API         // nil for a worker
	Metrics *API // its metrics address

	cmd    *exec.Cmd
	exited chan struct{}
	mu     sync.Mutex
	output bytes.Buffer
}

// StartAPI starts cmd/api and waits until it is ready. env overrides the site's.
func (s *Site) StartAPI(env ...string) *Process {
	s.t.Helper()
	addr := testbed.FreeAddr(s.t)
	for _, variable := range env {
		if chosen, ok := strings.CutPrefix(variable, "DOORBUSTER_HTTP_ADDR="); ok {
			addr = chosen
		}
	}
	p := s.Launch("api", append(slices.Clone(env), "DOORBUSTER_HTTP_ADDR="+addr)...)
	p.API = newAPI(s.t, "http://"+addr)
	p.released = s.release != ""
	s.awaitReady(p, p.API)
	return p
}

// StartWorker starts cmd/worker and waits until it is ready, or has met its crash point.
func (s *Site) StartWorker(env ...string) *Process {
	s.t.Helper()
	p := s.Launch("worker", env...)
	s.awaitReady(p, p.Metrics)
	return p
}

func (s *Site) awaitReady(p *Process, at *API) {
	s.t.Helper()
	testbed.Eventually(s.t, "the program is ready", func() bool {
		return p.Exited() || p.Crashed() || at.Anybody().Get("/readyz").Status == http.StatusOK
	})
	if p.Exited() && !p.Crashed() {
		s.t.Fatalf("the program ended at its start:\n%s", p.Output())
	}
}

// Launch starts a program and does not wait for it.
func (s *Site) Launch(name string, env ...string) *Process {
	s.t.Helper()
	metrics := testbed.FreeAddr(s.t)
	p := &Process{Metrics: newAPI(s.t, "http://"+metrics), exited: make(chan struct{})}
	p.cmd = exec.Command(s.program(name)) //nolint:noctx // the clean-up below ends it
	p.cmd.Env = slices.Concat([]string{
		"DOORBUSTER_ADMIN_KEY=" + AdminKey, "DOORBUSTER_SERVICE_KEY=" + ServiceKey, "DOORBUSTER_JWT_SECRET=" + JWTSecret,
		"DOORBUSTER_METRICS_ADDR=" + metrics,
	}, s.Env, env)
	p.cmd.Stdout, p.cmd.Stderr = p, p
	if err := p.cmd.Start(); err != nil {
		s.t.Fatal(err)
	}
	go func() {
		_ = p.cmd.Wait() // ExitCode tells
		close(p.exited)
	}()
	s.t.Cleanup(func() {
		p.Kill()
		if s.t.Failed() {
			// The test is named again, since the end of a long log may be all that is kept.
			s.t.Logf("%s wrote:\n%sEnd of %s's output in %s", p.cmd.Path, p.Output(), name, s.t.Name())
		}
	})
	return p
}

func (p *Process) Write(b []byte) (int, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.output.Write(b)
}

// Output returns what the program has written so far.
func (p *Process) Output() string {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.output.String()
}

// Crashed reports whether the program has met DOORBUSTER_CRASH_AT or DOORBUSTER_FREEZE_AT.
func (p *Process) Crashed() bool { return strings.Contains(p.Output(), "crashpoint reached") }

// Exited reports whether the process has ended.
func (p *Process) Exited() bool {
	select {
	case <-p.exited:
		return true
	default:
		return false
	}
}

// Signal sends a signal, unless the process has ended.
func (p *Process) Signal(signal syscall.Signal) { _ = p.cmd.Process.Signal(signal) }

// Kill is kill -9, and waits for the end.
func (p *Process) Kill() {
	p.Signal(syscall.SIGKILL)
	<-p.exited
}

// Wait returns the exit code once the process has ended.
func (p *Process) Wait() int {
	<-p.exited
	return p.cmd.ProcessState.ExitCode()
}

// PID returns the process's id.
func (p *Process) PID() int { return p.cmd.Process.Pid }
