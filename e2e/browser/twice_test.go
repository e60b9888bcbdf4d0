package browser_test

import (
	"bytes"
	"context"
	"maps"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"testing"
	"time"

	"doorbuster/e2e/rig"
	"doorbuster/internal/lock"
	"doorbuster/internal/testbed"
)

// consoleForm is one form of the console, and the way to fill it in.
type consoleForm struct {
	script, page string
	prepare      func(visit)
	steps        []string // each is the words of a control to click, "label=value" to type, or "file<content" to drop
	verb, done   string   // what sends the form, and what the page says once it has gone through
}

const (
	teaPage, adaPage = "/admin/coupons/tea/", "/admin/find?user=ada"
	because          = "Reason=Ticket 4711"
)

// consoleForms has a row for each form that changes something. They are sent in this order, to one installation.
var consoleForms = []consoleForm{
	{"couponform.js", "/admin/new?sale=codes", nil, []string{"Name=Coffee"}, "Create the coupon", "No batches yet"},
	{"couponform.js", teaPage + "settings", nil, []string{"Name=Green tea"}, "Save changes", "Saved."},
	{"stores.js", teaPage + "settings", nil, []string{"Add a store", "Name=Mitte", "Latitude=52.52", "Longitude=13.405"}, "Add", "The store is added."},
	{"stores.js", teaPage + "settings", nil, []string{"Remove"}, "Remove", "The store is removed."},
	{"addstock.js", teaPage + "stock", nil, []string{"Generate codes", "How many=3"}, "Generate", "3 added."},
	{"addstock.js", "/admin/coupons/seats/stock", func(v visit) { v.Sale("seats", `"kind": "counted"`, 0) }, []string{"How many=4"}, "Add units", "4 added."},
	{"batches.js", teaPage + "stock", nil, []string{"Delete"}, "Delete", "3 removed"},
	{"batches.js", teaPage + "stock", setAUnitAside, []string{"Restock"}, "Restock", "Nothing is set aside"},
	{"upload.js", teaPage + "stock", nil, []string{"more.txt<MORE-1\nMORE-2\n"}, "Add 2 codes", "2 added."},
	{"upload.js", "/admin/points", nil, []string{"points.csv<user_id,balance\nada,30\n"}, "Credit 1 user", "30 points went to 1 user."},
	{"upload.js", "/admin/audiences", nil, []string{"gold.csv<user_id\nbob\n"}, "Save as", "has 1 user."},
	{"jobs.js", teaPage + "lists", nil, []string{"Audience=gold", because, "Preview"}, "Grant", "The job has begun."},
	{"jobs.js", teaPage + "lists", nil, []string{"Stop"}, "Stop the job", "The job stops."},
	{"audiences.js", "/admin/audiences", nil, []string{"Delete"}, "Delete", "The audience is deleted."},
	{"report.js", teaPage + "report", nil, []string{"Rebuild"}, "Rebuild", "Live stock is rebuilt."},
	{"entries.js", "/admin/coupons/shoes/entries", closeARaffle, []string{"Set the public value", "Public value=4 8 15"}, "Set it", "The public value is set."},
	{"support.js", adaPage, nil, []string{"Give a coupon", "Coupon=tea", because}, "Give it", "It is in their wallet."},
	{"support.js", adaPage, nil, []string{"Change points", "Points=50", because}, "Change", "The balance is now 80 points."},
	{"support.js", adaPage, nil, []string{"Replace", because}, "Replace", "It is in their wallet."},
	{"mails.js", "/admin/find?user=ann@example.com", mailAnn, []string{"Send again", because}, "Send again", "The mail is on its way."},
	{"support.js", adaPage, nil, []string{"Erase"}, "Erase", "The user is erased."},
	{"webhooks.js", "/admin/webhooks", nil, []string{"Add a webhook", "Address={shop}"}, "Add", "whsec_"},
	{"webhooks.js", "/admin/webhooks/1", nil, []string{"Edit", "Description=The warehouse"}, "Save", "Saved."},
	{"webhooks.js", "/admin/webhooks/1", nil, []string{"New secret"}, "Replace", "whsec_"},
	{"webhooks.js", "/admin/webhooks/1", nil, []string{"Delete"}, "Delete", "The webhook is deleted."},
	{"keys.js", "/admin/keys", nil, []string{"Issue a key", "Who holds it=Finance"}, "Issue", "dbk_"},
	{"keys.js", "/admin/keys", nil, []string{"Revoke"}, "Revoke", "is revoked."},
	{"system.js", "/admin/system", holdALock, []string{"Force open"}, "Force open", "The lock is open."},
	{"system.js", "/admin/system", buryALetter, []string{"Discard"}, "Discard", "The entry is discarded."},
	{"settings.js", teaPage + "settings", nil, []string{"Archive the coupon"}, "Archive", "The coupon is archived."},
	{"settings.js", teaPage + "settings", nil, []string{"Change the validity", "New end=2099-01-01T10:00"}, "Change", "The validity is changed."},
}

// formsWithoutRows is by how much a script's calls of form, ask and askButton outnumber its rows.
var formsWithoutRows = map[string]int{
	"find.js":       1,  // the search only reads
	"jobs.js":       1,  // so does the preview
	"upload.js":     -1, // one form only reads, and the other serves three kinds of file
	"couponform.js": -1, // one form serves for creating and for editing
}

var (
	importsForms = regexp.MustCompile(`import \{[^}]*\} from "\./form\.js"`)
	makesAForm   = regexp.MustCompile(`\b(form|ask|askButton)\b`)
	onlyReads    = regexp.MustCompile(`/(find|size|previews?)$`)
)

// The console promises that "sending the same again does nothing twice". This sends each form, loses the answer, and sends it again.
func TestNoFormDoesAnythingTwice(t *testing.T) {
	t.Parallel()
	requireARowForEachForm(t)
	shop := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {}))
	t.Cleanup(shop.Close)
	v := withoutAWorker(t, withBrowser(t))
	v.Sale("tea", "", 5)
	for _, f := range consoleForms {
		if f.prepare != nil {
			f.prepare(v)
		}
		v.open(f.page)
		for _, step := range f.steps {
			v.take(strings.ReplaceAll(step, "{shop}", shop.URL))
		}
		v.sendTwice(f)
	}
}

func requireARowForEachForm(t *testing.T) {
	scripts, err := filepath.Glob("../../internal/http/web/assets/console/*.js")
	if err != nil || len(scripts) == 0 {
		t.Fatalf("found no script of the console: %v", err)
	}
	accounted := maps.Clone(formsWithoutRows)
	for _, f := range consoleForms {
		accounted[f.script]++
	}
	for _, script := range scripts {
		source, err := os.ReadFile(script)
		if err != nil {
			t.Fatal(err)
		}
		if name, made := filepath.Base(script), formsIn(source); made != accounted[name] {
			t.Errorf("%s makes %d forms, and %d are accounted for; give a new form a row in consoleForms", name, made, accounted[name])
		}
	}
}

// formsIn counts a script's calls of the makers of forms that it imports.
func formsIn(source []byte) (n int) {
	for _, maker := range makesAForm.FindAll(bytes.TrimSuffix(importsForms.Find(source), []byte(`form.js"`)), -1) {
		n += len(regexp.MustCompile(`\b`+string(maker)+`\(`).FindAll(source, -1))
	}
	return n
}

// withoutAWorker is the owner at a console where nothing changes by itself.
func withoutAWorker(t *testing.T, chromium context.Context) visit {
	site := rig.New(t)
	site.Mail()
	api := site.Serve(allowLocalHooks)
	gate := newGateway(t, api)
	v := visit{newTab(t, chromium, gate.URL), api, site, gate}
	v.expectOutages()
	v.open("/admin")
	v.signIn(rig.AdminKey)
	v.see("Signed in as owner")
	return v
}

func (v visit) take(step string) {
	v.tab.t.Helper()
	if name, content, isFile := strings.Cut(step, "<"); isFile {
		v.drop(name, content)
	} else if label, value, isTyping := strings.Cut(step, "="); isTyping {
		v.fill(label, value)
	} else {
		v.click(step)
	}
}

// sendTwice judges by the action log, which has every change, and by the keys of the requests.
func (v visit) sendTwice(f consoleForm) {
	t := v.tab.t
	var mu sync.Mutex
	var keys []string
	mend := v.gate.always("(POST|PUT|PATCH|DELETE) /v1/admin/", func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Query().Has("dry_run") || onlyReads.MatchString(r.URL.Path) {
			v.gate.proxy.ServeHTTP(w, r)
			return
		}
		mu.Lock()
		defer mu.Unlock()
		if keys = append(keys, r.Header.Get("Idempotency-Key")); len(keys) == 1 {
			v.gate.loseAnswer(w, r)
		} else {
			v.gate.proxy.ServeHTTP(w, r)
		}
	})
	defer mend()
	await[bool](v.tab, "sends", f.verb)
	before := v.changes()
	v.click(f.verb)
	v.see("Sending the same again does nothing twice.")
	once := v.changes()
	v.click(f.verb)
	v.see(f.done)
	if twice := v.changes(); once == before || twice != once {
		t.Errorf("%s in %s: the log had %d changes, then %d, and after the repeat %d", f.verb, f.script, before, once, twice)
	}
	mu.Lock()
	defer mu.Unlock()
	if keys[0] == "" || keys[len(keys)-1] != keys[0] {
		t.Errorf("%s in %s was sent with the keys %q", f.verb, f.script, keys)
	}
}

func (v visit) changes() (n int) {
	v.must(v.servers.DB.Pool.QueryRow(v.tab.t.Context(), `SELECT count(*) FROM actions WHERE action <> 'codes.view'`).Scan(&n))
	return n
}

func setAUnitAside(v visit) {
	v.exec(`INSERT INTO set_aside SELECT coupon_id, min(first_unit), 1 FROM batches WHERE coupon_id = 'tea' GROUP BY 1`)
}

func closeARaffle(v visit) {
	v.Sale("shoes", `"allocation": "raffle", `+startsIn(time.Hour), 1)
	v.For("bob").Post("/v1/coupons/shoes/entries", "").Want(http.StatusCreated)
	v.Reach(v.servers.DB.Pool, "shoes", "entries_close_at")
	stop := v.servers.Work()
	defer stop()
	testbed.Eventually(v.tab.t, "the entries are frozen", func() bool {
		return strings.Contains(string(v.Anybody().Get("/v1/coupons/shoes/draw").Body), `"entries_digest":"`)
	})
}

func mailAnn(v visit) {
	v.edit("tea", `"mail": true`)
	v.For("ann@example.com").Claim("tea").Want(http.StatusCreated)
	v.exec(`INSERT INTO mails (key, user_id, coupon_id, claim_id, kind, urgency, status)
		SELECT 'first', user_id, coupon_id, id, 'claimed', 0, 'sent' FROM claims WHERE user_id = 'ann@example.com'`)
}

func buryALetter(v visit) {
	v.exec(`INSERT INTO dead_letters (lane, entry, cause) VALUES (0, 'no item', 'it cannot be read')`)
}

func holdALock(v visit) {
	locker, err := lock.New(lock.Config{Redis: v.servers.Redis.Client, DB: v.servers.DB.Pool})
	v.must(err)
	v.tab.t.Cleanup(func() { _ = locker.Close() }) // its lock has been forced
	_, err = locker.Mutex("jammed").Lock(v.tab.t.Context())
	v.must(err)
}
