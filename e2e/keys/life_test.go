package keys

import (
	"fmt"
	"net/http"
	"os/exec"
	"strings"
	"testing"

	"doorbuster/e2e/rig"
	"doorbuster/internal/admin"
	"doorbuster/internal/kit/page"
)

func (s shop) firstKey() admin.Key {
	s.t.Helper()
	return rig.As[page.Page[admin.Key]](s.Admin().Get("/v1/admin/keys").Want(http.StatusOK)).Items[0]
}

func TestBadTermsAreRefusedByField(t *testing.T) {
	s := newShop(t)
	for _, bad := range []string{
		`"coupons": []`, `"coupons": ["*"]`, `"coupons": ["a*b"]`, `"expires_at": "2001-01-01T00:00:00Z"`, `"expires_at": "9999-12-31T23:59:59-12:00"`,
	} {
		answer := s.Admin().Post("/v1/admin/keys", `{"name": "Ann", "role": "viewer", `+bad+`}`).Refused(http.StatusUnprocessableEntity, "invalid")
		if field := rig.As[struct{ Field string }](answer).Field; field == "" || !strings.HasPrefix(bad, `"`+field) {
			t.Errorf("%s: %v", bad, answer)
		}
	}
	s.Admin().Post("/v1/admin/keys", `{"name": "ann@example.com (login)", "role": "viewer"}`).Refused(http.StatusUnprocessableEntity, "invalid")
	if key := s.issue("ann@example.com", "viewer", `, "coupons": null, "expires_at": null`); key.Coupons.Narrow() {
		t.Errorf("it is for %v", key.Coupons)
	}
}

func TestExpiredKeyStopsAndFreesItsName(t *testing.T) {
	s := newShop(t)
	const until = `, "expires_at": "2999-01-01T00:00:00Z"`
	agency := s.Bearer(s.issue("Agency", "editor", until).Secret)
	agency.Get(coupons).Want(http.StatusOK)
	s.exec(`UPDATE admin_keys SET expires_at = now()`)
	if answer := agency.Get(coupons).Refused(http.StatusUnauthorized, "unauthenticated"); !says(answer, "expired") {
		t.Errorf("it was told %v", answer)
	}
	s.Bearer(s.issue("Agency", "editor", until).Secret).Get(coupons).Want(http.StatusOK)
	if old := s.firstKey(); old.State != "expired" {
		t.Errorf("the old key is %+v", old)
	}
}

func TestKeyThatExpiresIssuesNoneThatOutlivesIt(t *testing.T) {
	s := newShop(t)
	const until = `, "expires_at": "2999-01-01T00:00:00Z"`
	interim := s.Bearer(s.issue("Interim", "owner", until).Secret)
	for _, longer := range []string{"", `, "expires_at": null`, `, "expires_at": "2999-01-01T00:00:01Z"`} {
		answer := interim.Post("/v1/admin/keys", `{"name": "Spare", "role": "owner"`+longer+`}`).Refused(http.StatusUnprocessableEntity, "invalid")
		if !says(answer, `"field":"expires_at"`) || !says(answer, "2999-01-01T00:00:00Z") {
			t.Errorf("%s: %v", longer, answer)
		}
	}
	interim.Post("/v1/admin/keys", `{"name": "Spare", "role": "owner"`+until+`}`).Want(http.StatusCreated)
	s.Staff("owner").Post("/v1/admin/keys", `{"name": "Lasting", "role": "owner"}`).Want(http.StatusCreated)
}

func TestLastUseIsWrittenOnceAMinute(t *testing.T) {
	s := newShop(t)
	viewer := s.Staff("viewer")
	if used := s.firstKey().LastUsedAt; used != nil {
		t.Fatalf("it was used at %v", used)
	}
	viewer.Get(coupons).Want(http.StatusOK)
	first := *s.firstKey().LastUsedAt
	rig.Crowd(20, 4, func(int) rig.Answer { return viewer.Get(coupons) })
	if used := s.firstKey().LastUsedAt; !used.Equal(first) {
		t.Errorf("it was written at %v, and again at %v", first, used)
	}
	s.exec(`UPDATE admin_keys SET last_used_at = last_used_at - interval '2 minutes'`)
	viewer.Get(coupons).Want(http.StatusOK)
	if used := s.firstKey().LastUsedAt; !used.After(first) {
		t.Errorf("it is still %v", used)
	}
}

func TestCommandLineIssuesListsAndRevokes(t *testing.T) {
	s := newShop(t)
	run := func(args ...string) string {
		cmd := exec.CommandContext(t.Context(), rig.Program(t, "doorbuster"), args...)
		cmd.Env, cmd.Stderr = []string{"DOORBUSTER_URL=" + s.URL, "DOORBUSTER_ADMIN_KEY=" + rig.AdminKey}, t.Output()
		out, err := cmd.Output()
		if err != nil {
			t.Fatalf("%v: %v", args, err)
		}
		return strings.TrimSpace(string(out))
	}
	agency := s.Bearer(run("key", "issue", "Agency", "--coupons", "brand-a-*,spring", "--expires-at", "2999-01-01T00:00:00Z"))
	agency.Get("/v1/admin/doctor").Refused(http.StatusForbidden, "forbidden")
	if list := strings.Join(strings.Fields(run("key", "list")), " "); !strings.Contains(list, "Agency viewer brand-a-*, spring active") || strings.Contains(list, "never") {
		t.Errorf("the list is %s", list)
	}
	run("key", "revoke", fmt.Sprint(s.firstKey().ID))
	agency.Get(coupons).Refused(http.StatusUnauthorized, "unauthenticated")
	if log := run("export", "actions", "--action", "key"); !strings.Contains(log, "as viewer for brand-a-*, spring, until 2999") || strings.Count(log, "\n") != 2 {
		t.Errorf("the log is %s", log)
	}
}
