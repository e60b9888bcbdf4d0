package testbed

import (
	"context"
	"fmt"
	"hash/crc32"
	"os"
	"os/exec"
	"path/filepath"

	"doorbuster/internal/store/localstack"
)

// copyNewCluster fills dir with a PostgreSQL cluster that has never been used.
// initdb takes eight times as long as a copy, so it runs once for all packages.
func copyNewCluster(ctx context.Context, dir string) error {
	home, err := clusterHome()
	if err != nil {
		return err
	}
	turn, err := localstack.Lock(ctx, home)
	if err != nil {
		return err
	}
	defer turn.Close()
	original := filepath.Join(home, "postgres")
	if _, err := os.Stat(original); err != nil {
		if err := makeCluster(ctx, original); err != nil {
			return err
		}
	}
	// cp keeps the owner, who under root is another user.
	if output, err := exec.CommandContext(ctx, "cp", "-Rp", original+"/.", dir).CombinedOutput(); err != nil {
		return fmt.Errorf("copy a cluster: %w: %s", err, output)
	}
	return nil
}

// clusterHome returns a folder of the user's cache for this very build of PostgreSQL.
func clusterHome() (string, error) {
	program, err := localstack.PostgresProgram.Find()
	if err != nil {
		return "", err
	}
	info, err := os.Stat(program)
	if err != nil {
		return "", err
	}
	cache, err := os.UserCacheDir()
	if err != nil {
		return "", err
	}
	build := crc32.ChecksumIEEE(fmt.Append(nil, program, info.Size(), info.ModTime().Unix()))
	home := filepath.Join(cache, "doorbuster-test", fmt.Sprintf("%08x", build))
	return home, os.MkdirAll(home, 0o700)
}

// makeCluster works under another name, so that an interrupted attempt is never copied.
func makeCluster(ctx context.Context, dir string) error {
	draft := dir + ".draft"
	server, err := localstack.StartPostgres(ctx, localstack.Config{Dir: draft})
	if err != nil {
		return err
	}
	if err := server.Stop(); err != nil {
		return err
	}
	return os.Rename(draft, dir)
}
