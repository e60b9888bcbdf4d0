package guests

import (
	"net/http"
	"regexp"
	"strings"
	"testing"

	"doorbuster/e2e/rig"
	"doorbuster/internal/testbed"
)

func TestAGuestClaimsWhilePostgresIsDown(t *testing.T) {
	t.Parallel()
	s := open(t)
	s.list("news", `["A.nn+x@Gmail.com"]`)
	s.Sale("inside", `"guests": true, "audience": {"any_of": ["news"]}`, 9)
	token, request := s.token(ann), s.request(ann, "drop", s.solve())
	link, through := s.site.PostgresLink()
	s.API = s.site.Serve(through)
	s.Shopper("a.nn+x@gmail.com").Claim("inside").Want(http.StatusCreated)
	link.Cut()
	pending := s.Bearer(token).Claim("inside").Want(http.StatusAccepted)
	s.Bearer(token).Claim("inside").Want(http.StatusAccepted)
	s.Bearer(token).Get(pending.Header.Get("Location")).Want(http.StatusOK)
	s.post(request).Refused(http.StatusServiceUnavailable, "unavailable")
}

func TestAStoppedInstallationSendsNoMailAndLogsHoldNoAddress(t *testing.T) {
	t.Parallel()
	site := rig.New(t)
	s := shop{t: t, site: site, smtp: site.Mail()}
	first := site.StartAPI("DOORBUSTER_LOG_LEVEL=debug")
	s.API = first.API
	s.Sale("drop", `"guests": true`, 1)
	s.list("news", `["A.nn+x@Gmail.com"]`)
	s.token(ann)
	pin, link := s.mail(ann)
	s.smtp.Refuse()
	s.ask(ann).Want(http.StatusServiceUnavailable)
	s.smtp.Accept()
	request := s.request(ann, "drop", s.solve())
	first.Kill()
	first.Wait()
	if log := first.Output(); !strings.Contains(log, "mail was not sent") || strings.Contains(log, "gmail") || strings.Contains(log, pin) || strings.Contains(log, link) {
		t.Errorf("the log is %s", log)
	}

	s.must(site.Redis.FlushAll(t.Context()).Err())
	site.Use(testbed.DumpOf(t, regexp.MustCompile(`pool_\w+=\w+&?`).ReplaceAllString(site.DB.URL, "")).Restore(t))
	s.API = site.StartAPI().API
	s.post(request).Refused(http.StatusServiceUnavailable, "unavailable")
	s.redeem(ann, pin).Refused(http.StatusServiceUnavailable, "unavailable")
	s.Admin().Post("/v1/admin/resume", `{"nothing_lost": true}`).Want(http.StatusOK)
	s.redeem(ann, pin).Want(http.StatusOK)
}
