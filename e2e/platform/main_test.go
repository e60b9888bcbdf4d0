// Package platform tests Doorbuster among what a shop already runs: its poolers,
// proxies, certificates and monitoring, and under its duties of privacy.
package platform

import (
	"errors"
	"fmt"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"doorbuster/e2e/rig"
	"doorbuster/internal/store/localstack"
	"doorbuster/internal/testbed"
)

const loopback = "127.0.0.1"

func TestMain(m *testing.M) { testbed.Main(m) }

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func readFile(t *testing.T, name string) string {
	t.Helper()
	text, err := os.ReadFile("../../" + name)
	must(t, err)
	return string(text)
}

// writeFile returns the path of a new file that any user can read, as a server that drops its rights must.
func writeFile(t *testing.T, name, text string) string {
	t.Helper()
	dir := t.TempDir()
	path := filepath.Join(dir, name)
	must(t, errors.Join(os.Chmod(filepath.Dir(dir), 0o755), os.Chmod(dir, 0o755), os.WriteFile(path, []byte(text), 0o644)))
	return path
}

func portOf(addr string) string { return strings.TrimPrefix(addr, loopback+":") }

// serve runs a program until the test ends, and returns once it listens at addr.
func serve(t *testing.T, program localstack.Program, addr string, args ...string) {
	t.Helper()
	path, err := program.Find()
	must(t, err)
	cmd := exec.CommandContext(t.Context(), path, args...)
	cmd.Stderr = t.Output()
	must(t, cmd.Start())
	t.Cleanup(func() { _ = cmd.Wait() })
	testbed.Eventually(t, program.Name+" listens", func() bool {
		conn, err := net.Dial("tcp", addr)
		return err == nil && conn.Close() == nil
	})
}

// wantRefusal starts a worker that must end by itself, long before it would give up waiting, and name the cause.
func wantRefusal(t *testing.T, site *rig.Site, cause string, env ...string) {
	t.Helper()
	p := site.Launch("worker", append(env, "DOORBUSTER_STARTUP_WAIT=1h")...)
	testbed.Eventually(t, "the worker refuses to start", p.Exited)
	if p.Wait() != 1 || !strings.Contains(p.Output(), cause) {
		t.Errorf("want a refusal with %q; it said:\n%s", cause, p.Output())
	}
}

// sell takes a coupon through an upload, a rush, a checkout, a rebuild and its audit. It needs a worker.
func sell(t *testing.T, api *rig.API) {
	t.Helper()
	api.Sale("rush", `"shards": 2`, 100)
	claim := func(i int) (answer rig.Answer) {
		testbed.Eventually(t, "the claim is decided", func() bool {
			answer = api.For(fmt.Sprint("user-", i)).Claim("rush")
			return answer.Status != http.StatusAccepted && answer.Status != http.StatusServiceUnavailable
		})
		return answer
	}
	won := slices.DeleteFunc(rig.Crowd(150, 16, claim), func(a rig.Answer) bool { return a.Reason() == "sold_out" })
	api.Service().Post("/v1/codes/redeem", `{"code": "RUSH-7", "order_ref": "A"}`).Want(http.StatusOK)
	api.Admin().Post("/v1/admin/coupons/rush/rebuild", "").Want(http.StatusOK)
	if recorded := api.Ledger("rush"); len(won) != 100 || len(recorded) != 100 {
		t.Errorf("%d won, and %d are recorded", len(won), len(recorded))
	}
	api.WantSound("rush")
}
