package browser_test

import (
	"context"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/chromedp/cdproto/page"
	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"doorbuster/e2e/rig"
	"doorbuster/internal/admin"
	"doorbuster/internal/testbed"
)

const (
	checking    = "POST /v1/codes/check"
	redeeming   = "POST /v1/codes/redeem"
	rollingBack = "POST /v1/codes/rollback"
)

func TestTheTill(t *testing.T) {
	t.Parallel()
	chromium := withBrowser(t)
	for name, test := range map[string]func(cashier){
		"redeems, reports and undoes":              redeemAndUndo,
		"says why not":                             hearEachNo,
		"asks whose a shared code is":              redeemASharedCode,
		"redeems once when answers are lost":       loseTheTillsAnswers,
		"never takes silence for a yes":            hearNothing,
		"gives up a redemption that comes late":    giveUpARedemption,
		"takes a scan wherever the focus is":       scanAnywhere,
		"reads a code with the camera":             scanWithTheCamera,
		"settles its doubt after signing in again": signInAgain,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(openTill(t, chromium))
		})
	}
}

// cashier is signed in at a till on a phone. Ann has the code TEA-0, and Bob has TEA-1.
type cashier struct {
	visit
	key string
}

func openTill(t *testing.T, chromium context.Context) cashier {
	v := newVisit(t, chromium)
	v.Sale("tea", `"description": "Any pot, <b>half</b> price.", "valid_until": "2099-01-01T00:00:00Z"`, 2)
	v.edit("tea", `"name": "Tea for two"`)
	v.For("ann").Claim("tea").Want(http.StatusCreated)
	v.For("bob").Claim("tea").Want(http.StatusCreated)
	c := cashier{v, rig.As[admin.Key](v.Admin().Post("/v1/admin/keys", `{"name": "Front desk", "role": "till"}`)).Secret}
	c.do(chromedp.EmulateViewport(phoneWidth, 640))
	c.open("/till")
	c.signIn(c.key)
	c.see("Front desk", "Ready")
	return c
}

// scanIn types as a scanner does, into whatever has the focus.
func (c cashier) scanIn(code string) {
	c.tab.t.Helper()
	c.do(chromedp.KeyEvent(code + kb.Enter))
}

// verdict waits for the large answer, and for further words on the page.
func (c cashier) verdict(headline string, texts ...string) {
	c.tab.t.Helper()
	testbed.Eventually(c.tab.t, "the verdict "+headline, func() bool { return c.text(".verdict h2") == headline })
	c.see(texts...)
}

// wantHistory compares the redemptions and rollbacks in the ledger.
func (c cashier) wantHistory(want string) {
	c.tab.t.Helper()
	var got string
	c.must(c.servers.DB.Pool.QueryRow(c.tab.t.Context(), `
		SELECT coalesce(string_agg(concat_ws(' ', event, actor, amount, currency, store), ', ' ORDER BY at), '')
		FROM claim_events WHERE event IN ('redeemed', 'rolled_back')`).Scan(&got))
	if got != want {
		c.tab.t.Errorf("the ledger has %q, want %q", got, want)
	}
}

func (c cashier) undo() {
	c.tab.t.Helper()
	c.click("Undo")
	c.click("Yes, undo it")
}

func redeemAndUndo(c cashier) {
	c.seeNo("Scan with the camera")
	c.scanIn("tea 0")
	c.verdict("Yes", "Tea for two", "Any pot, <b>half</b> price.", "Valid until")
	c.fill("Amount paid (optional)", "1,234")
	c.click("Redeem")
	c.see("An amount needs a currency")
	c.fill("Currency", "eur")
	c.fill("Store", "Soho")
	c.click("Redeem")
	c.see("Write the amount like 12.50")
	c.wantHistory("")

	c.open("/till")
	c.see("Ready")
	c.scanIn("TEA-0")
	c.verdict("Yes")
	c.fill("Amount paid (optional)", "19,9")
	c.inspect("till-yes")
	c.do(chromedp.EmulateViewport(phoneWidth, 640))
	c.doubleClick("Redeem")
	c.verdict("Redeemed", "€19.90")
	c.inspect("till-redeemed")
	c.scanIn("TEA-0")
	c.verdict("Just used here", "cannot be used a second time")
	c.wantHistory("redeemed Front desk 1990 EUR Soho")

	c.open("/till")
	c.undo()
	c.verdict("Undone")
	c.seeNo("Last redeemed")
	c.wantHistory("redeemed Front desk 1990 EUR Soho, rolled_back Front desk -1990 EUR Soho")
	c.scanIn("TEA-0")
	c.verdict("Yes")
	c.click("Sign out")
	c.see("Sign in to the till")
}

func hearEachNo(c cashier) {
	c.scanIn("COFFEE")
	c.verdict("No", "This code is not valid")
	c.scanIn("TEA-0")
	c.verdict("Yes")
	c.Service().Post("/v1/codes/redeem", `{"code": "TEA-0", "order_ref": "web-1"}`).Want(http.StatusOK)
	c.click("Redeem")
	c.verdict("No", "It was already redeemed.")
	c.scanIn("TEA-0")
	c.verdict("No", "It was already redeemed on")
	c.inspect("till-no")
	c.Service().Post("/v1/codes/reserve", `{"code": "TEA-1", "order_ref": "web-2"}`).Want(http.StatusOK)
	c.scanIn("TEA-1")
	c.verdict("No", "Another order has reserved it until")
	c.Service().Post("/v1/codes/rollback", `{"code": "TEA-1", "order_ref": "web-2"}`).Want(http.StatusOK)
	c.edit("tea", `"valid_until": "2020-01-01T00:00:00Z"`)
	c.scanIn("TEA-1")
	c.verdict("No", "It has expired.")
}

func redeemASharedCode(c cashier) {
	c.Sale("greeting", `"kind": "shared", "code": "HELLO"`, 5)
	use := func() {
		c.scanIn("HELLO")
		c.verdict("Whose is it?")
		c.scanIn("cat")
	}
	use()
	c.verdict("Yes", "greeting", "Customer: cat")
	c.run(`document.querySelector("details").open = true`)
	c.fill("Currency", "IDR") // whose cents browsers do not know
	c.fill("Amount paid (optional)", "5000")
	c.gate.once(redeeming, c.gate.loseAnswer)
	c.click("Redeem")
	c.verdict("Redeemed")
	use()
	c.verdict("No", "as often as it allows")
	c.undo()
	c.verdict("Undone")
	use()
	c.verdict("Yes")
	c.wantHistory("redeemed Front desk 500000 IDR, rolled_back Front desk -500000 IDR")
}

func loseTheTillsAnswers(c cashier) {
	c.scanIn("TEA-0")
	mend := c.gate.always(redeeming, c.gate.loseAnswer)
	c.click("Redeem")
	c.verdict("Not known yet")
	c.scanIn("TEA-1")
	c.verdict("Not known yet", "TEA-1 was not checked")
	c.inspect("till-doubt")
	c.open("/till")
	c.verdict("Not known yet", "TEA-0")
	mend()
	c.doubleClick("Try again")
	c.verdict("Redeemed")
	c.wantHistory("redeemed Front desk")

	mend = c.gate.always(rollingBack, c.gate.loseAnswer)
	c.undo()
	c.verdict("Not known yet", "may still be redeemed")
	c.Service().Post("/v1/codes/redeem", `{"code": "TEA-0", "order_ref": "web-1"}`).Want(http.StatusOK)
	mend()
	c.click("Try again")
	c.verdict("Undone")
	c.wantHistory("redeemed Front desk, rolled_back Front desk, redeemed")
}

func hearNothing(c cashier) {
	emptyJSON := func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, "{}") }
	for _, fault := range []http.HandlerFunc{c.gate.neverAnswer, hotelPortal, emptyJSON} {
		c.scanIn("TEA-0")
		c.verdict("Yes")
		mend := c.gate.always(checking, fault)
		c.scanIn("TEA-1")
		c.verdict("No answer", "Do not accept it yet")
		c.seeNo("Redeem")
		mend()
	}

	released := make(chan struct{})
	c.gate.once(checking, c.gate.answerAfter(released))
	c.click("Try again")
	c.verdict("Checking…")
	c.scanIn("COFFEE")
	c.verdict("No")
	answered := c.text(".verdict")
	c.run(`performance.clearResourceTimings(), true`)
	close(released)
	testbed.Eventually(c.tab.t, "the late yes", func() bool { return c.run(`performance.getEntriesByType("resource").length > 0`) })
	if now := c.text(".verdict"); now != answered {
		c.tab.t.Errorf("a late answer for another code made the till say %q", now)
	}

	c.scanIn("TEA-0")
	c.gate.always(redeeming, emptyJSON)
	c.click("Redeem")
	c.verdict("Not known yet")
	c.wantHistory("")
}

func giveUpARedemption(c cashier) {
	delayed := make(chan *http.Request, 1)
	mend := c.gate.always(redeeming, func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		kept := r.Clone(c.tab.t.Context())
		kept.Body = io.NopCloser(strings.NewReader(string(body)))
		select {
		case delayed <- kept:
		default:
		}
		w.WriteHeader(http.StatusGatewayTimeout)
	})
	c.scanIn("TEA-0")
	c.click("Redeem")
	c.verdict("Not known yet")
	mend()
	c.click("Do not redeem it")
	c.verdict("Undone")
	late := httptest.NewRecorder()
	c.gate.proxy.ServeHTTP(late, <-delayed)
	if late.Code != http.StatusConflict {
		c.tab.t.Errorf("the late request got %d: %s", late.Code, late.Body)
	}
	c.scanIn("TEA-0")
	c.verdict("Yes")
}

func scanAnywhere(c cashier) {
	c.scanIn("TEA-0")
	await[bool](c.tab, "focus", "Redeem")
	c.scanIn("TEA-1" + kb.Enter)
	c.verdict("Yes", "TEA-1")
	// A busy machine would send real keys too slowly for a scanner's.
	c.run(`(() => {
		const amount = document.querySelector("#amount");
		const events = [..."TEA-0", "Enter"].map((key) => new KeyboardEvent("keydown", { key }));
		amount.focus();
		for (const event of events) amount.dispatchEvent(event) && event.key !== "Enter" && (amount.value += event.key);
		return true;
	})()`)
	c.verdict("Yes", "TEA-0")
	c.wantValue("Amount paid (optional)", "")
	c.wantHistory("")
}

// Chromium reads no codes on Linux, so the page gets a detector that sees what the test says, and a canvas for a camera.
const standInCamera = `
	globalThis.BarcodeDetector = class {
		static getSupportedFormats = async () => ["qr_code"];
		detect = async () => (globalThis.inSight ?? []).map((rawValue) => ({ rawValue }));
	};
	navigator.mediaDevices.getUserMedia = async () => {
		if (!globalThis.allowed) throw new DOMException("", "NotAllowedError");
		const pen = document.createElement("canvas").getContext("2d");
		setInterval(() => pen.fillRect(0, 0, 9, 9), 50);
		return (globalThis.stream = pen.canvas.captureStream());
	};`

func scanWithTheCamera(c cashier) {
	call(c.tab, page.AddScriptToEvaluateOnNewDocument, page.AddScriptToEvaluateOnNewDocumentParams{Source: standInCamera})
	c.open("/till")
	c.click("Scan with the camera")
	c.see("The browser may not use the camera")
	c.run(`globalThis.allowed = true`)
	c.click("Scan with the camera")
	c.see("Stop the camera")
	c.run(`globalThis.inSight = ["TEA-1"], true`)
	c.verdict("Yes", "TEA-1", "Scan with the camera")
	if c.run(`stream.active`) {
		c.tab.t.Error("the camera is still on")
	}
}

func signInAgain(c cashier) {
	c.scanIn("TEA-0")
	mend := c.gate.always(redeeming, c.gate.loseAnswer)
	c.click("Redeem")
	c.verdict("Not known yet")
	other := c.sibling()
	other.open("/till")
	other.click("Sign out")
	other.see("Sign in to the till")
	mend()
	c.click("Try again")
	c.verdict("Signed out")
	c.click("Sign in again")
	c.signIn(c.key)
	c.click("Try again")
	c.verdict("Redeemed")
	c.wantHistory("redeemed Front desk")
}
