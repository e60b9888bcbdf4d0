package guests

import (
	"bufio"
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"doorbuster/e2e/rig"
)

// raffle returns the fields of a raffle whose entries are open for a while.
func raffle(open time.Duration) string {
	return fmt.Sprintf(`"allocation": "raffle", "starts_at": %q`, time.Now().Add(open).Format(time.RFC3339Nano))
}

func enter(c rig.Caller, coupon string) rig.Answer {
	return c.Post("/v1/coupons/"+coupon+"/entries", "")
}

func TestAGuestGetsNothingOfTheAccountWithTheirAddress(t *testing.T) {
	t.Parallel()
	s := open(t)
	s.Sale("members", "", 9)
	s.Sale("members-later", `"starts_at": "2999-01-01T00:00:00Z"`, 1)
	s.Sale("members-raffle", raffle(time.Hour), 1)
	account, visitor, bob := s.Shopper(ann), s.guest(ann), s.guest("bob@example.com")
	claim := rig.As[struct{ ID string }](account.Claim("members").Want(http.StatusCreated)).ID
	enter(account, "members-raffle").Want(http.StatusCreated)
	s.Service().Post("/v1/users/"+ann+"/points", `{"amount": 50, "ref": "a"}`).Want(http.StatusOK)

	s.Sale("members-archived", "", 1)
	account.Claim("members-archived").Want(http.StatusCreated)
	s.Admin().Delete("/v1/admin/coupons/members-archived").Want(http.StatusOK)
	for _, c := range []rig.Caller{visitor, bob} {
		for _, coupon := range []string{"members", "members-later", "members-raffle", "members-archived"} {
			c.Claim(coupon).Refused(http.StatusForbidden, "forbidden")
			enter(c, coupon).Refused(http.StatusForbidden, "forbidden")
		}
	}
	for _, route := range []string{"GET points", "GET check-ins", "POST check-ins", "GET wishes", "PUT wishes/members-later", "GET inbox", "POST inbox/read"} {
		method, path, _ := strings.Cut(route, " ")
		visitor.Do(method, "/v1/me/"+path, "").Refused(http.StatusForbidden, "forbidden")
	}
	visitor.Get("/v1/me/claims/"+claim).Refused(http.StatusNotFound, "not_found")
	visitor.Get("/v1/me/entries/members-raffle").Refused(http.StatusNotFound, "not_found")
	visitor.Delete("/v1/me/entries/members-raffle").Refused(http.StatusNotFound, "not_found")
	visitor.Get("/v1/claims/"+claim).Refused(http.StatusForbidden, "forbidden")

	visitor.Claim("drop").Want(http.StatusCreated)
	account.Claim("drop").Want(http.StatusOK)
	s.Admin().Patch("/v1/admin/coupons/drop", `{"guests": false}`).Want(http.StatusOK)
	bob.Claim("drop").Refused(http.StatusForbidden, "forbidden")
	for _, path := range []string{"?with=points,wishes,inbox", "/claims", "/entries"} {
		body := string(visitor.Get("/v1/me" + path).Want(http.StatusOK).Body)
		if strings.Contains(body, "members") || strings.Contains(body, "balance") || path != "/entries" && !strings.Contains(body, "DROP-") {
			t.Errorf("%s shows %s", path, body)
		}
	}
}

func TestAGuestsStreamTellsOnlyOfCouponsForGuests(t *testing.T) {
	t.Parallel()
	s := open(t)
	s.Sale("members", "", 1)
	visitor := s.guest(ann)
	ticket := rig.As[struct{ Ticket string }](visitor.Post("/v1/me/events/tickets", "").Want(http.StatusCreated)).Ticket
	s.Bearer(ticket).Claim("drop").Refused(http.StatusUnauthorized, "unauthenticated")
	request, err := http.NewRequestWithContext(t.Context(), http.MethodGet, s.URL+"/v1/me/events?ticket="+ticket, nil)
	s.must(err)
	response, err := http.DefaultClient.Do(request)
	s.must(err)
	defer response.Body.Close()

	s.Shopper(ann).Claim("members").Want(http.StatusCreated)
	s.Service().Post("/v1/users/"+ann+"/points", `{"amount": 50, "ref": "a"}`).Want(http.StatusOK)
	visitor.Claim("drop").Want(http.StatusCreated)
	lines := bufio.NewScanner(response.Body)
	next := func() string {
		for lines.Scan() {
			if strings.HasPrefix(lines.Text(), "data:") {
				return lines.Text()
			}
		}
		return ""
	}
	if event := next(); !strings.Contains(event, "DROP-0") {
		t.Errorf("the first event is %q", event)
	}

	s.erase(ann).Want(http.StatusOK)
	s.Anybody().Get("/v1/me/events?ticket="+ticket).Refused(http.StatusUnauthorized, "unauthenticated")
	s.Sale("next", `"guests": true`, 1)
	s.Shopper(ann).Claim("next").Want(http.StatusCreated)
	if event := next(); event != "" {
		t.Errorf("after the erasure the stream tells %s", event)
	}
}

func TestAGuestsEntryCannotComeToCostTheAccountsPoints(t *testing.T) {
	t.Parallel()
	const charge = `{"guests": false, "points_cost": 10}`
	s := open(t)
	for _, id := range []string{"entered", "empty"} {
		s.Sale(id, raffle(time.Hour)+`, "guests": true`, 1)
	}
	enter(s.guest(ann), "entered").Want(http.StatusCreated)
	s.Admin().Patch("/v1/admin/coupons/entered", charge).Refused(http.StatusConflict, "wrong_state")
	s.Admin().Patch("/v1/admin/coupons/entered", `{"guests": false}`).Want(http.StatusOK)
	s.Admin().Patch("/v1/admin/coupons/entered", charge).Refused(http.StatusConflict, "wrong_state")
	s.Admin().Patch("/v1/admin/coupons/empty", charge).Want(http.StatusOK)
}
