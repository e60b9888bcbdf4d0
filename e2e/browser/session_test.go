package browser_test

import (
	"fmt"
	"net/http"
	"net/url"
	"regexp"
	"strings"
	"testing"
	"time"

	"doorbuster/e2e/rig"
	"doorbuster/internal/app"
	"doorbuster/internal/testbed"
)

const coupons = "/v1/admin/coupons"

var csrfInPage = regexp.MustCompile(`data-csrf="(\w+)"`)

// signedIn is what a browser keeps of a session.
type signedIn struct {
	cookie *http.Cookie
	csrf   string
}

func forms(api *rig.API) rig.Caller {
	api.Client.CheckRedirect = func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }
	return api.Anybody().With("Content-Type", "application/x-www-form-urlencoded")
}

func signIn(t *testing.T, api *rig.API, key string) (s signedIn) {
	t.Helper()
	answer := forms(api).With("Origin", "https://"+strings.TrimPrefix(api.URL, "http://")).Post("/admin/sign-in", "key="+url.QueryEscape(key))
	s.cookie, _ = http.ParseSetCookie(answer.Want(http.StatusSeeOther).Header.Get("Set-Cookie"))
	s.csrf = string(csrfInPage.FindSubmatch(s.at(api).Get("/admin").Want(http.StatusOK).Body)[1])
	return s
}

func (s signedIn) at(api *rig.API) rig.Caller {
	return forms(api).With("Cookie", s.cookie.Name+"="+s.cookie.Value).With("X-CSRF-Token", s.csrf)
}

func (s signedIn) wantEnded(t *testing.T, api *rig.API) {
	t.Helper()
	s.at(api).Get(coupons).Refused(http.StatusUnauthorized, "unauthenticated")
	if page := s.at(api).Get("/admin"); !strings.Contains(string(page.Body), "Your session has ended") {
		t.Errorf("want the sign-in; %v", page)
	}
}

type issuedKey struct{ ID, Key string }

func issue(api *rig.API, role string) issuedKey {
	return rig.As[issuedKey](api.Admin().Post("/v1/admin/keys", fmt.Sprintf(`{"name": "the %s", "role": %[1]q}`, role)).Want(http.StatusCreated))
}

func TestSessionsEnd(t *testing.T) {
	t.Parallel()
	const newKey = "the-admin-key-after-a-rotation"
	site := rig.New(t)
	api := site.Serve(func(s *app.Settings) { s.AdminKey = append(s.AdminKey, newKey) })
	rotated := site.Serve(func(s *app.Settings) { s.AdminKey = []string{newKey} })

	expiring := signIn(t, api, rig.AdminKey)
	names := site.Redis.Keys(t.Context(), "*session*").Val()
	if life := site.Redis.Client.TTL(t.Context(), names[0]).Val(); life < 11*time.Hour || life > 12*time.Hour {
		t.Errorf("a session lasts %v", life)
	}
	expiring.at(api).Get(coupons).Want(http.StatusOK)
	site.Redis.PExpire(t.Context(), names[0], time.Millisecond)
	testbed.Eventually(t, "the session expires", func() bool { return site.Redis.Client.Exists(t.Context(), names[0]).Val() == 0 })
	expiring.wantEnded(t, api)

	old, kept, leaving := signIn(t, api, rig.AdminKey), signIn(t, api, newKey), signIn(t, api, newKey)
	old.wantEnded(t, rotated)
	leaving.at(api).Post("/admin/sign-out", "csrf="+leaving.csrf).Want(http.StatusSeeOther)
	leaving.wantEnded(t, rotated)
	kept.at(rotated).Get(coupons).Want(http.StatusOK)

	key := issue(api, "editor")
	revoked := signIn(t, api, key.Key)
	revoked.at(rotated).Get(coupons).Want(http.StatusOK)
	api.Admin().Delete("/v1/admin/keys/" + key.ID).Want(http.StatusOK)
	revoked.wantEnded(t, rotated)
}

func TestSessionsHaveTheRoleOfTheirKey(t *testing.T) {
	t.Parallel()
	site := rig.New(t)
	api := site.Serve()
	site.Work()
	api.Sale("spring", "", 1)
	api.For("ada").Claim("spring").Want(http.StatusCreated)
	roles := []string{"viewer", "editor", "owner"}
	sessions := []signedIn{signIn(t, api, issue(api, "viewer").Key), signIn(t, api, issue(api, "editor").Key), signIn(t, api, rig.AdminKey)}

	const viewer, editor, owner = 0, 1, 2
	for _, request := range []struct {
		least              int
		method, path, body string
	}{
		{viewer, "GET", coupons + "/spring/report", ""},
		{viewer, "GET", "/v1/admin/actions", ""},
		{editor, "PATCH", coupons + "/spring", `{"paused": true}`},
		{editor, "POST", coupons + "/spring/batches", "MORE-1"},
		{editor, "POST", coupons + "/spring/rebuild", ""},
		{owner, "GET", coupons + "/spring/batches/1/codes", ""},
		{owner, "POST", "/v1/admin/keys", `{"name": "another", "role": "editor"}`},
		{owner, "GET", "/v1/admin/webhooks", ""},
		{owner, "GET", "/v1/admin/locks", ""},
	} {
		for role, s := range sessions {
			answer := s.at(api).Do(request.method, request.path, request.body)
			if allowed := role >= request.least; allowed && answer.Status/100 != 2 || !allowed && answer.Reason() != "forbidden" {
				t.Errorf("as %s: %v", roles[role], answer)
			}
		}
	}
	for role, s := range sessions {
		for _, path := range []string{coupons + "/spring/claims", coupons + "/spring/claims?format=csv", "/v1/admin/users/ada/claims"} {
			answer := s.at(api).Get(path).Want(http.StatusOK)
			if strings.Contains(string(answer.Body), "SPRING-0") != (role == owner) {
				t.Errorf("only the owner reads codes; as %s: %v", roles[role], answer)
			}
		}
	}
	if log := api.Admin().Get("/v1/admin/actions"); !strings.Contains(string(log.Body), `"actor":"the editor"`) {
		t.Errorf("the log does not name the key: %v", log)
	}
}

func TestSessionsServeOnlyTheirOwnPages(t *testing.T) {
	t.Parallel()
	api := rig.New(t).Serve()
	mine, other := signIn(t, api, rig.AdminKey), signIn(t, api, rig.AdminKey)
	if c := mine.cookie; !c.HttpOnly || !c.Secure || c.SameSite != http.SameSiteStrictMode {
		t.Errorf("HttpOnly %v, Secure %v, SameSite %v", c.HttpOnly, c.Secure, c.SameSite)
	}
	for _, csrf := range []string{"", other.csrf} {
		mine.at(api).With("X-CSRF-Token", csrf).Post(coupons, `{"id": "a", "name": "A"}`).Refused(http.StatusForbidden, "forbidden")
		mine.at(api).Post("/admin/sign-out", "csrf="+csrf).Want(http.StatusSeeOther)
	}
	mine.at(api).Post(coupons, `{"id": "a", "name": "A"}`).Want(http.StatusCreated)
	// This GET changes things, so a cookie must not open it.
	mine.at(api).Get("/quan/upload?quanId=1&count=1").Want(http.StatusUnauthorized)
	forms(api).With("Sec-Fetch-Site", "cross-site").Post("/admin/sign-in", "key="+rig.AdminKey).Want(http.StatusForbidden)

	for _, key := range []string{"", "wrong", rig.ServiceKey, rig.Token("ada")} {
		if answer := forms(api).Post("/admin/sign-in", "key="+key).Want(http.StatusUnauthorized); answer.Header.Get("Set-Cookie") != "" {
			t.Errorf("a refusal set a cookie: %v", answer)
		}
	}
	for next, want := range map[string]string{"/admin/keys": "/admin/keys", "//shop.example": "/admin", "/admin/../shop": "/admin"} {
		if got := forms(api).Post("/admin/sign-in", "key="+rig.AdminKey+"&next="+next).Header.Get("Location"); got != ".."+want {
			t.Errorf("a sign-in for %s leads to %s", next, got)
		}
	}
	for _, page := range []string{"/admin", "/shop"} {
		if policy := mine.at(api).Get(page).Header.Get("Content-Security-Policy"); !strings.Contains(policy, "default-src 'none'") || strings.Contains(policy, "unsafe") {
			t.Errorf("%s has the policy %q", page, policy)
		}
	}
}

func TestTheAPIProgramHasNoDemoSignIn(t *testing.T) {
	t.Parallel()
	api := rig.New(t).StartAPI("DOORBUSTER_DEMO=true", "DEMO=true").API
	if page := api.Anybody().Get("/shop").Want(http.StatusOK); strings.Contains(string(page.Body), "demo") {
		t.Errorf("the page offers a demo: %v", page)
	}
	forms(api).Post("/shop/demo-sign-in", "user=ada").Want(http.StatusNotFound)
}
