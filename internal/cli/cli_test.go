package cli_test

import (
	"strings"
	"testing"

	"doorbuster/internal/cli"
	"doorbuster/internal/kit/buildinfo"
	"doorbuster/internal/testbed"
)

func TestMain(m *testing.M) { testbed.Main(m) }

// run returns the standard output of a command line.
func run(t *testing.T, args ...string) (string, error) {
	t.Helper()
	var out strings.Builder
	root := cli.New()
	root.SetArgs(args)
	root.SetOut(&out)
	root.SetErr(t.Output())
	err := root.ExecuteContext(t.Context())
	return out.String(), err
}

func wantOutput(t *testing.T, want string, args ...string) {
	t.Helper()
	if got, err := run(t, args...); err != nil || !strings.Contains(got, want) {
		t.Fatalf("%v gave %q, %v; want %q", args, got, err, want)
	}
}

func wantError(t *testing.T, want string, args ...string) {
	t.Helper()
	if _, err := run(t, args...); err == nil || !strings.Contains(err.Error(), want) {
		t.Fatalf("%v gave %v, want an error with %q", args, err, want)
	}
}

func TestVersionNamesTheBuild(t *testing.T) {
	wantOutput(t, "doorbuster "+buildinfo.Version()+" (schema ", "version")
}
