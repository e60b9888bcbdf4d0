// Package release builds the programs of an earlier commit, to run them beside this checkout's.
package release

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"doorbuster/internal/store/localstack"
)

// The releases, by the format that they store.
const (
	Format1 = "3e113b3"
	Format2 = "708e31e"
)

// Build returns the folder with a commit's programs, which are built once and kept.
func Build(ctx context.Context, commit string) (string, error) {
	root, err := ModuleRoot(ctx)
	if err != nil {
		return "", err
	}
	dir := filepath.Join(root, ".cache", "releases", commit)
	if err := os.MkdirAll(dir, 0o750); err != nil {
		return "", err
	}
	turn, err := localstack.Lock(ctx, dir)
	if err != nil {
		return "", err
	}
	defer turn.Close()

	bin := filepath.Join(dir, "bin")
	if _, err := os.Stat(bin); err == nil {
		return bin, nil
	}
	source, err := os.MkdirTemp(dir, "source-")
	if err != nil {
		return "", err
	}
	defer os.RemoveAll(source)
	if err := unpack(ctx, root, commit, source); err != nil {
		return "", err
	}
	if err := RunIn(ctx, source, "go", "build", "-buildvcs=false", "-ldflags=-s -w", "-o", "bin/", "./cmd/api", "./cmd/worker"); err != nil {
		return "", err
	}
	// The rename comes last, so that a build that was cut off is never taken for a whole one.
	return bin, os.Rename(filepath.Join(source, "bin"), bin)
}

func unpack(ctx context.Context, repository, commit, into string) error {
	archive := filepath.Join(into, "source.tar")
	if err := RunIn(ctx, repository, "git", "archive", "--output", archive, commit); err != nil {
		return fmt.Errorf("the commit must be in the git history; in a shallow clone, run git fetch --unshallow: %w", err)
	}
	return RunIn(ctx, into, "tar", "-xf", archive)
}

// RunIn runs a program in a folder. Its error has the output.
func RunIn(ctx context.Context, dir, program string, args ...string) error {
	command := exec.CommandContext(ctx, program, args...)
	command.Dir = dir
	output, err := command.CombinedOutput()
	if err != nil {
		return fmt.Errorf("%s: %w: %s", command, err, output)
	}
	return nil
}

// ModuleRoot returns the folder of this checkout.
func ModuleRoot(ctx context.Context) (string, error) {
	module, err := exec.CommandContext(ctx, "go", "env", "GOMOD").Output()
	if err != nil {
		return "", err
	}
	return filepath.Dir(strings.TrimSpace(string(module))), nil
}
