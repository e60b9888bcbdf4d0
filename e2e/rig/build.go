package rig

import (
	"context"
	"fmt"
	"hash/crc32"
	"os"
	"os/exec"
	"path/filepath"
	"sync"
	"testing"

	"doorbuster/e2e/release"
	"doorbuster/internal/store/localstack"
)

var programs = map[string]func() (string, error){
	"api": buildOnce("api"), "worker": buildOnce("worker"), "doorbuster": buildOnce("doorbuster"),
}

// Program returns the path of api, worker or doorbuster, built from this
// checkout with its crash points.
func Program(t testing.TB, name string) string {
	t.Helper()
	path, err := programs[name]()
	if err != nil {
		t.Fatalf("build %s: %v", name, err)
	}
	return path
}

func buildOnce(name string) func() (string, error) {
	return sync.OnceValues(func() (string, error) { return build(context.Background(), name) })
}

// build puts the program where all test binaries look, so that only the first has to link it.
func build(ctx context.Context, name string) (string, error) {
	root, err := release.ModuleRoot(ctx)
	if err != nil {
		return "", err
	}
	// Other flags, such as an overlay, make another program.
	dir := filepath.Join(root, ".cache", "rig", fmt.Sprintf("%s-%x", name, crc32.ChecksumIEEE([]byte(os.Getenv("GOFLAGS")))))
	if err := os.MkdirAll(dir, 0o750); err != nil {
		return "", err
	}
	turn, err := localstack.Lock(ctx, dir)
	if err != nil {
		return "", err
	}
	defer turn.Close()
	path := filepath.Join(dir, name)
	command := exec.CommandContext(ctx, "go", "build", "-buildvcs=false", "-ldflags=-s -w", "-tags=chaos", "-o", path, "./cmd/"+name)
	command.Dir = root
	if output, err := command.CombinedOutput(); err != nil {
		return "", fmt.Errorf("%w: %s", err, output)
	}
	return path, nil
}
