package keys

import (
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/go-chi/chi/v5"

	"doorbuster/e2e/rig"
	"doorbuster/internal/admin/actionlog"
	server "doorbuster/internal/http"
	"doorbuster/internal/http/rest"
	"doorbuster/internal/http/web"
	"doorbuster/internal/kit/page"
	"doorbuster/internal/ledger"
	"doorbuster/internal/notify/mail"
	"doorbuster/internal/testbed"
)

// secret is in every stored code and PIN of a scene, and in nothing else.
const secret = "SECRET"

// scene has a value for each name that a probe may have in braces.
type scene map[string]string

var placeholder = regexp.MustCompile(`\{\w+\}`)

func (sc scene) fill(text string) string {
	return placeholder.ReplaceAllStringFunc(text, func(name string) string {
		if value, has := sc[strings.Trim(name, "{}")]; has {
			return value
		}
		return "987654"
	})
}

func (sc scene) send(as rig.Caller, route string, p probe) rig.Answer {
	method, path, _ := strings.Cut(route, " ")
	return as.Do(method, sc.fill(path+p.query), sc.fill(p.body))
}

type withID struct{ ID string }

// stage makes a coupon of which a user has a claim. It is in a group with a coupon of the rival, and names the list that the rival names.
func (s shop) stage(id, user, route string, p probe) scene {
	s.t.Helper()
	sc := scene{"id": id, "other": id, "user": user, "list": "brand-a-vips", "order": "order-of-" + user}
	fields := `"mail": true, "valid_for_seconds": 3600, "audience": {"none_of": ["brand-a-vips"]}, "group": "with-{user}"`
	if strings.HasPrefix(id, "rival") {
		fields = strings.Replace(fields, "with-{user}", "", 1)
	} else {
		s.Sale("rival-beside-"+id, sc.fill(`"group": "with-{user}"`), 0)
	}
	if p.first == "wait" {
		s.Sale(id, sc.fill(fields)+`, "allocation": "waitlist"`, 0)
		s.For(user).Post("/v1/coupons/"+id+"/entries", "").Want(http.StatusCreated)
	} else {
		s.Sale(id, sc.fill(fields), 0)
	}
	file := sc.fill("code,pin\n{id}-SECRET-A,SECRET1\n{id}-SECRET-B,SECRET2\n")
	sc["batch"] = rig.As[withID](s.Admin().Post("/v1/admin/coupons/"+id+"/batches?online=true&column=code&keep=pin", file).Want(http.StatusCreated)).ID
	if p.first == "wait" {
		testbed.Eventually(s.t, "the entry has won", func() bool { return says(s.For(user).Get("/v1/me/entries/"+id), secret) })
	}
	c := rig.As[ledger.Claim](s.For(user).Claim(id))
	sc["claim"], sc["code"] = fmt.Sprint(c.ID), c.Code
	if p.first == "redeem" || p.first == "reserve" {
		s.Service().Post("/v1/codes/"+p.first, sc.fill(`{"code": "{code}", "order_ref": "{order}"}`)).Want(http.StatusOK)
	}
	if strings.Contains(route, "job") {
		sc["job"] = rig.As[withID](s.Admin().Post("/v1/admin/coupons/"+id+"/cancellations", sc.fill(`{"reason": "a test", "audience": "{list}"}`)).Want(http.StatusAccepted)).ID
	}
	if strings.Contains(route, "mail") {
		sc["mail"] = s.awaitMail(id, user)
	}
	return sc
}

func (s shop) awaitMail(coupon, user string) (id string) {
	testbed.Eventually(s.t, "the mail is sent", func() bool {
		for _, m := range rig.As[page.Page[mail.Mail]](s.Admin().Get("/v1/admin/users/" + user + "/mails")).Items {
			if m.Coupon == coupon && m.Status == "sent" {
				id = fmt.Sprint(m.ID)
			}
		}
		return id != ""
	})
	return id
}

// walk visits each probe of each route for staff, with a number and a user of its own.
func (s shop) walk(visit func(route string, p probe, n int, user string)) {
	s.site.Work()
	s.Admin().Do(http.MethodPut, "/v1/admin/audiences/brand-a-vips", "user_id\nvera\n").Want(http.StatusCreated)
	var served []string
	router := server.NewRouter(server.Config{Rest: rest.Config{Guard: new(rest.Guard)}, Pages: new(web.Pages)})
	err := chi.Walk(router, func(method, path string, _ http.Handler, _ ...func(http.Handler) http.Handler) error {
		if strings.HasPrefix(path, "/v1/admin/") || path == "/quan/upload" {
			served = append(served, method+" "+path)
		}
		return nil
	})
	if err != nil {
		s.t.Fatal(err)
	}
	slices.Sort(served)
	for route := range maps.Keys(probes) {
		if !slices.Contains(served, route) {
			s.t.Errorf("%s has probes, but is not served", route)
		}
	}
	n := 0
	for _, route := range served {
		if probes[route] == nil {
			s.t.Errorf("%s is new: add a request for it to probes", route)
		}
		for _, p := range probes[route] {
			n++
			visit(route, p, n, fmt.Sprintf("user%d@example.com", n))
		}
	}
}

var ofOneCoupon = regexp.MustCompile(`\{(id|claim|job|mail)\}`)

func TestEveryRouteKeepsANarrowKeyToItsCoupons(t *testing.T) {
	s := newShop(t)
	narrow := s.narrow("owner")
	s.Sale("rival-old", "", 0)
	s.Admin().Delete("/v1/admin/coupons/rival-old").Want(http.StatusOK)
	s.walk(func(route string, p probe, n int, user string) {
		if p.whole {
			scene{"id": "brand-a-new"}.send(narrow, route, p).Refused(http.StatusForbidden, "forbidden")
			return
		}
		theirs, own := s.stage(fmt.Sprint("rival-", n), user, route, p), s.stage(fmt.Sprint("brand-a-", n), user, route, p)

		// What is the rival's gets the answer of what does not exist.
		absent := scene{"id": "absent", "other": "absent", "user": user, "list": own["list"], "order": own["order"], "code": "ABSENT"}
		answer, unknown := theirs.send(narrow, route, p), absent.send(narrow, route, p)
		if ofOneCoupon.MatchString(route) {
			answer.Refused(http.StatusNotFound, "not_found")
		} else if answer.Status < http.StatusBadRequest {
			s.wantNoRival(answer)
		}
		if answer.Status != unknown.Status {
			t.Errorf("%s tells the rival's from nobody's: %v and %v", route, answer, unknown)
		}

		if answer := s.wantNoRival(own.send(narrow, route, p)); p.fails != (answer.Status >= http.StatusBadRequest) || says(answer, theirs["claim"]) {
			t.Errorf("%s on its own coupon: %v", route, answer)
		}
		for _, name := range []string{"other", "batch"} {
			if mixed := maps.Clone(own); strings.Contains(route, "{"+name+"}") {
				mixed[name] = theirs[name]
				mixed.send(narrow, route, p).Refused(http.StatusNotFound, "not_found")
			}
		}
	})
	for _, a := range s.actions("actor=narrow+owner") {
		if strings.HasPrefix(a.Coupon, "rival") {
			t.Errorf("the narrow key did %+v", a)
		}
	}
}

func TestEveryAnswerWithStoredCodesIsLogged(t *testing.T) {
	s := newShop(t)
	editor := s.Staff("editor")
	s.walk(func(route string, p probe, n int, user string) {
		name := fmt.Sprint("Olga ", n)
		owner, sc := s.Bearer(s.issue(name, "owner", "").Secret), s.stage(fmt.Sprint("brand-a-", n), user, route, p)
		if p.whole {
			delete(sc, "list") // the later scenes need it as it is
		}
		answer := sc.send(owner, route, p)
		logged := slices.ContainsFunc(s.actions("actor="+url.QueryEscape(name)), func(a actionlog.Action) bool {
			return a.Coupon == sc["id"] && (a.Action == "codes.view" || a.Action == "codes.export" || strings.Contains(a.Detail, "with codes"))
		})
		if shown := says(answer, secret); shown && !logged || shown != (p.codes != toNobody) {
			t.Errorf("%s shows codes: %t, and logs that: %t; %v", route, shown, logged, answer)
		}
		if p.codes == toOwners {
			if answer := s.stage(fmt.Sprint("again-", n), "other-"+user, route, p).send(editor, route, p); says(answer, secret) {
				t.Errorf("%s shows an editor codes: %v", route, answer)
			}
		}
	})
	if log := s.Admin().Get("/v1/admin/actions?format=csv").Want(http.StatusOK); says(log, secret) || !says(log, "codes.view") {
		t.Errorf("the log is %v", log)
	}
}
