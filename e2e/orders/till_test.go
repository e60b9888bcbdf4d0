package orders

import (
	"fmt"
	"maps"
	"net/http"
	"net/http/httptest"
	"net/url"
	"slices"
	"strings"
	"testing"

	"doorbuster/e2e/rig"
	"doorbuster/internal/admin"
	"doorbuster/internal/auth/session"
)

func (s *shop) tillKey(name string) admin.Key {
	return rig.As[admin.Key](s.Admin().Post("/v1/admin/keys", fmt.Sprintf(`{"name": %q, "role": "till"}`, name)).Want(http.StatusCreated))
}

func TestATillKeepsToItsOwnRedemptions(t *testing.T) {
	t.Parallel()
	s := open(t)
	s.Sale("spring", "", 1)
	s.shared("friday", "FRIDAY", "", 5)
	first, second := s.Bearer(s.tillKey("first").Secret), s.Bearer(s.tillKey("second").Secret)
	for _, code := range []string{s.claim("spring", "ann").Code, "FRIDAY"} {
		mine, theirs, backend := cart{first, code, "ann", "1001"}, cart{second, code, "ann", "1001"}, s.cart(code, "ann", "1001")
		mine.must("reserve")
		theirs.send("redeem").Refused(http.StatusConflict, "reserved")
		theirs.send("rollback").Refused(http.StatusForbidden, "forbidden")
		mine.must("rollback")

		used := mine.must("redeem", `"amount": 5, "currency": "EUR"`)
		history := s.caseOf(used.ID).History
		equal(t, "who redeemed", history[len(history)-1].By, "first")
		theirs.send("redeem").Refused(http.StatusConflict, "already_redeemed") // although their receipts have one number
		theirs.send("rollback").Refused(http.StatusForbidden, "forbidden")
		told := slices.Sorted(maps.Keys(rig.As[map[string]any](theirs.send("check").Want(http.StatusOK))))
		equal(t, "what another till is told", strings.Join(told, " "), "code coupon coupon_id id redeemable redeemed_at refusal status user_id")
		if code != "FRIDAY" {
			equal(t, "the user that a till is told", cart{second, code, "", ""}.must("check").User, "")
		}
		mine.must("rollback")

		backend.must("redeem")
		mine.send("rollback").Refused(http.StatusForbidden, "forbidden")
		backend.must("rollback")
		backend.must("reserve")
		mine.must("redeem")
	}
}

// signIn posts a key to a door, and returns the status and the session's cookie.
func (s *shop) signIn(door, key string) (int, *http.Cookie) {
	s.t.Helper()
	request := httptest.NewRequestWithContext(s.t.Context(), http.MethodPost, s.URL+door+"/sign-in", strings.NewReader(url.Values{"key": {key}}.Encode()))
	request.RequestURI = ""
	request.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	response, err := http.DefaultTransport.RoundTrip(request)
	equal(s.t, "signing in", err, nil)
	defer response.Body.Close()
	return response.StatusCode, append(response.Cookies(), nil)[0]
}

func TestATillsSessionDoesNotOpenTheConsole(t *testing.T) {
	t.Parallel()
	s := open(t)
	s.Sale("spring", "", 1)
	code, key := s.claim("spring", "ann").Code, s.tillKey("first")
	for door, wrong := range map[string]string{"/admin": key.Secret, "/till": rig.AdminKey} {
		status, _ := s.signIn(door, wrong)
		equal(t, "another role's sign-in at "+door, status, http.StatusForbidden)
	}
	status, cookie := s.signIn("/till", key.Secret)
	equal(t, "the sign-in", status, http.StatusSeeOther)

	browser := s.Anybody().With("Cookie", cookie.Name+"="+cookie.Value+"; doorbuster_session="+cookie.Value)
	browser.Get("/v1/admin/coupons").Refused(http.StatusForbidden, "forbidden")
	cart{browser, code, "", "1"}.send("redeem").Refused(http.StatusForbidden, "forbidden")
	page := cart{browser.With("X-CSRF-Token", session.Token(cookie.Value).CSRF()), code, "", "1"}
	page.must("redeem")
	s.Admin().Delete(fmt.Sprint("/v1/admin/keys/", key.ID)).Want(http.StatusOK)
	page.send("rollback").Refused(http.StatusUnauthorized, "unauthenticated")
}

func TestRefusalAtCheckoutNamesItsField(t *testing.T) {
	t.Parallel()
	s := open(t)
	s.shared("all", "SUMMER", "", 5)
	till := s.Staff("till")
	for _, c := range []struct{ verb, more, field string }{
		{"check", ``, "user_id"},
		{"redeem", `, "order_ref": "o1"`, "user_id"},
		{"check", `, "user_id": "a\u0007"`, "user_id"},
		{"rollback", `, "user_id": "ann", "order_ref": ""`, "order_ref"},
		{"reserve", `, "user_id": "ann", "order_ref": "o1", "seconds": 0`, "seconds"},
	} {
		answer := till.Post("/v1/codes/"+c.verb, `{"code": "SUMMER"`+c.more+`}`).Refused(http.StatusUnprocessableEntity, "invalid")
		equal(t, c.verb+c.more, rig.As[struct{ Field, Code string }](answer), struct{ Field, Code string }{Field: c.field})
	}
}
