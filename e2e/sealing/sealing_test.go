package sealing

import (
	"fmt"
	"io"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"doorbuster/e2e/rig"
	"doorbuster/internal/admin/doctor"
	"doorbuster/internal/testbed"
)

// manyCodes take the sealer three transactions.
const manyCodes = 2500

// secrets are parts of all that stock stores.
var secrets = []string{"Gift-Kqzv", "GiftKqzv", "PinKqzv", "918273645546", "Kqzv-Friday", "Exact-Kqzv", "token-in-a-url"}

// stock stores some of every kind of secret. It returns a check that all are still there and are still found.
func (s *shop) stock() (wantWhole func()) {
	file := []string{"code,pin"}
	for i := range manyCodes {
		file = append(file, fmt.Sprintf("Gift-Kqzv-%04d,PinKqzv%04[1]d", i))
	}
	s.create("cards", "").Want(http.StatusCreated)
	s.create("exact", `, "case_sensitive": true`).Want(http.StatusCreated)
	s.create("friday", `, "kind": "shared", "code": "Kqzv-Friday"`).Want(http.StatusCreated)
	s.create("raffle", fmt.Sprintf(`, "allocation": "raffle", "starts_at": %q`, time.Now().Add(time.Hour).Format(time.RFC3339))).Want(http.StatusCreated)
	s.upload("exact", "", "code\nExact-Kqzv\n000918273645546").Want(http.StatusCreated)
	s.upload("friday", "", `{"quantity": 5}`).Want(http.StatusCreated)
	repeatable := func() (answers []string) {
		admin := s.Admin().With("Idempotency-Key", "once")
		for _, a := range []rig.Answer{
			admin.Post("/v1/admin/coupons/cards/batches?online=true&keep=pin", strings.Join(file, "\n")),
			admin.Post("/v1/admin/webhooks", `{"url": "http://127.0.0.1:1/token-in-a-url", "paused": true}`),
		} {
			answers = append(answers, string(a.Body))
		}
		return append(answers, fmt.Sprint(s.claim("ann", "cards"), s.claim("ann", "friday"), s.claim("ann", "exact")),
			string(s.Anybody().Get("/v1/coupons/raffle/draw").Want(http.StatusOK).Body), string(s.Admin().Get("/v1/admin/webhooks/1").Want(http.StatusOK).Body))
	}
	first := repeatable()
	s.wantSaid(strings.Join(first, "\n"), "Gift-Kqzv-0000 {PinKqzv0000}", "Kqzv-Friday", "whsec_", "token-in-a-url")
	s.Admin().Patch("/v1/admin/webhooks/1", `{"new_secret": true}`).Want(http.StatusOK)
	return func() {
		s.t.Helper()
		if again := repeatable(); !slices.Equal(again, first) {
			s.t.Errorf("the answers were\n%q\nand are\n%q", first, again)
		}
		s.wantCodesFound()
		s.WantSound("cards")
	}
}

func (s *shop) wantCodesFound() {
	s.t.Helper()
	for typed, status := range map[string]int{
		"gift-kqzv-0000": http.StatusOK, "GIFT KQZV 0000.": http.StatusOK, "Exact-Kqzv": http.StatusOK, "Exact Kqzv": http.StatusOK, "kqzv friday": http.StatusOK,
		"exact-kqzv": http.StatusNotFound, "Gift-Kqzv-X": http.StatusNotFound,
	} {
		s.Service().Post("/v1/codes/check", fmt.Sprintf(`{"code": %q, "user_id": "ann"}`, typed)).Want(status)
	}
	// The first card and the last are under different keys while a seal is unfinished.
	report := s.upload("cards", "&dry_run=true", fmt.Sprintf("code\ngift-kqzv-0000\nGift-Kqzv-%d\nKqzv-Friday\nNew-1\nNew-1\nEXACT-KQZV", manyCodes-1)).Want(http.StatusOK)
	s.wantSaid(string(report.Body), `"added":1,`, `"duplicates":5,`, `"sample":["New-1"]`, "in another letter case", "already the shared code of coupon friday", "repeats line")
	s.wantSaid(string(s.upload("exact", "&dry_run=true", "code\nExact-Kqzv\nEXACT-KQZV").Want(http.StatusOK).Body), `"sample":["EXACT-KQZV"]`)
	s.wantSaid(string(s.upload("cards", "", "code\nGiftKqzv0007").Want(http.StatusUnprocessableEntity).Body), "GiftKqzv0007 and Gift-Kqzv-0007")
	s.wantSaid(string(s.upload("cards", "", "code\n918273645546").Want(http.StatusUnprocessableEntity).Body), "918273645546 and 000918273645546")
	s.create("again", `, "kind": "shared", "code": "KQZV-FRIDAY"`).Want(http.StatusConflict)
}

func (s *shop) wantNoSecretInDump() {
	s.t.Helper()
	dump := s.site.Dump()
	for _, secret := range append(secrets, "whsec_") {
		if excerpt := testbed.Leak(dump, secret); excerpt != "" {
			s.t.Errorf("the dump shows %q: %q", secret, excerpt)
		}
	}
}

// crashSeal cuts a seal off when it has moved some of the codes, which come last.
func (s *shop) crashSeal() {
	s.t.Helper()
	const stepsBeforeCodes = 9
	s.wantRefusal("seal", []string{"crashpoint reached", "codes: 0 of"}, fmt.Sprint("DOORBUSTER_CRASH_AT=seal.moved:", stepsBeforeCodes+1))
	if kinds := s.count(`SELECT count(DISTINCT left(code, 9)) FROM codes WHERE coupon_id = 'cards'`); kinds != 2 {
		s.t.Fatalf("the cards are under %d keys", kinds)
	}
}

func TestPlainDataIsSealedAndThenMovedToAnotherKey(t *testing.T) {
	t.Parallel()
	s := open(t)
	wantWhole := s.stock()
	wantWhole()
	s.wantDoctor(doctor.Pass, "a backup shows every code")
	s.wantRefusal("seal", []string{"DOORBUSTER_CODE_KEY: is not set"})
	s.site.UseKeys(rig.CodeKey)
	s.wantRefusal("seal", []string{"these programs run without the key", "api "})
	s.wantDoctor(doctor.Warn, "new ones too")

	s.restart(rig.CodeKey)
	s.wantSaid(s.Output(), "still in plain text")
	s.wantDoctor(doctor.Warn, "earlier ones are still stored in plain text")
	s.upload("exact", "", "code\nLater-Kqzv").Want(http.StatusCreated)
	if dump := s.site.Dump(); testbed.Leak(dump, "Later-Kqzv") != "" || testbed.Leak(dump, "PinKqzv") == "" {
		t.Error("want a new code sealed at once, and the others not yet")
	}
	s.crashSeal()
	wantWhole()
	s.wantSaid(s.site.Seal(), "codes: 1503 of 1503", "Everything is sealed")
	s.wantNoSecretInDump()
	s.wantDoctor(doctor.Pass, "sealed with the key")
	wantWhole()

	s.site.UseKeys(rig.OtherCodeKey, rig.CodeKey)
	s.wantRefusal("seal", []string{"these programs run without the key"})
	s.restart(rig.OtherCodeKey, rig.CodeKey)
	wantWhole()
	s.crashSeal()
	wantWhole()
	s.wantDoctor(doctor.Warn, "the other keys are still needed")
	s.wantRefusal("seal", []string{"the database is encrypted with the key"}, "DOORBUSTER_CODE_KEY="+rig.OtherCodeKey)
	s.site.Seal()
	s.site.Seal()
	s.restart(rig.OtherCodeKey)
	wantWhole()
	s.wantNoSecretInDump()
}

func TestAMissingOrWrongKeyStopsEverythingBeforeItWrites(t *testing.T) {
	t.Parallel()
	s := open(t, rig.CodeKey)
	s.stock()
	s.wantNoSecretInDump()
	s.stop()
	if err := s.site.Redis.FlushAll(t.Context()).Err(); err != nil {
		t.Fatal(err)
	}
	dump := func() string {
		return regexp.MustCompile(`(?m)^\\(un)?restrict .*$`).ReplaceAllString(s.site.Dump(), "")
	} // those lines are random
	before := dump()
	for key, cause := range map[string]string{"": "no key is set", rig.OtherCodeKey: "the keys that are set have the ids", "abc": "64 hex digits"} {
		s.site.UseKeys(key)
		for _, program := range []string{"api", "worker"} {
			p := s.site.Launch(program, "DOORBUSTER_HTTP_ADDR="+testbed.FreeAddr(t))
			testbed.Eventually(t, "the program has ended", p.Exited)
			s.wantSaid(p.Output(), "DOORBUSTER_CODE_KEY: ", cause)
		}
		s.wantRefusal("migrate", []string{"DOORBUSTER_CODE_KEY: ", cause})
		s.wantRefusal("migrate force 3", []string{"DOORBUSTER_CODE_KEY: ", cause})
		s.wantRefusal("seal", []string{"DOORBUSTER_CODE_KEY: "})
	}
	if dump() != before || len(s.site.Redis.Keys(t.Context(), "*").Val()) > 0 {
		t.Error("something was written")
	}
	s.site.UseKeys(rig.OtherCodeKey)
	s.wantDoctor(doctor.Fail, "the database is encrypted with the key")
}

func TestASaleGoesOnWhileTheKeyChanges(t *testing.T) {
	t.Parallel()
	s := open(t, rig.CodeKey)
	wantWhole := s.stock()
	s.restart(rig.OtherCodeKey, rig.CodeKey)

	// This upload is staged under the earlier key, and ends when that is no longer the current one.
	file, sender := io.Pipe()
	var running sync.WaitGroup
	var late rig.Answer
	running.Go(func() { late = s.Admin().Stream(http.MethodPost, "/v1/admin/coupons/exact/batches", file) })
	for i := 0; s.count(`SELECT count(*) FROM pg_class WHERE relname = 'staged'`) == 0; i++ {
		fmt.Fprintf(sender, "LATE%060dX\n", i)
	}

	sealed := make(chan string)
	go func() {
		output, err := s.site.Command("seal")
		sealed <- fmt.Sprint(output, err)
	}()
	for user, output := 0, ""; output == ""; user++ {
		got := s.claim(fmt.Sprint("user-", user%(manyCodes-1)), "cards")
		if got.Details.PIN != strings.Replace(got.Code, "Gift-Kqzv-", "PinKqzv", 1) || got.Code == "" {
			t.Errorf("a claim has %v", got)
		}
		s.Service().Post("/v1/codes/check", fmt.Sprintf(`{"code": %q}`, got.Code)).Want(http.StatusOK)
		select {
		case output = <-sealed:
			s.wantSaid(output, "Everything is sealed")
		default:
		}
	}
	sender.Close()
	running.Wait()
	s.wantSaid(late.String(), "the key for codes changed during the upload")
	s.restart(rig.OtherCodeKey)
	wantWhole()
}

func TestAValueFromAnotherRowIsNeverShown(t *testing.T) {
	t.Parallel()
	s := open(t, rig.CodeKey)
	s.stock()
	s.count(`WITH copied AS (UPDATE codes SET (code, details) = (SELECT code, details FROM codes WHERE coupon_id = 'cards' AND unit = 9)
		WHERE coupon_id = 'cards' AND unit = 0) SELECT 0`)
	if ann, bob := s.claim("ann", "cards"), s.claim("bob", "cards"); ann != (card{}) || bob.Code != "Gift-Kqzv-0001" {
		t.Errorf("ann has %v, and bob %v", ann, bob)
	}
	s.wantSaid(string(s.Admin().Get("/v1/admin/coupons/cards/audit").Body), "do not open")
	s.restart(rig.OtherCodeKey, rig.CodeKey)
	s.wantRefusal("seal", []string{"unit 0", "cards/", "copied from another row"})
}

// A wipe of Redis can hide a running program from the sealer for a moment.
func TestAProgramThatTheSealerMissedStoresNothingAndDeniesNoCode(t *testing.T) {
	t.Parallel()
	s := open(t)
	s.stock()
	s.count(`WITH switched AS (UPDATE code_keys SET id = '0123abcd') SELECT 0`)
	s.upload("exact", "", "code\nLater-Kqzv").Want(http.StatusServiceUnavailable)
	s.create("other", `, "kind": "shared", "code": "Later-Kqzv"`).Want(http.StatusServiceUnavailable)
	s.Service().Post("/v1/codes/check", `{"code": "Sealed-Meanwhile"}`).Want(http.StatusServiceUnavailable)
	testbed.Eventually(t, "the log has the cause", func() bool { return strings.Contains(s.Output(), "DOORBUSTER_CODE_KEY: no key is set") })
	if excerpt := testbed.Leak(s.site.Dump(), "Later-Kqzv"); excerpt != "" {
		t.Errorf("the dump shows %q", excerpt)
	}
}

// A physical backup includes the samples that the planner keeps of each column.
func TestSealingLeavesNoSecretInTheStatistics(t *testing.T) {
	t.Parallel()
	s := open(t)
	s.stock()
	if _, err := s.site.DB.Pool.Exec(t.Context(), `ANALYZE`); err != nil {
		t.Fatal(err)
	}
	const leaks = `SELECT count(*) FROM pg_stats WHERE concat(most_common_vals, histogram_bounds) ~* 'kqzv|whsec_|token-in-a-url'`
	if s.count(leaks) == 0 {
		t.Fatal("the statistics have no secret to begin with")
	}
	s.restart(rig.CodeKey)
	s.site.Seal()
	if columns := s.count(leaks); columns > 0 {
		t.Errorf("the statistics of %d columns show secrets", columns)
	}
}
