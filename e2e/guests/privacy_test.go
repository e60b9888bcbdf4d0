package guests

import (
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"testing"
	"time"

	"doorbuster/e2e/rig"
	"doorbuster/internal/auth"
	"doorbuster/internal/testbed"
	"doorbuster/migrations"
)

// verdict waits out a Redis that is being rebuilt.
func verdict(t *testing.T, c rig.Caller, coupon string) (answer rig.Answer) {
	t.Helper()
	testbed.Eventually(t, coupon+" answers", func() bool {
		answer = c.Claim(coupon)
		return answer.Status != http.StatusServiceUnavailable
	})
	return answer
}

func TestAudiencesMatchGuestsInTheNormalForm(t *testing.T) {
	t.Parallel()
	s := open(t)
	s.list("news", `["A.nn+x@Gmail.com", "ann+y@gmail.com", "Bob@example.com", "e.ve@example.com"]`)
	s.Sale("inside", `"guests": true, "audience": {"any_of": ["news"]}`, 9)
	s.Sale("outside", `"guests": true, "audience": {"none_of": ["news"]}`, 9)
	s.Shopper(ann).Claim("inside").Refused(http.StatusForbidden, "not_eligible") // the shop's own users match as they always did
	s.Shopper("bob+1@example.com").Claim("outside").Want(http.StatusCreated)
	for _, email := range []string{ann, "bob+1@example.com"} {
		visitor := s.guest(email)
		verdict(t, visitor, "inside").Want(http.StatusCreated)
		s.must(s.site.Redis.FlushAll(t.Context()).Err())
		verdict(t, visitor, "outside").Refused(http.StatusForbidden, "not_eligible")
	}
	verdict(t, s.guest("eve@example.com"), "inside").Refused(http.StatusForbidden, "not_eligible")
}

func TestAListFromBeforeGuestsKeepsThemOut(t *testing.T) {
	t.Parallel()
	s := open(t)
	s.list("banned", `["A.nn+x@Gmail.com"]`)
	s.Sale("clean", `"audience": {"none_of": ["banned"]}`, 1)
	for _, key := range s.site.Redis.Keys(t.Context(), "doorbuster:audience:*[0-9]").Val() {
		s.must(s.site.Redis.Client.Do(t.Context(), "srem", key, "\x02"+ann).Err()) // as an earlier build had loaded it
	}
	step, err := migrations.Files.ReadFile("0036_guests.up.sql")
	s.must(err)
	s.sql(`DROP TABLE guest_key, guest_sign_ins, guests, guest_sign_outs, guest_coupons;
		DROP FUNCTION note_guest_coupon, mailbox_of, mailbox_bucket CASCADE;` + string(step))
	s.Admin().Patch("/v1/admin/coupons/clean", `{"guests": true}`).Want(http.StatusOK)
	verdict(t, s.guest(ann), "clean").Refused(http.StatusForbidden, "not_eligible")
}

func TestAGuestOfAnAudienceWinsARaffle(t *testing.T) {
	t.Parallel()
	s := open(t)
	s.site.Work()
	s.list("news", `["A.nn+x@Gmail.com"]`)
	visitor, outsider := s.guest(ann), s.guest("eve@example.com")
	s.Sale("raffle", raffle(5*time.Second)+`, "guests": true, "audience": {"any_of": ["news"]}`, 1)
	enter(visitor, "raffle").Want(http.StatusCreated)
	enter(outsider, "raffle").Refused(http.StatusForbidden, "not_eligible")
	testbed.Eventually(t, "she has won", func() bool {
		return rig.As[struct{ Status string }](visitor.Get("/v1/me/entries/raffle").Want(http.StatusOK)).Status == "won"
	})
}

func TestListsAndSignInsAgreeOnTheNormalForm(t *testing.T) {
	t.Parallel()
	db := testbed.Postgres(t).Pool
	for _, address := range []string{"a.b+c+d@gmail.com", "a.b+c.d@googlemail.com", "a.b+c@example.com", "o'neil@mail.gmail.com", "a+@example.com"} {
		var inLists string
		if err := db.QueryRow(t.Context(), `SELECT mailbox_of($1)`, address).Scan(&inLists); err != nil {
			t.Fatal(err)
		}
		if mailbox, err := auth.Mailbox(address); err != nil || mailbox != inLists {
			t.Errorf("%s is %q in lists, and %q on signing in: %v", address, inLists, mailbox, err)
		}
	}
}

func TestStaffReachAGuestByAnyFormOfTheAddress(t *testing.T) {
	t.Parallel()
	const typed = "A.nn+x@Gmail.com"
	s := open(t)
	other := s.another()
	s.list("banned", `["A.nn+x@Gmail.com", "ann+y@gmail.com", "bob@example.com"]`)
	s.Sale("clean", `"guests": true, "audience": {"none_of": ["banned"]}`, 9)
	token := s.token(ann)
	s.Bearer(token).Claim("drop").Want(http.StatusCreated)
	unused, _ := s.mail(ann)
	for _, answer := range []rig.Answer{
		s.Admin().Post("/v1/admin/find", `{"text": " `+typed+`"}`), s.Admin().Get("/v1/admin/users/" + url.PathEscape(typed) + "/export"),
	} {
		if body := string(answer.Want(http.StatusOK).Body); !strings.Contains(body, "DROP-0") || !strings.Contains(body, `["banned"]`) {
			t.Errorf("staff see %s", body)
		}
	}

	if done := rig.As[struct{ Claims int }](s.erase(typed).Want(http.StatusOK)); done.Claims != 1 {
		t.Errorf("%d claims were erased", done.Claims)
	}
	s.erase(typed).Want(http.StatusOK)
	for _, api := range []shop{s, other, s.another()} {
		api.Bearer(token).Get("/v1/me").Refused(http.StatusUnauthorized, "unauthenticated")
	}
	s.redeem(ann, unused).Refused(http.StatusUnauthorized, "unauthenticated")
	var left int
	s.must(s.site.DB.Pool.QueryRow(t.Context(), `SELECT (SELECT count(*) FROM audience_members WHERE user_id LIKE '%gmail%') + (SELECT count(*) FROM guests)`).Scan(&left))
	if left != 0 {
		t.Errorf("%d rows are left", left)
	}
	for _, key := range s.site.Redis.Keys(t.Context(), "doorbuster:audience:*[0-9]").Val() {
		if members := fmt.Sprint(s.site.Redis.Client.Do(t.Context(), "smembers", key).Val()); strings.Contains(members, "gmail") {
			t.Errorf("%s holds %q", key, members)
		}
	}

	back := s.guest(ann)
	back.Claim("clean").Refused(http.StatusForbidden, "not_eligible")
	if answer := verdict(t, back, "drop"); answer.Status != http.StatusConflict {
		t.Errorf("the erasure has reset her limit: %v", answer)
	}
	s.Bearer(token).Get("/v1/me").Refused(http.StatusUnauthorized, "unauthenticated")
}

func TestAShopsOwnUserIsNotTakenForAGuest(t *testing.T) {
	t.Parallel()
	s := open(t)
	visitor := s.guest(ann)
	if found := rig.As[struct{ User *struct{} }](s.Admin().Post("/v1/admin/find", `{"text": "Ann@gmail.com"}`)); found.User == nil {
		t.Error("a guest who has only signed in is not found")
	}
	s.Shopper("ann+work@gmail.com").Claim("drop").Want(http.StatusCreated)
	for range 2 {
		s.erase("ann+work@gmail.com").Want(http.StatusOK)
	}
	visitor.Claim("drop").Want(http.StatusCreated)
	s.Shopper("bob@example.com").Claim("drop").Want(http.StatusCreated)
	s.erase("Bob@example.com").Refused(http.StatusNotFound, "not_found")
}

func TestAListMayHaveAGuestsDomainInItsOwnLetters(t *testing.T) {
	t.Parallel()
	s := open(t)
	s.list("news", `["Ann@Bücher.example", "bob+news@bücher.example"]`)
	s.Sale("readers", `"guests": true, "audience": {"any_of": ["news"]}`, 9)
	s.Sale("others", `"guests": true, "audience": {"none_of": ["news"]}`, 9)
	for _, address := range []string{"ann@bücher.example", "bob@xn--bcher-kva.example"} {
		visitor := s.guest(address)
		verdict(t, visitor, "readers").Want(http.StatusCreated)
		verdict(t, visitor, "others").Refused(http.StatusForbidden, "not_eligible")
		s.erase(address).Want(http.StatusOK)
		verdict(t, s.guest(address), "others").Refused(http.StatusForbidden, "not_eligible")
	}
	var left int
	s.must(s.site.DB.Pool.QueryRow(t.Context(), `SELECT count(*) FROM audience_members WHERE user_id LIKE '%@%'`).Scan(&left))
	if left != 0 {
		t.Errorf("%d members are left", left)
	}
}
