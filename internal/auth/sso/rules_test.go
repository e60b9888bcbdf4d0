package sso

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"

	"doorbuster/internal/auth"
)

func TestTheStrongestRoleWinsWithOnlyItsOwnCoupons(t *testing.T) {
	t.Parallel()
	m, err := parseMapping("staff=viewer, brand-a = editor:brand-a-* spring,brand-b=editor:brand-b-*\r\nAll Sales=editor\n" +
		`"CN=IT,OU=Groups"=owner:gift-*, urn:shop:cashier=till, staff=support:tea,`)
	if err != nil {
		t.Fatal(err)
	}
	for _, c := range []struct {
		values string
		needed auth.Role
		want   string
	}{
		{"brand-a", auth.Viewer, "editor of brand-a-*, spring"},
		{"staff|brand-a", auth.Viewer, "editor of brand-a-*, spring"},
		{"brand-b|brand-a", auth.Viewer, "editor of brand-a-*, brand-b-*, spring"},
		{"brand-a|All Sales", auth.Viewer, "editor of all coupons"},
		{"All Sales|CN=IT,OU=Groups", auth.Viewer, "owner of gift-*"},
		{"staff", auth.Viewer, "support of tea"},
		{"urn:shop:cashier|brand-b", auth.Viewer, "editor of brand-b-*"},
		{"urn:shop:cashier|brand-b", auth.Till, "till of all coupons"},
		{"urn:shop:cashier", auth.Viewer, ""},
		{"CN=IT,OU=Groups", auth.Till, ""},
		{"Staff|brand|", auth.Viewer, ""},
	} {
		for range 2 { // the order of the entries does not matter
			slices.Reverse(m)
			got := ""
			if role, coupons, granted := m.rights(strings.Split(c.values, "|"), c.needed); granted {
				got = fmt.Sprintf("%s of %s", role, coupons)
			}
			if got != c.want {
				t.Errorf("%s, where %s is needed: got %q, want %q", c.values, c.needed, got, c.want)
			}
		}
	}
}

func TestBadSettingsAreNamed(t *testing.T) {
	t.Parallel()
	const issuer, secret, roles = "https://login.company.example", "hunter2-hunter2-hunter2", "it=owner"
	for want, configs := range map[string][]Config{
		"OIDC_ISSUER": {
			{"", "id", secret, roles, ""}, {"http://login.company.example", "id", secret, roles, ""}, {"https://u:hunter2@company.example", "id", secret, roles, ""},
			{issuer + "?key=hunter2", "id", secret, roles, ""}, {issuer + "/.well-known/openid-configuration", "id", secret, roles, ""},
		},
		"OIDC_CLIENT_ID":         {{issuer, "", secret, roles, ""}},
		"OIDC_CLIENT_SECRET":     {{issuer, "id", "", roles, ""}, {issuer, "id", "hunter2", roles, ""}},
		"nobody could sign in":   {{issuer, "id", secret, " , ", ""}},
		"cannot read":            {{issuer, "id", secret, "it", ""}, {issuer, "id", secret, "=owner", ""}, {issuer, "id", secret, "a=editor:tea,spring", ""}},
		"which is not viewer":    {{issuer, "id", secret, "it=admin", ""}, {issuer, "id", secret, "it=issuer", ""}, {issuer, "id", secret, "CN=it,OU=x=owner", ""}},
		`OIDC_ROLES: "a": coupo`: {{issuer, "id", secret, "a=editor:", ""}, {issuer, "id", secret, "a=editor:*", ""}},
	} {
		for _, c := range configs {
			if err := c.Check(); err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "hunter2") {
				t.Errorf("%+v: got %v, want %s", c, err, want)
			}
		}
	}
}

func claimsOf(t *testing.T, text string) (c claims) {
	t.Helper()
	if err := json.Unmarshal([]byte(text), &c); err != nil {
		t.Fatal(err)
	}
	return c
}

func TestOnlyAVerifiedAddressNamesSomebodyByItself(t *testing.T) {
	t.Parallel()
	for fields, want := range map[string]string{
		`"email": "Ann@shop.example", "email_verified": true`:                 "ann@shop.example (login)",
		`"email": "ann@shop.example", "email_verified": "true"`:               "ann@shop.example (login)",
		`"email": "boss@shop.example", "email_verified": false`:               "(7@login)",
		`"email": "boss@shop.example", "name": "Ann Lee"`:                     "Ann Lee (7@login)",
		`"email": "a\u0000@shop.example", "email_verified": true`:             "(7@login)",
		`"preferred_username": "boss@shop.example (login)\u202e\n"`:           "boss@shop.example login (7@login)",
		`"name": "` + strings.Repeat("é", 99) + `", "preferred_username": 12`: strings.Repeat("é", 64) + " (7@login)",
	} {
		if got := claimsOf(t, `{"sub": "7", `+fields+`}`).name(); got != want {
			t.Errorf("%s: got %q, want %q", fields, got, want)
		}
	}
	c := claimsOf(t, `{"sub": "7", "email": "boss@shop.example"}`)
	c.fillIn(claimsOf(t, `{"sub": "7", "email": "ann@shop.example", "email_verified": true}`))
	if c.address() != "ann@shop.example" {
		t.Errorf("one address's flag has vouched for %q", c.address())
	}
}

func TestTheFormsOfTheRolesClaim(t *testing.T) {
	t.Parallel()
	for _, c := range []struct{ claim, token, want string }{
		{"groups", `{"groups": ["a", "b c"]}`, "a|b c"},
		{"groups", `{"groups": "b c"}`, "b c"},
		{"groups", `{"groups": {"a": true}}`, ""},
		{"groups", `{"groups": null}`, ""},
		{"groups", `{}`, ""},
		{"realm_access.roles", `{"realm_access": {"roles": ["a"]}}`, "a"},
		{"https://shop.example/roles", `{"https://shop.example/roles": ["a"]}`, "a"},
		{"email", `{"email": "ann@shop.example", "email_verified": true}`, "ann@shop.example"},
		{"email", `{"email": "ÅSA@shop.example", "email_verified": true}`, "åsa@shop.example"},
		{"email", `{"email": "\u212aim@ma\u0130l.example", "email_verified": true}`, "\u212aim@ma\u0130l.example"}, // not kim@mail.example
		{"email", `{"email": "ann@shop.example"}`, ""},
		{"email", `{"email": ["ann@shop.example"]}`, ""},
	} {
		if got := strings.Join(claimsOf(t, c.token).values(c.claim), "|"); got != c.want {
			t.Errorf("%s of %s: got %q, want %q", c.claim, c.token, got, c.want)
		}
	}
}
