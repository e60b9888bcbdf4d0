package localstack

import (
	"errors"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

// fakePath leaves only the given shell scripts on PATH, and returns their folder.
func fakePath(t *testing.T, scripts map[string]string) string {
	t.Helper()
	dir := t.TempDir()
	t.Setenv("PATH", dir)
	t.Setenv(RedisProgram.env, "")
	for name, script := range scripts {
		writeProgram(t, filepath.Join(dir, name), script)
	}
	return dir
}

func writeProgram(t *testing.T, path, script string) {
	t.Helper()
	if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o700), os.WriteFile(path, []byte("#!/bin/sh\n"+script), 0o700)); err != nil {
		t.Fatal(err)
	}
}

func TestInstallUsesThePackageManagerOrSaysWhatToType(t *testing.T) {
	const installs = `case "$*" in install*redis*) /bin/cp "$0" "$PATH/redis-server" ;; *) exit 1 ;; esac`
	for _, c := range []struct {
		name    string
		scripts map[string]string
		fault   string
	}{
		{"present", map[string]string{"valkey-server": "", "apt-get": "exit 1"}, ""},
		{"apt, whose refresh fails", map[string]string{"apt-get": installs}, ""},
		{"Homebrew", map[string]string{"brew": installs}, ""},
		{"apt fails", map[string]string{"apt-get": "exit 100"}, "apt-get install -y -q --no-install-recommends redis-server\n"},
		{"apt installs elsewhere", map[string]string{"apt-get": ""}, "add its folder to PATH"},
		{"no package manager", map[string]string{}, "brew install redis\n"},
	} {
		t.Run(c.name, func(t *testing.T) {
			c.scripts["sudo"] = `[ "$1" = -n ] && shift; exec /usr/bin/"$@"`
			fakePath(t, c.scripts)
			err := Install(t.Context(), io.Discard, RedisProgram)
			if (err == nil) != (c.fault == "") || err != nil && !strings.Contains(err.Error(), c.fault) {
				t.Errorf("got %v, want %q", err, c.fault)
			}
		})
	}
}

func TestWrongOverrideIsNamedAndInstallsNothing(t *testing.T) {
	dir := fakePath(t, map[string]string{"redis-server": ""})
	t.Setenv(RedisProgram.env, filepath.Join(dir, "absent"))
	var out strings.Builder
	if err := Install(t.Context(), &out, RedisProgram); err == nil || !strings.Contains(err.Error(), RedisProgram.env) || out.Len() > 0 {
		t.Errorf("got %v after %q", err, &out)
	}
}

func TestFindPrefersTheOverrideThenTheNewestVersion(t *testing.T) {
	dir := fakePath(t, nil)
	program := PostgresProgram
	program.places = []string{filepath.Join(dir, "*/bin")}
	for _, version := range []string{"9.6", "15", "17"} {
		writeProgram(t, filepath.Join(dir, version, "bin/postgres"), "")
	}
	for override, version := range map[string]string{"": "17", filepath.Join(dir, "15/bin"): "15"} {
		t.Setenv(program.env, override)
		if got, err := program.Find(); got != filepath.Join(dir, version, "bin/postgres") {
			t.Errorf("override %q: got %s, %v; want version %s", override, got, err, version)
		}
	}
}
