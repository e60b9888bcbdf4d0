package localstack

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"slices"
	"strings"

	"golang.org/x/term"
)

// Install installs those of the programs that are missing, with apt or
// Homebrew, and tells out what it does. Where it cannot, its error says what to type.
func Install(ctx context.Context, out io.Writer, programs ...Program) error {
	missing, err := missingOf(programs)
	if err != nil || len(missing) == 0 {
		return err
	}
	fmt.Fprintf(out, "Not installed: %s.\n", namesOf(missing))
	var manager packageManager
	switch {
	case onPath("apt-get"):
		manager = apt(missing)
	case onPath("brew"):
		manager = homebrew(missing)
	default:
		return fmt.Errorf("found neither apt nor Homebrew to install with; install %s yourself, or get Homebrew and type:\n\n%s",
			namesOf(missing), homebrew(missing).script())
	}
	if err := manager.run(ctx, out); err != nil {
		return fmt.Errorf("could not install %s (%w); type this, then try again:\n\n%s", namesOf(missing), err, manager.script())
	}
	for _, program := range missing {
		if _, err := program.Find(); err != nil {
			return fmt.Errorf("the package manager succeeded, but %w where it is looked for; add its folder to PATH", err)
		}
	}
	fmt.Fprintln(out, "Installed. Doorbuster uses no system service, so you may disable any that the packages started.")
	return nil
}

func missingOf(programs []Program) ([]Program, error) {
	var missing []Program
	for _, program := range programs {
		if _, err := program.Find(); errors.Is(err, ErrMissing) {
			missing = append(missing, program)
		} else if err != nil {
			return nil, err
		}
	}
	return missing, nil
}

func namesOf(programs []Program) string {
	names := make([]string, len(programs))
	for i, program := range programs {
		names[i] = program.Name
	}
	return strings.Join(names, ", ")
}

// packageManager is the commands that install some programs.
type packageManager struct {
	refresh []string // may be empty
	install []string
	sudo    bool
}

func apt(programs []Program) packageManager {
	install := []string{"apt-get", "install", "-y", "-q", "--no-install-recommends"}
	for _, program := range programs {
		install = append(install, strings.Fields(program.apt)...)
	}
	return packageManager{refresh: []string{"apt-get", "update", "-q"}, install: install, sudo: os.Geteuid() != 0}
}

func homebrew(programs []Program) packageManager {
	install := []string{"brew", "install"}
	for _, program := range programs {
		install = append(install, strings.Fields(program.brew)...)
	}
	return packageManager{install: install}
}

func (m packageManager) run(ctx context.Context, out io.Writer) error {
	fmt.Fprintf(out, "Installing with:\n\n%s\n", m.script())
	if len(m.refresh) > 0 {
		// One broken source fails the refresh, though the others may well serve.
		_ = m.exec(ctx, out, m.refresh)
	}
	return m.exec(ctx, out, m.install)
}

func (m packageManager) exec(ctx context.Context, out io.Writer, argv []string) error {
	const noQuestions = "DEBIAN_FRONTEND=noninteractive"
	if m.sudo {
		sudo := []string{"sudo"}
		if !term.IsTerminal(int(os.Stdin.Fd())) {
			sudo = append(sudo, "-n") // nobody is there to give a password
		}
		argv = slices.Concat(sudo, []string{"env", noQuestions}, argv)
	}
	cmd := exec.CommandContext(ctx, argv[0], argv[1:]...)
	cmd.Env = append(os.Environ(), noQuestions)
	cmd.Stdout, cmd.Stderr = out, out
	return cmd.Run()
}

// script returns the commands as a person would type them.
func (m packageManager) script() string {
	prefix := "    "
	if m.sudo {
		prefix += "sudo "
	}
	var text strings.Builder
	for _, argv := range [][]string{m.refresh, m.install} {
		if len(argv) > 0 {
			fmt.Fprintln(&text, prefix+strings.Join(argv, " "))
		}
	}
	return text.String()
}

func onPath(command string) bool {
	_, err := exec.LookPath(command)
	return err == nil
}
