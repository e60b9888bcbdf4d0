// Package guests tests guests' sign-ins and tokens from the outside, through a real mail server.
package guests

import (
	"crypto/sha256"
	"encoding/base64"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"regexp"
	"strconv"
	"sync"
	"testing"

	"github.com/altcha-org/altcha-lib-go"

	"doorbuster/e2e/rig"
	"doorbuster/internal/app"
	"doorbuster/internal/auth/guest"
	"doorbuster/internal/testbed"
)

func TestMain(m *testing.M) { testbed.Main(m) }

const ann = "ann@gmail.com"

var (
	pinInMail  = regexp.MustCompile(`\b\d{8}\b`)
	linkInMail = regexp.MustCompile(`http\S+#\S+`)
)

// shop is an installation with mail, and a coupon named drop that admits guests.
type shop struct {
	*rig.API
	t    *testing.T
	site *rig.Site
	smtp *testbed.SMTPServer
}

func open(t *testing.T, adjust ...func(*app.Settings)) shop {
	t.Helper()
	site := rig.New(t)
	s := shop{t: t, site: site, smtp: site.Mail()}
	s.API = site.Serve(adjust...)
	s.Sale("drop", `"guests": true`, 9)
	return s
}

// another returns the same shop, as a second API serves it.
func (s shop) another() shop {
	s.API = s.site.Serve()
	return s
}

func (s shop) must(err error) {
	s.t.Helper()
	if err != nil {
		s.t.Fatal(err)
	}
}

func (s shop) sql(statement string) {
	s.t.Helper()
	_, err := s.site.DB.Pool.Exec(s.t.Context(), statement)
	s.must(err)
}

func (s shop) solve() altcha.Payload {
	c := rig.As[guest.Challenge](s.Anybody().Get("/v1/guests/challenge").Want(http.StatusOK))
	want, err := hex.DecodeString(c.Challenge)
	s.must(err)
	text, n := []byte(c.Salt), int64(0)
	for ; n < c.MaxNumber; n++ {
		if text = strconv.AppendInt(text[:len(c.Salt)], n, 10); sha256.Sum256(text) == [sha256.Size]byte(want) {
			break
		}
	}
	return altcha.Payload{Algorithm: c.Algorithm, Challenge: c.Challenge, Number: n, Salt: c.Salt, Signature: c.Signature}
}

func (s shop) request(email, coupon string, proof altcha.Payload) string {
	encoded, err := json.Marshal(proof)
	s.must(err)
	return fmt.Sprintf(`{"email": %q, "coupon_id": %q, "proof": %q}`, email, coupon, base64.StdEncoding.EncodeToString(encoded))
}

func (s shop) post(request string) rig.Answer {
	return s.Anybody().Post("/v1/guests/sign-ins", request)
}

func (s shop) ask(email string) rig.Answer { return s.post(s.request(email, "drop", s.solve())) }

// mail asks for a mail, and returns its PIN and that of its link.
func (s shop) mail(email string) (pin, linkPIN string) {
	s.t.Helper()
	text := s.smtp.Await(rig.As[guest.Sent](s.ask(email).Want(http.StatusAccepted)).Email).Text
	link, err := url.Parse(linkInMail.FindString(text))
	s.must(err)
	fragment, err := url.ParseQuery(link.EscapedFragment())
	s.must(err)
	return pinInMail.FindString(text), fragment.Get("pin")
}

func (s shop) redeem(email, pin string) rig.Answer {
	return s.Anybody().Post("/v1/guests/tokens", fmt.Sprintf(`{"email": %q, "pin": %q}`, email, pin))
}

func (s shop) token(email string) string {
	s.t.Helper()
	pin, _ := s.mail(email)
	return rig.As[guest.Token](s.redeem(email, pin).Want(http.StatusOK)).Token
}

func (s shop) guest(email string) rig.Caller { return s.Bearer(s.token(email)) }

func (s shop) list(id, users string) {
	s.Admin().Do(http.MethodPut, "/v1/admin/audiences/"+id, users).Want(http.StatusCreated)
}

func (s shop) erase(user string) rig.Answer {
	return s.Admin().Delete("/v1/admin/users/" + url.PathEscape(user))
}

// wrong returns a PIN that differs from the given one.
func wrong(pin string) string { return string('0'+(pin[0]-'0'+1)%10) + pin[1:] }

// race sends n requests at once, and counts their statuses.
func race(n int, send func(i int) rig.Answer) map[int]int {
	answers, statuses := make([]rig.Answer, n), map[int]int{}
	var sending sync.WaitGroup
	for i := range n {
		sending.Go(func() { answers[i] = send(i) })
	}
	sending.Wait()
	for _, a := range answers {
		statuses[a.Status]++
	}
	return statuses
}
