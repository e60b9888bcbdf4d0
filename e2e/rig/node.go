package rig

import (
	"bytes"
	"context"
	"os"
	"path/filepath"

	"doorbuster/e2e/release"
	"doorbuster/internal/store/localstack"
)

// NodeFolder returns a folder in whose node_modules the packages of tools/js/package.json are installed.
func NodeFolder(ctx context.Context) (string, error) {
	root, err := release.ModuleRoot(ctx)
	if err != nil {
		return "", err
	}
	wanted, err := os.ReadFile(filepath.Join(root, "tools", "js", "package.json"))
	if err != nil {
		return "", err
	}
	dir := filepath.Join(root, ".cache", "js")
	if err := os.MkdirAll(dir, 0o750); err != nil {
		return "", err
	}
	turn, err := localstack.Lock(ctx, dir)
	if err != nil {
		return "", err
	}
	defer turn.Close()
	done := filepath.Join(dir, "installed")
	if installed, _ := os.ReadFile(done); bytes.Equal(installed, wanted) {
		return dir, nil
	}
	if err := os.WriteFile(filepath.Join(dir, "package.json"), wanted, 0o600); err != nil {
		return "", err
	}
	if err := release.RunIn(ctx, dir, "npm", "install", "--ignore-scripts", "--no-audit", "--no-fund"); err != nil {
		return "", err
	}
	return dir, os.WriteFile(done, wanted, 0o600)
}
