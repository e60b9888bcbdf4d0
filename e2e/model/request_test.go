package model

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"doorbuster/e2e/rig"
	"doorbuster/internal/testbed"
)

// A request can be sent any number of times.
type request struct {
	route string   // set by [calls]
	args  []string // for the route's placeholders
	query string
	by    caller
	key   string // the Idempotency-Key
	body  string

	// decide carries the request out in the model as that stands now, and says what the answer must be.
	decide func() verdict
	// outcome reads an answer, if [outcomeOf] cannot.
	outcome func(rig.Answer) outcome
}

// A caller without a user or a key is the owner.
type caller struct {
	backend       bool
	user, address string
	guest         *account // whose guest's token is sent, unless the backend calls
}

func (c caller) isGuest() bool { return c.guest != nil && !c.backend }

var (
	owner   = caller{}
	backend = caller{backend: true}
)

func backendFor(user string) caller { return caller{backend: true, user: user} }

func (c caller) String() string {
	switch {
	case c == owner:
		return "owner"
	case c == backend:
		return "backend"
	case c.backend:
		return fmt.Sprintf("backend for %s at %q", c.user, c.address)
	case c.isGuest():
		return fmt.Sprintf("the guest %s at %s", c.user, c.address)
	default:
		return fmt.Sprintf("%s at %s", c.user, c.address)
	}
}

func (c caller) of(api *rig.API) rig.Caller {
	switch {
	case c == owner:
		return api.Admin()
	case c == backend:
		return api.Service()
	case c.isGuest():
		return api.Bearer(c.guest.token).With("X-Forwarded-For", c.address)
	case !c.backend:
		return api.Shopper(c.user).With("X-Forwarded-For", c.address)
	case c.address == "":
		return api.For(c.user)
	default:
		return api.For(c.user).With("X-User-IP", c.address)
	}
}

var placeholder = regexp.MustCompile(`{\w+}`)

func (r *request) target() (method, path string) {
	method, path, _ = strings.Cut(r.route, " ")
	for _, arg := range r.args {
		path = strings.Replace(path, placeholder.FindString(path), url.PathEscape(arg), 1)
	}
	return method, strings.TrimSuffix(path+"?"+r.query, "?")
}

func (r *request) String() string {
	method, path := r.target()
	parts := []string{r.by.String() + ":", method, path, r.key, strings.ReplaceAll(r.body, "\n", `\n`)}
	return strings.Join(slices.DeleteFunc(parts, func(part string) bool { return part == "" }), " ")
}

// object is a JSON body of texts, without the empty ones.
type object map[string]string

func (o object) String() string {
	given := object{}
	for name, text := range o {
		if text != "" {
			given[name] = text
		}
	}
	return encode(given)
}

func encode[T any](value T) string {
	text, err := json.Marshal(value)
	if err != nil {
		panic(err)
	}
	return string(text)
}

// sendFirst sends a new request. Its answer may be lost: then it is sent again at once, or left to [repeatRequest].
func (w *world) sendFirst(r *request) {
	w.sent = append(w.sent, r)
	if !w.oneIn(10) {
		w.send("", r)
		return
	}
	w.exchange("(answer lost) ", r)
	if w.oneIn(2) {
		w.send("(again) ", r)
	}
}

// send takes a step with a request, and checks all that its answer says.
func (w *world) send(note string, r *request) {
	want, answer := w.exchange(note, r)
	if want.check == nil {
		return
	}
	if err := want.check(answer); err != nil {
		w.t.Fatalf("%v; %v", err, answer)
	}
}

// exchange takes a step with a request. The model gets nothing from the answer, so it can be lost.
func (w *world) exchange(note string, r *request) (want verdict, answer rig.Answer) {
	w.step(note + r.String())
	want = r.verdict()
	w.remark(" → " + want.String())
	w.await(func() error {
		var got outcome
		var resent bool
		if answer, got, resent = w.deliver(r); want.allows(got, resent) {
			w.succeeded[r.route] = w.succeeded[r.route] || got.succeeded()
			return nil
		}
		wrong := fmt.Errorf("want %v; %v", want, answer)
		if got.succeeded() || !w.mayRefuseFalsely {
			w.t.Fatal(wrong)
		}
		return wrong
	})
	w.catchUp()
	return want, answer
}

// deliver asks as the manual tells a front end to: again after a 503, and by polling after a 202.
func (w *world) deliver(r *request) (answer rig.Answer, got outcome, resent bool) {
	from, read := r.by.of(w.api), r.outcome
	if r.key != "" {
		from = from.With("Idempotency-Key", r.key)
	}
	if read == nil {
		read = outcomeOf
	}
	method, path := r.target()
	sends := 0
	testbed.Eventually(w.t, "an answer that is final", func() bool {
		sends++
		if answer = from.Do(method, path, r.body); answer.Status == http.StatusAccepted {
			answer, sends = w.poll(from, answer), sends+1
		}
		got = read(answer)
		return got != askAgain
	})
	return answer, got, sends > 1
}

// poll returns a pending claim once it is recorded, or the 202 again if it came to nothing.
func (w *world) poll(from rig.Caller, accepted rig.Answer) (answer rig.Answer) {
	testbed.Eventually(w.t, "a pending claim is decided", func() bool {
		answer = from.Get(accepted.Header.Get("Location"))
		return outcomeOf(answer) != askAgain && (answer.Status != http.StatusOK || rig.As[claimView](answer).Status != pending)
	})
	if answer.Status != http.StatusOK || rig.As[claimView](answer).Status == rejected {
		return accepted
	}
	return answer
}
