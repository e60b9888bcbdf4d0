package guests

import (
	"net/http"
	"strings"
	"testing"
)

func TestAGuestHasEarlyAccessUnderAnyFormOfTheirAddress(t *testing.T) {
	t.Parallel()
	const early = `"listed": true, "starts_at": "2999-01-01T00:00:00Z", "early_access": {"audience": {"any_of": ["news"]}, "starts_at": "2020-01-01T00:00:00Z"}`
	s := open(t)
	s.list("news", `["A.nn+x@Gmail.com"]`)
	s.Sale("preview", `"guests": true, `+early, 9)
	s.Sale("accounts", early, 9)
	subscriber := s.guest(ann)
	if me := string(subscriber.Get("/v1/me").Want(http.StatusOK).Body); !strings.Contains(me, `"preview"`) || strings.Contains(me, `"accounts"`) {
		t.Errorf("she reads %s", me)
	}
	subscriber.Claim("preview").Want(http.StatusCreated)
	subscriber.Claim("accounts").Refused(http.StatusForbidden, "forbidden")
	s.guest("eve@example.com").Claim("preview").Refused(http.StatusConflict, "not_started")
}
