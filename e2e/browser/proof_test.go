package browser_test

import (
	"context"
	"crypto/sha256"
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/chromedp/chromedp"
)

// solution is the number that the page has found, and whether a timer could fire during the search.
type solution struct {
	Number int
	Paused bool
}

func (d drop) solve(salt string, number int) solution {
	script := fmt.Sprintf(`import("%s/sdk/proof.js").then(async ({ solve }) => {
		let Paused = false;
		setTimeout(() => (Paused = true));
		const proof = await solve({ salt: %q, challenge: "%x", maxNumber: %d });
		return { Number: proof ? JSON.parse(atob(proof)).number : -1, Paused };
	})`, d.gate.URL, salt, sha256.Sum256(fmt.Append([]byte(salt), number)), number)
	found, err := chromedp.Run(d.ctx, chromedp.Evaluate[solution](script, chromedp.EvalAwaitPromise))
	d.must(err)
	return found
}

func solveProofs(t *testing.T, chromium context.Context) {
	d := newDrop(t, chromium)
	d.Sale("tea", `"guests": true`, 1)
	d.open("/tea")
	for length := range 2*sha256.BlockSize + 1 {
		if got := d.solve(strings.Repeat("s", length), 7); got.Number != 7 {
			t.Errorf("with a salt of %d bytes, the page finds %d", length, got.Number)
		}
	}
	if got := d.solve("salt", 300_000); got.Number != 300_000 || !got.Paused {
		t.Errorf("a long search gives %+v", got)
	}

	d.gate.once("POST /v1/guests/sign-ins", func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Access-Control-Allow-Origin", "*")
		w.WriteHeader(http.StatusConflict)
		_, _ = io.WriteString(w, `{"reason": "expired"}`)
	})
	d.click("Sign in with your e-mail")
	for range 3 {
		d.askForPIN(ann)
		d.see("We have sent a PIN")
		d.click("Change address")
	}
	d.askForPIN(ann)
	d.see("No new mail went to "+ann, "There have been too many tries. Try again in 15 minutes.")
	d.inspect("guest-limited")
	d.typePIN(d.smtp.Await(ann))
	d.see("Signed in as " + ann)
}
