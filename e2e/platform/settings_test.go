package platform

import (
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"doorbuster/e2e/rig"
	"doorbuster/internal/admin/doctor"
	"doorbuster/internal/testbed"
)

func TestSecretsComeFromFilesAndSlipsAreNamed(t *testing.T) {
	t.Parallel()
	site := rig.New(t)
	const second = "the-second-key-in-the-file"
	keys := writeFile(t, "keys", "\uFEFF"+rig.AdminKey+"\r\n"+second+"\r\n")
	wantRefusal(t, site, "DOORBUSTER_ADMIN_KEY is set as well", "DOORBUSTER_ADMIN_KEY_FILE="+keys)
	wantRefusal(t, site, "DOORBUSTER_JWT_SECRET_FILE: open", "DOORBUSTER_JWT_SECRET=", "DOORBUSTER_JWT_SECRET_FILE="+keys+".gone")

	api := site.StartAPI("DOORBUSTER_ADMIN_KEY=", "DOORBUSTER_ADMIN_KEY_FILE="+keys,
		"DOORBUSTER_DATABASE_URL=", "DOORBUSTER_DATABASE_URL_FILE="+writeFile(t, "url", site.DB.URL+"\n"),
		"DOORBUSTER_JWT_AUDIENC=sale", "DOORBUSTER_API_SERVICE_HOST=10.0.0.1")
	if said := api.Output(); strings.Count(said, "is not a setting") != 1 || !strings.Contains(said, "did you mean DOORBUSTER_JWT_AUDIENCE?") {
		t.Errorf("it said:\n%s", said)
	}
	verdicts := make(map[string]doctor.Status)
	for _, c := range rig.As[doctor.Report](api.Bearer(second).Get("/v1/admin/doctor").Want(http.StatusOK)).Checks {
		verdicts[c.Name] = c.Status
	}
	if verdicts["settings"] != doctor.Warn {
		t.Errorf("the doctor says %v", verdicts)
	}
	api.Admin().With("X-Request-ID", "trace-me").Post("/v1/admin/coupons", `{"id": "a", "name": "A"}`).Want(http.StatusCreated)
	testbed.Eventually(t, "the request's id is logged", func() bool { return strings.Contains(api.Output(), "request_id=trace-me") })
	for sent, kept := range map[string]bool{"abc-123": true, "": false, "a b": false} {
		if id := api.Anybody().With("X-Request-ID", sent).Claim("a").Header.Get("X-Request-ID"); id == "" || (id == sent) != kept {
			t.Errorf("the id %q came back as %q", sent, id)
		}
	}
}

func TestASystemRedisThatIsTooOldIsPassedOver(t *testing.T) {
	t.Parallel()
	old := writeFile(t, "redis-server", "#!/bin/sh\necho 'Redis server v=6.0.16 sha=00000000:0'\n")
	must(t, os.Chmod(old, 0o755))
	dev := exec.Command(rig.Program(t, "doorbuster"), "dev", "--data", t.TempDir())
	dev.Env = []string{"PATH=" + filepath.Dir(old), "DOORBUSTER_HTTP_ADDR=" + testbed.FreeAddr(t)}
	if output, err := dev.CombinedOutput(); err == nil || !strings.Contains(string(output), "Redis 6.0.16, and 7.0 or later is needed") {
		t.Errorf("%v: %s", err, output)
	}
}
