package browser_test

import (
	"context"
	"net/http"
	"strings"
	"testing"

	"github.com/chromedp/cdproto/emulation"

	"doorbuster/e2e/rig"
)

// excelsCSV drops a file in Windows-1252, whose byte 0x80 is the euro sign.
const excelsCSV = `{
	const text = "Card Number;Access Code;Amount;Expires\n6006491234500011;4821;25 \x80;31.03.2099\n6006491234500029;42;<b>5</b>;\n";
	const dataTransfer = new DataTransfer();
	dataTransfer.items.add(new File([Uint8Array.from(text, (c) => c.charCodeAt(0))], "cards.csv"));
	document.querySelector(".drop").dispatchEvent(new DragEvent("drop", { dataTransfer }));
}`

func previewFiles(t *testing.T, browser context.Context) {
	api := rig.New(t).Serve()
	owner := ownersTab(t, browser, api)
	owner.expectRefusal(http.StatusUnprocessableEntity)
	previewCards(owner, api)
	readLastDays(owner, api)
	importPoints(owner)
}

func previewCards(owner *tab, api *rig.API) {
	api.Sale("cards", "", 0)
	owner.open("/admin/coupons/cards/stock")
	owner.see("Drop a file")
	owner.run(excelsCSV)
	owner.see("Which column holds the codes?")
	owner.inspect("cards-which-column")
	owner.click("Read “Card Number”")
	owner.click("Keep “Amount”")
	owner.seeBeside("Encoding", "Choose the encoding")
	owner.fill("Encoding", "windows-1252")
	owner.fill("Columns to keep", "Access Code,Amount")
	owner.fill("Column with the last day", "Expires")
	owner.click("Check again")
	owner.see("PINs of another length")
	owner.seeNo("Add 2 codes")
	owner.inspect("cards-in-doubt")
	owner.doubleClick("It is right as it is")
	owner.see("4821", "25 €", "<b>5</b>", "31 March 2099")
	owner.inspect("cards-preview")
	owner.click("Put it online at once")
	owner.doubleClick("Add 2 codes")
	owner.see("2 added")
}

func readLastDays(owner *tab, api *rig.API) {
	if won := api.For("ada").Claim("cards"); !strings.Contains(string(won.Body), "2099-03-31T18:30:00Z") {
		owner.t.Errorf("the day does not end in the browser's zone: %v", won)
	}
	owner.click("Claims")
	owner.see("Valid until March 31, 2099")
	owner.seeNo("Apr")

	api.Sale("utc", "", 0)
	api.Admin().Post("/v1/admin/coupons/utc/batches?online=true&expires_column=until", "code,until\nA1,2099-03-31\n").Want(http.StatusCreated)
	api.For("ada").Claim("utc").Want(http.StatusCreated)
	for zone, want := range map[string]string{"Asia/Tokyo": "March 31, 2099", "America/New_York": "March 31, 2099 at 8:00"} {
		call(owner, emulation.SetTimezoneOverride, emulation.SetTimezoneOverrideParams{TimezoneID: zone})
		owner.open("/admin/coupons/utc/claims")
		owner.see("Valid until " + want)
	}
}

func importPoints(owner *tab) {
	owner.click("Points")
	owner.see("Import points")
	owner.drop("balances.csv", "Email,Balance,Points\nada@example.com,25.00,\"1,200\"\n")
	owner.click("Read “Points”")
	owner.see("From the column “Points”", "ada@example.com")
	owner.inspect("points-preview")
	owner.doubleClick("Credit 1 user")
	owner.see("1,200 points went to 1 user.")
}
