package browser_test

import (
	"context"
	"fmt"
	"net/http"
	"testing"

	"doorbuster/e2e/rig"
)

func claimSeveral(t *testing.T, chromium context.Context) {
	v := newVisit(t, chromium)
	listedSale(v.API, "gig", "The gig", `"per_user_limit": 4`, 7)
	v.For("bob").With("Idempotency-Key", "k").Post("/v1/coupons/gig/claims", `{"quantity": 4}`).Want(http.StatusCreated)
	v.Sale("opera", `"per_user_limit": 2`, 2)
	choose := func(within string, n int) {
		v.run(fmt.Sprintf(`(s => (s.value = %d, s.dispatchEvent(new Event("input"))))([...%s.querySelectorAll("select")].at(-1))`, n, within))
	}

	v.arrive("")
	v.see("How many", "3 left", "Nothing here yet")
	v.inspect("quantity")
	v.expectRefusal(http.StatusConflict)
	choose(`document.querySelector(".deal")`, 4)
	v.click("Claim")
	v.see("Only 3 left, so you got none.")
	choose(`document.querySelector(".deal")`, 3)
	v.doubleClick("Claim")
	v.see("Your codes are GIG-4, GIG-5, GIG-6.")
	if !v.run(`document.querySelector(".deal label select").disabled`) {
		t.Error("a number can still be chosen")
	}

	v.Sale("play", `"per_user_limit": 3, "hold_seconds": 600`, 3)
	v.For("ada").With("Idempotency-Key", "k").Post("/v1/coupons/play/claims", `{"quantity": 3}`).Want(http.StatusCreated)
	v.see("Quantity: 3")
	v.wantResult("the wallet's three codes and one bill", `String(document.querySelectorAll("ul.entries .heading h3").length)`, "4")

	v.run(fmt.Sprintf(`import(new URL("sdk/widget.js", location)).then(() => document.querySelector("main").replaceChildren(
		Object.assign(document.createElement("doorbuster-deal"), {id: "w"})) ?? (w.setAttribute("coupon", "opera"), w.token = %q)), true`, rig.Token("ada")))
	v.see("2 left", "How many")
	choose("w.shadowRoot", 2)
	v.click("Claim")
	v.see("Your codes are OPERA-0")
	if !v.run(`[...w.shadowRoot.querySelectorAll("[part=code]")].map((p) => p.textContent).join() === "OPERA-0,OPERA-1"`) {
		t.Error("the widget does not show every code")
	}
}
