package localstack

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"time"
)

const (
	startTimeout = 2 * time.Minute // long enough to replay a large log
	stopTimeout  = 30 * time.Second
	pollInterval = 5 * time.Millisecond
	logName      = "server.log"
	logTailBytes = 2000
)

// guardScript signals a server once its standard input closes, which the kernel
// sees to when this process dies. Unlike Pdeathsig, it also works on macOS.
const guardScript = `read _; kill -"$1" "$2"; kill -CONT "$2"`

// Process is a server program that can be stopped and started again on the same
// address and data. Its methods must not be called concurrently.
type Process struct {
	name        string
	dir         string
	argv        []string
	owner       *syscall.Credential // nil runs it as this process's user
	stopSignal  syscall.Signal
	crashSignal syscall.Signal
	prepare     func(ctx context.Context, folder *os.File) error // runs under the folder's lock; may be nil
	ping        func(ctx context.Context) error

	child  *os.Process
	exited chan struct{}
}

// Start runs the server and waits until it answers.
func (p *Process) Start(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, startTimeout)
	defer cancel()
	if err := p.spawn(ctx); err != nil {
		return fmt.Errorf("start %s: %w", p.name, err)
	}
	if err := p.awaitAnswer(ctx); err != nil {
		return errors.Join(fmt.Errorf("start %s: %w\n%s", p.name, err, p.LogTail()), p.Kill())
	}
	return nil
}

// Stop shuts the server down cleanly, if it runs, and waits for that.
func (p *Process) Stop() error { return p.end(p.stopSignal) }

// Kill ends the server as a crash would, if it runs, and waits for that.
func (p *Process) Kill() error { return p.end(p.crashSignal) }

// Freeze suspends the server's main process and leaves its sockets open.
func (p *Process) Freeze() error { return p.signal(syscall.SIGSTOP) }

// Thaw lets a frozen server go on.
func (p *Process) Thaw() error { return p.signal(syscall.SIGCONT) }

// PID returns the id of the server's main process.
func (p *Process) PID() int { return p.child.Pid }

// Exited is closed when the server has ended, for whatever reason.
func (p *Process) Exited() <-chan struct{} { return p.exited }

// LogTail returns the end of the server's log, for an error message.
func (p *Process) LogTail() string {
	path := filepath.Join(p.dir, logName)
	text, err := os.ReadFile(path)
	if err != nil {
		return err.Error()
	}
	return path + " ends:\n" + strings.TrimSpace(string(text[max(0, len(text)-logTailBytes):]))
}

func (p *Process) spawn(ctx context.Context) error {
	// The server inherits the lock, so the next one waits until the last of
	// this one's processes has gone, even if they outlive their parent.
	folder, err := Lock(ctx, p.dir)
	if err != nil {
		return err
	}
	defer folder.Close()
	if p.prepare != nil {
		if err := p.prepare(ctx, folder); err != nil {
			return err
		}
	}
	log, err := os.OpenFile(filepath.Join(p.dir, logName), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	if err != nil {
		return err
	}
	defer log.Close()

	server := p.command(context.WithoutCancel(ctx), folder, p.argv...)
	server.Stdout, server.Stderr = log, log
	if err := server.Start(); err != nil {
		return err
	}
	dismiss, err := guard(context.WithoutCancel(ctx), server.Process.Pid, p.stopSignal)
	if err != nil {
		return errors.Join(err, server.Process.Kill(), server.Wait())
	}
	exited := make(chan struct{})
	p.child, p.exited = server.Process, exited
	go func() {
		defer close(exited)
		defer dismiss()
		_ = server.Wait() // the log says more than the exit status
	}()
	return nil
}

// command prepares a program that holds folder as descriptor 3. It has its own
// process group, so that Ctrl-C leaves the order of stopping to the parent.
func (p *Process) command(ctx context.Context, folder *os.File, argv ...string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, argv[0], argv[1:]...)
	cmd.Dir = "/"
	cmd.Env = append(os.Environ(), "LC_ALL=C") // both servers refuse a locale that is not installed
	cmd.ExtraFiles = []*os.File{folder}
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true, Credential: p.owner}
	return cmd
}

// guard arranges for pid to get signal if this process dies before dismiss.
func guard(ctx context.Context, pid int, signal syscall.Signal) (dismiss func(), err error) {
	cmd := exec.CommandContext(ctx, "/bin/sh", "-c", guardScript, "guard", strconv.Itoa(int(signal)), strconv.Itoa(pid))
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	if _, err := cmd.StdinPipe(); err != nil { // cmd holds the pipe open until Wait
		return nil, err
	}
	if err := cmd.Start(); err != nil {
		return nil, err
	}
	return func() {
		_ = cmd.Process.Kill()
		_ = cmd.Wait()
	}, nil
}

func (p *Process) awaitAnswer(ctx context.Context) error {
	for {
		err := p.ping(ctx)
		if err == nil {
			return nil
		}
		select {
		case <-p.exited:
			return errors.New("it exited")
		case <-ctx.Done():
			return fmt.Errorf("%w while waiting for an answer: %w", ctx.Err(), err)
		case <-time.After(pollInterval):
		}
	}
}

func (p *Process) end(signal syscall.Signal) error {
	if err := errors.Join(p.signal(signal), p.Thaw()); err != nil {
		return err
	}
	select {
	case <-p.exited:
		return nil
	case <-time.After(stopTimeout):
		return errors.Join(fmt.Errorf("%s did not stop in %s and was killed", p.name, stopTimeout), p.signal(syscall.SIGKILL))
	}
}

func (p *Process) signal(signal syscall.Signal) error {
	if err := p.child.Signal(signal); err != nil && !errors.Is(err, os.ErrProcessDone) {
		return fmt.Errorf("signal %s: %w", p.name, err)
	}
	return nil
}
