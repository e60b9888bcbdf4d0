package rig

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"

	"doorbuster/internal/store/localstack"
)

// Release returns a site on the same servers whose processes are the api and
// the worker of an earlier commit. Serve and Work still run this checkout.
func (s *Site) Release(commit string) *Site {
	released := *s
	released.Env = slices.Clone(s.Env)
	released.release = commit
	return &released
}

func (s *Site) program(name string) string {
	s.t.Helper()
	if s.release == "" {
		return Program(s.t, name)
	}
	dir, err := buildRelease(s.t.Context(), s.release)
	if err != nil {
		s.t.Fatalf("build the release %s: %v", s.release, err)
	}
	return filepath.Join(dir, name)
}

// buildRelease returns the folder with a commit's programs, which are built once and kept.
func buildRelease(ctx context.Context, commit string) (string, error) {
	root, err := moduleRoot(ctx)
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
	if err := runIn(ctx, source, "go", "build", "-buildvcs=false", "-ldflags=-s -w", "-o", "bin/", "./cmd/api", "./cmd/worker"); err != nil {
		return "", err
	}
	// The rename comes last, so that a build that was cut off is never taken for a whole one.
	return bin, os.Rename(filepath.Join(source, "bin"), bin)
}

func unpack(ctx context.Context, repository, commit, into string) error {
	archive := filepath.Join(into, "source.tar")
	if err := runIn(ctx, repository, "git", "archive", "--output", archive, commit); err != nil {
		return fmt.Errorf("the commit must be in the git history; in a shallow clone, run git fetch --unshallow: %w", err)
	}
	return runIn(ctx, into, "tar", "-xf", archive)
}

func runIn(ctx context.Context, dir, program string, args ...string) error {
	command := exec.CommandContext(ctx, program, args...)
	command.Dir = dir
	output, err := command.CombinedOutput()
	if err != nil {
		return fmt.Errorf("%s: %w: %s", command, err, output)
	}
	return nil
}
