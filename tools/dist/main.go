// Command dist builds the release archives and their checksums into dist/.
package main

import (
	"context"
	"crypto/sha256"
	"errors"
	"flag"
	"fmt"
	"io/fs"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
)

type platform struct{ os, arch string }

var (
	platforms = []platform{{"linux", "amd64"}, {"linux", "arm64"}, {"darwin", "amd64"}, {"darwin", "arm64"}}
	documents = []string{"LICENSE", "README.md", "docs", "deploy", "sdk/README.md", "sdk/doorbuster.d.ts", "sdk/words"}
)

func (p platform) String() string { return p.os + "/" + p.arch }

func main() {
	log.SetFlags(0)
	version := flag.String("version", "", "the release's name (default: git describe)")
	out := flag.String("out", "dist", "the folder to write to")
	flag.Func("only", "the one platform to build for, such as linux/amd64", func(name string) error {
		system, arch, _ := strings.Cut(name, "/")
		if !slices.Contains(platforms, platform{system, arch}) {
			return fmt.Errorf("choose one of %v", platforms)
		}
		platforms = []platform{{system, arch}}
		return nil
	})
	flag.Parse()

	if err := release(context.Background(), *version, *out); err != nil {
		log.Fatal(err)
	}
}

func release(ctx context.Context, version, out string) error {
	if version == "" {
		described, err := exec.CommandContext(ctx, "git", "describe", "--tags", "--always", "--dirty").Output()
		if err != nil {
			return fmt.Errorf("git describe: %w; name the release with -version", err)
		}
		version = strings.TrimSpace(string(described))
	}
	if err := os.MkdirAll(out, 0o755); err != nil {
		return err
	}
	var sums []byte
	for _, p := range platforms {
		name := fmt.Sprintf("doorbuster_%s_%s_%s", version, p.os, p.arch)
		archive, err := build(ctx, p, version, name)
		if err != nil {
			return fmt.Errorf("build %s: %w", name, err)
		}
		path := filepath.Join(out, name+".tar.gz")
		if err := os.WriteFile(path, archive, 0o644); err != nil {
			return err
		}
		sums = fmt.Appendf(sums, "%x  %s\n", sha256.Sum256(archive), filepath.Base(path))
		fmt.Println(path)
	}
	return os.WriteFile(filepath.Join(out, "SHA256SUMS"), sums, 0o644)
}

// build returns an archive of the programs under cmd/, and the documents.
func build(ctx context.Context, p platform, version, name string) ([]byte, error) {
	bin, err := os.MkdirTemp("", "doorbuster-dist-")
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(bin)
	cmd := exec.CommandContext(ctx, "go", "build", "-trimpath", "-o", bin,
		"-ldflags", "-s -w -X doorbuster/internal/kit/buildinfo.version="+version, "./cmd/...")
	cmd.Env = append(os.Environ(), "CGO_ENABLED=0", "GOOS="+p.os, "GOARCH="+p.arch)
	cmd.Stderr = os.Stderr
	if err := cmd.Run(); err != nil {
		return nil, err
	}
	programs, err := filepath.Glob(filepath.Join(bin, "*"))
	if err != nil {
		return nil, err
	}
	files := make(map[string]string)
	for _, program := range programs {
		files[filepath.Base(program)] = program
	}
	for _, root := range documents {
		err = errors.Join(err, filepath.WalkDir(root, func(path string, entry fs.DirEntry, err error) error {
			if err == nil && !entry.IsDir() {
				files[path] = path
			}
			return err
		}))
	}
	if err != nil {
		return nil, err
	}
	return pack(name, files)
}
