package guests

import (
	"net/http"
	"strings"
	"testing"
)

func TestASignInThatFailsHoldsUpNoWinnersMail(t *testing.T) {
	t.Parallel()
	s := open(t)
	s.smtp.CloseAt(1)
	s.ask(ann).Refused(http.StatusServiceUnavailable, "unavailable")
	var noted, paused bool
	s.must(s.site.DB.Pool.QueryRow(t.Context(), `SELECT failure <> '', free_at > failing_since FROM mail_server`).Scan(&noted, &paused))
	if !noted || paused {
		t.Errorf("the failure is noted: %t; the couriers are paused: %t", noted, paused)
	}
}

func TestAServerThatDefersEverySignInShowsInHealth(t *testing.T) {
	t.Parallel()
	s := open(t)
	down := func() bool { return strings.Contains(s.Admin().Get("/v1/admin/health").String(), "mail_down") }
	s.smtp.Defer()
	s.ask(ann).Refused(http.StatusServiceUnavailable, "unavailable")
	s.sql(`UPDATE mail_server SET deferring_since = deferring_since - interval '11 minutes'`)
	s.ask("bob@example.com").Refused(http.StatusServiceUnavailable, "unavailable")
	if !down() {
		t.Error("health says nothing")
	}
	s.sql(`UPDATE mail_server SET deferring_since = deferring_since - interval '1 hour', deferred_at = deferred_at - interval '1 hour'`)
	if down() {
		t.Error("health tells of deferrals that ended an hour ago")
	}
	s.ask(ann).Refused(http.StatusServiceUnavailable, "unavailable")
	if down() {
		t.Error("a new deferral has revived an old run")
	}
}
