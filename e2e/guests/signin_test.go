package guests

import (
	"fmt"
	"net/http"
	"net/netip"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"doorbuster/e2e/rig"
	"doorbuster/internal/app"
	"doorbuster/internal/auth/guest"
	"doorbuster/internal/auth/ratelimit"
)

func TestAGuestClaimsWithoutAnyJWTSetting(t *testing.T) {
	t.Parallel()
	s := open(t, func(s *app.Settings) { s.JWTSecret = "" })
	s.Anybody().With("Accept-Language", "de-AT,en;q=0.5").Post("/v1/guests/sign-ins", s.request(" A.nn+x@GoogleMail.com ", "drop", s.solve())).Want(http.StatusAccepted)
	m := s.smtp.Await(ann)
	link, err := url.Parse(linkInMail.FindString(m.Text))
	s.must(err)
	s.Anybody().Get(link.RequestURI()).Want(http.StatusOK) // as a mail scanner does
	pin := pinInMail.FindString(m.Text)
	token := rig.As[guest.Token](s.redeem("Ann@gmail.com", pin[:4]+" "+pin[4:]).Want(http.StatusOK))
	if token.User != ann || time.Until(token.ExpiresAt).Round(time.Hour) != 30*24*time.Hour || !strings.Contains(m.Subject, "Ihre PIN") {
		t.Errorf("got %+v by a mail named %q", token, m.Subject)
	}
	s.Bearer(token.Token).Claim("drop").Want(http.StatusCreated)
	s.guest("ann+2@gmail.com").Claim("drop").Want(http.StatusOK)
	s.Bearer(token.Token[:len(token.Token)-4]+"AAAA").Claim("drop").Refused(http.StatusUnauthorized, "unauthenticated")

	languages, err := guest.Languages(t.Context(), s.site.DB.Pool, []string{ann, "bob"})
	if err != nil || len(languages) != 1 || languages[ann] != "en" {
		t.Errorf("the languages of the last sign-ins are %v: %v", languages, err)
	}
}

func TestProofsAndPINsAreGoodOnce(t *testing.T) {
	t.Parallel()
	s := open(t)
	apis, proof := []shop{s, s.another()}, s.solve()
	got := race(8, func(i int) rig.Answer { return apis[i%2].post(s.request(fmt.Sprint(i, "@example.com"), "drop", proof)) })
	if got[http.StatusAccepted] != 1 || got[http.StatusConflict] != 7 || len(s.smtp.Mails()) != 1 {
		t.Errorf("one proof gave %v and %d mails", got, len(s.smtp.Mails()))
	}
	pin, link := s.mail(ann)
	if got := race(8, func(i int) rig.Answer { return apis[i%2].redeem(ann, pin) }); got[http.StatusOK] != 1 || got[http.StatusUnauthorized] != 7 {
		t.Errorf("one PIN gave %v", got)
	}
	s.must(s.site.Redis.FlushAll(t.Context()).Err())
	s.redeem(ann, pin).Refused(http.StatusUnauthorized, "unauthenticated")
	s.redeem(ann, link).Refused(http.StatusUnauthorized, "unauthenticated")
	proof.Salt = strings.TrimSuffix(proof.Salt, "&") // the library takes this spelling too
	s.post(s.request(ann, "drop", proof)).Refused(http.StatusConflict, "expired")
	proof = s.solve()
	proof.Number++
	s.post(s.request(ann, "drop", proof)).Refused(http.StatusUnprocessableEntity, "invalid")
}

func TestAPINHasFiveTriesAndFifteenMinutes(t *testing.T) {
	t.Parallel()
	s := open(t)
	pin, _ := s.mail(ann)
	race(4, func(int) rig.Answer { return s.redeem(ann, wrong(pin)) })
	s.redeem(ann, "1234").Refused(http.StatusUnprocessableEntity, "invalid")
	s.redeem("bob@example.com", pin).Refused(http.StatusUnauthorized, "unauthenticated")
	s.redeem(ann, pin).Want(http.StatusOK)

	pin, link := s.mail(ann)
	race(5, func(int) rig.Answer { return s.redeem(ann, wrong(pin)) })
	s.redeem(ann, pin).Refused(http.StatusUnauthorized, "unauthenticated")
	s.redeem(ann, link).Want(http.StatusOK) // so a stranger who burns the tries keeps nobody out

	pin, link = s.mail(ann)
	s.sql(`UPDATE guest_sign_ins SET created_at = created_at - interval '15 min'`)
	s.redeem(ann, pin).Refused(http.StatusUnauthorized, "unauthenticated")
	s.redeem(ann, link).Refused(http.StatusUnauthorized, "unauthenticated")
}

func TestAFloodIsLimitedAndKeepsNobodyOut(t *testing.T) {
	t.Parallel()
	s := open(t)
	_, first := s.mail(ann)
	var requests []string
	for i := range 6 {
		requests = append(requests, s.request(fmt.Sprintf("ann+%d@gmail.com", i), "drop", s.solve()))
	}
	if got := race(6, func(i int) rig.Answer { return s.post(requests[i]) }); got[http.StatusAccepted] != 2 || got[http.StatusTooManyRequests] != 4 {
		t.Errorf("got %v", got)
	}
	s.redeem(ann, first).Want(http.StatusOK)
	for _, mails := range []int{3, 3, 1, 1} {
		s.sql(`UPDATE guest_sign_ins SET created_at = created_at - interval '15 min'`)
		for range mails {
			s.ask(ann).Want(http.StatusAccepted)
		}
		s.ask(ann).Refused(http.StatusTooManyRequests, "rate_limited")
	}
}

func TestMailsAreLimitedByNetworkAndInAll(t *testing.T) {
	t.Parallel()
	s := open(t, func(s *app.Settings) {
		s.GuestNetworkRate, s.GuestMailRate = ratelimit.Rate{Count: 2, Per: time.Hour}, ratelimit.Rate{Count: 3, Per: time.Hour}
		s.TrustedProxies = []app.Proxy{{Prefix: netip.MustParsePrefix("127.0.0.0/8")}}
	})
	for i, step := range []struct {
		from   string
		status int
	}{{"2001:db8::1", 202}, {"2001:db8::2", 202}, {"2001:db8::3", 429}, {"192.0.2.1", 202}, {"192.0.2.2", 429}} {
		s.Anybody().With("X-Forwarded-For", step.from).Post("/v1/guests/sign-ins", s.request(fmt.Sprint(i, "@example.com"), "drop", s.solve())).Want(step.status)
	}
}

func TestOneIPv6BlockCannotUseUpTheTotal(t *testing.T) {
	t.Parallel()
	s := open(t, func(s *app.Settings) {
		s.GuestNetworkRate, s.TrustedProxies = ratelimit.Rate{Count: 1, Per: time.Hour}, []app.Proxy{{Prefix: netip.MustParsePrefix("127.0.0.0/8")}}
	})
	from := func(address string) rig.Answer {
		email := strings.ReplaceAll(address, ":", "-") + "@example.com"
		return s.Anybody().With("X-Forwarded-For", address).Post("/v1/guests/sign-ins", s.request(email, "drop", s.solve()))
	}
	for i := range 30 {
		from(fmt.Sprintf("2001:db8:1:%x::1", i)).Want(http.StatusAccepted)
	}
	from("2001:db8:1:ffff::1").Refused(http.StatusTooManyRequests, "rate_limited")
	from("2001:db8:2::1").Want(http.StatusAccepted)
}

func TestOnlyAMailThatWasTakenIsAnswered202(t *testing.T) {
	t.Parallel()
	s := open(t)
	for _, fail := range []func(){s.smtp.Refuse, s.smtp.Refuse, s.smtp.Hang} {
		fail()
		s.ask(ann).Refused(http.StatusServiceUnavailable, "unavailable")
	}
	s.smtp.Greylist()
	s.guest(ann).Claim("drop").Want(http.StatusCreated) // the failures have not used up her mails
}

func TestASignInIsRefusedByItsCause(t *testing.T) {
	t.Parallel()
	file := filepath.Join(t.TempDir(), "deny.txt")
	if err := os.WriteFile(file, []byte("Throwaway.example\r\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	s := open(t, func(s *app.Settings) { s.GuestDenyFile = file })
	s.Sale("members", "", 1)
	s.list("nobody", `["bob@example.com"]`)
	s.Sale("chosen", `"guests": true, "audience": {"any_of": ["nobody"]}`, 1)
	proof := s.solve()
	s.post(s.request("ann@mx.throwaway.example", "drop", proof)).Refused(http.StatusForbidden, "not_eligible")
	s.post(s.request(ann, "members", proof)).Refused(http.StatusForbidden, "forbidden")
	s.post(s.request(ann, "none", proof)).Refused(http.StatusNotFound, "not_found")
	s.post(s.request(ann+"\r\nBcc: eve@example.com", "drop", proof)).Refused(http.StatusUnprocessableEntity, "invalid")
	s.post(s.request(ann, "chosen", proof)).Want(http.StatusAccepted) // the answer does not tell that the list lacks her
}

func TestSignInsStoreNoAddressOrPINAndArePruned(t *testing.T) {
	t.Parallel()
	s := open(t)
	s.token(ann)
	pin, link := s.mail(ann)
	stored := func() (rows string) {
		s.must(s.site.DB.Pool.QueryRow(t.Context(), `SELECT concat((SELECT json_agg(s) FROM guest_sign_ins s), (SELECT json_agg(g) FROM guests g))`).Scan(&rows))
		return rows
	}
	for _, secret := range []string{ann, pin, link} {
		if rows := stored(); strings.Contains(rows, secret) || strings.Contains(rows, fmt.Sprintf("%x", secret)) {
			t.Errorf("%s is stored in %s", secret, rows)
		}
	}
	s.sql(`UPDATE guest_sign_ins SET created_at = now() - interval '25 h'; UPDATE guests SET signed_in_at = now() - interval '32 days'`)
	_, err := guest.Pruner{DB: s.site.DB.Pool, Retention: 24 * time.Hour}.Pass(t.Context())
	if err != nil || stored() != "" {
		t.Errorf("%s is left: %v", stored(), err)
	}
}
