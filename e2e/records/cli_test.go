package records_test

import (
	"encoding/json"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"doorbuster/e2e/rig"
	"doorbuster/internal/admin"
	"doorbuster/internal/cli"
	"doorbuster/internal/kit/problem"
)

// shell runs commands against one API, with keys kept as doorbuster dev keeps them.
type shell struct {
	t        *testing.T
	url, dir string
}

func newShell(t *testing.T, url string) shell {
	t.Helper()
	for _, variable := range []string{"ADMIN_KEY", "JWT_SECRET", "JWT_ISSUER", "JWT_AUDIENCE"} {
		t.Setenv("DOORBUSTER_"+variable, "")
	}
	s := shell{t, url, t.TempDir()}
	equal(t, "making the folder", os.Mkdir(s.path("keys"), 0o700), nil)
	s.write("keys/admin", rig.AdminKey+"\n")
	s.write("keys/jwt", rig.JWTSecret)
	return s
}

func (s shell) path(name string) string { return filepath.Join(s.dir, name) }

func (s shell) write(name, text string) string {
	equal(s.t, "writing "+name, os.WriteFile(s.path(name), []byte(text), 0o600), nil)
	return s.path(name)
}

func (s shell) read(name string) string {
	text, err := os.ReadFile(s.path(name))
	equal(s.t, "reading "+name, err, nil)
	return string(text)
}

func (s shell) try(args ...string) (string, error) {
	var out strings.Builder
	root := cli.New()
	root.SetArgs(append(args, "--url", s.url, "--data", s.dir))
	root.SetIn(strings.NewReader("PIPED-1\nPIPED-2\n"))
	root.SetOut(&out)
	root.SetErr(s.t.Output())
	err := root.ExecuteContext(s.t.Context())
	return out.String(), err
}

func (s shell) run(args ...string) string {
	s.t.Helper()
	out, err := s.try(args...)
	equal(s.t, strings.Join(args, " "), err, nil)
	return out
}

func (s shell) fail(want string, args ...string) error {
	s.t.Helper()
	out, err := s.try(args...)
	if err == nil {
		s.t.Fatalf("%v succeeded: %s", args, out)
	}
	mentions(s.t, err.Error(), want)
	return err
}

func TestASaleIsRunFromTheCommandLine(t *testing.T) {
	api := rig.New(t).Serve()
	sh := newShell(t, api.URL)
	file := sh.write("codes.csv", "left;right\nL-1;R-1\nL-2;R-2\nL-3;R-1\n")

	mentions(t, sh.run("audience", "upload", "gold", sh.write("gold.csv", "user_id\nada\n")), "1 users")
	sh.run("coupon", "create", "spring", "--name", "Spring sale", "--paused", "--per-user-limit", "2", "--audience", `{"any_of": ["gold"]}`)
	mentions(t, sh.run("audience", "list"), "gold", "spring")
	mentions(t, sh.run("upload", "spring", file, "--column", "right", "--dry-run"), "2 would be added")
	mentions(t, sh.run("upload", "spring", file, "--column", "right"), "Batch 1 is offline: 2 added, 1 skipped", "line 4")
	mentions(t, sh.run("upload", "spring", "-"), "PIPED-1")
	mentions(t, sh.run("batch", "generate", "spring", "5"), "5 added")
	mentions(t, sh.run("batch", "delete", "spring", "3"), "5 deleted")
	mentions(t, sh.run("batch", "online", "spring", "1"), "is online")
	mentions(t, sh.run("coupon", "edit", "spring", "--paused=false"), "open", "Spring sale")

	api.Bearer(strings.TrimSpace(sh.run("token", "ada"))).Claim("spring").Want(201)
	mentions(t, sh.run("batch", "offline", "spring", "1"), "is offline")
	var views []admin.View
	equal(t, "decoding the list", json.Unmarshal([]byte(sh.run("coupon", "list", "--json")), &views), nil)
	equal(t, "limit, claimed and offline", [3]int64{int64(views[0].PerUserLimit), views[0].Stock.Claimed, views[0].Stock.Offline}, [3]int64{2, 1, 3})
	mentions(t, sh.run("batch", "list", "spring"), "offline")
	mentions(t, sh.run("report", "spring", "--tz", "Europe/Berlin"), "batch 1  ")
	mentions(t, sh.run("export", "claims", "spring", "--user-id", "ada"), ",ada,R-1,confirmed,")
	sh.run("export", "codes", "spring", "1", "--unclaimed", "-o", sh.path("left.jsonl"))
	equal(t, "the unclaimed", column(records(t, []byte(sh.read("left.jsonl"))), "code"), []any{"R-2"})

	equal(t, "the reason", problem.ReasonOf(sh.fail("exists already", "coupon", "create", "spring")), problem.AlreadyExists)
	for want, args := range map[string][]string{
		"no coupon":       {"upload", "nothing", file},
		"--column":        {"upload", "spring", file},
		"is a folder":     {"upload", "spring", sh.dir},
		"--shards takes":  {"coupon", "edit", "spring", "--shards", "many"},
		"with an offset":  {"coupon", "edit", "spring", "--ends-at", "2027-03-01 10:00"},
		"unknown command": {"coupon", "craete"},
	} {
		_ = sh.fail(want, args...)
	}
	t.Setenv("DOORBUSTER_ADMIN_KEY", "a-wrong-key-that-beats-the-folder")
	equal(t, "the reason", problem.ReasonOf(sh.fail("", "coupon", "list")), problem.Unauthenticated)
}

func TestTheCommandLineOffersARefusalsChoice(t *testing.T) {
	sh := newShell(t, rig.New(t).Serve().URL)
	sh.run("coupon", "create", "cards")
	cards := []string{"upload", "cards", sh.write("cards.csv", "code,pin,until\nA1,7731,2099-03-31\nB2,42,\n"), "--keep", "pin", "--expires-column", "until"}
	_ = sh.fail(`line 3: "42"). Nothing was stored. Mend the file, or add --accept=pin_lengths`, cards...)
	mentions(t, sh.run(append(cards, "--accept=pin_lengths")...), `A1  pin "7731"  last day: 31 March 2099`)

	balances := sh.write("balances.csv", "Email,Balance,Points\nada,25.00,1200\n")
	_ = sh.fail("--balance-column=", "points", "import", balances)
	mentions(t, sh.run("points", "import", balances, "--balance-column", "Points"), "1200 points for 1 users", `"Points" for the points`)
}

func TestABrokenDownloadLeavesTheOlderFile(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Length", "100")
		_, _ = io.WriteString(w, "id,coupon_id\n")
	}))
	defer server.Close()
	sh := newShell(t, server.URL)

	_ = sh.fail("not complete", "export", "claims", "spring", "-o", sh.write("claims.csv", "yesterday's"))
	equal(t, "the file", sh.read("claims.csv"), "yesterday's")
	drafts, _ := filepath.Glob(sh.path(".export*"))
	equal(t, "drafts", drafts, nil)
}

func TestARedirectIsNotTakenForSuccess(t *testing.T) {
	server := httptest.NewServer(http.RedirectHandler("/elsewhere", http.StatusMovedPermanently))
	defer server.Close()
	_ = newShell(t, server.URL).fail("301", "coupon", "create", "spring")
}
