// Package browser_test uses the console and the shopper page as people do, in
// a real Chromium. With -shots DIR it saves a picture of every page.
package browser_test

import (
	"context"
	"flag"
	"os"
	"slices"
	"testing"

	"github.com/chromedp/chromedp"

	"doorbuster/internal/store/localstack"
	"doorbuster/internal/testbed"
)

var shots = flag.String("shots", "", "a folder for screenshots")

func TestMain(m *testing.M) { testbed.Main(m) }

// withBrowser starts the one Chromium that the subtests of t share.
func withBrowser(t *testing.T) context.Context {
	chromium, err := localstack.ChromiumProgram.Find()
	if err != nil {
		t.Fatal(err)
	}
	options := slices.Concat(chromedp.DefaultExecAllocatorOptions[:], []chromedp.ExecAllocatorOption{
		chromedp.DisableGPU, chromedp.Flag("disable-quic", true), chromedp.Flag("disable-component-update", true),
		chromedp.Flag("hide-scrollbars", true), chromedp.ExecPath(chromium),
		// The tests' own servers stand for a shop on plain http, and for the https site of its pictures.
		chromedp.Flag("host-resolver-rules", "MAP "+shopHost+" 127.0.0.1"), chromedp.Flag("no-proxy-server", true), chromedp.IgnoreCertErrors,
	})
	if os.Geteuid() == 0 { // Chromium refuses to run as root otherwise
		options = append(options, chromedp.NoSandbox)
	}
	allocator, stop := chromedp.NewExecAllocator(context.Background(), options...)
	t.Cleanup(stop)
	browser, closeBrowser := chromedp.NewContext(allocator)
	t.Cleanup(closeBrowser)
	if err := chromedp.Do(browser); err != nil {
		t.Fatalf("start Chromium: %v", err)
	}
	return browser
}

func TestInChromium(t *testing.T) {
	t.Parallel()
	browser := withBrowser(t)
	for name, test := range map[string]func(*testing.T, context.Context){
		"a sale runs from an empty console to a wallet":     runSale,
		"a shopper checks in, wishes and claims":            checkInWishAndClaim,
		"a claim whose answer is lost takes one unit":       retryLostClaim,
		"the owner looks after keys, lists and hooks":       lookAfterInstallation,
		"stock is generated, counted and deleted":           restock,
		"campaigns are set up, and copied":                  setUpCampaigns,
		"each kind of sale is set up from the choice":       setUpEachKind,
		"an edit says what it will do, and asks":            askBeforeAnEdit,
		"a copy is made once, and joins a group":            copyIntoAGroup,
		"a file is read as its preview shows":               previewFiles,
		"the report has the whole sale":                     readTheMorningAfter,
		"a raffle is entered, drawn and won":                runRaffle,
		"a member sees their own start":                     openEarly,
		"a group is one deal with a choice":                 chooseASize,
		"a page outlasts a proxy's silence":                 outlastSilence,
		"several tickets are claimed at once":               claimSeveral,
		"a card follows its order":                          followAnOrder,
		"points and prices are shown as they are":           spendPoints,
		"cards stay in place, however many":                 keepCardsInPlace,
		"a claim's event comes before its answer":           hearTheEventFirst,
		"the page is the shop's, in four languages":         speakTheShoppersLanguage,
		"the widget sells on another origin":                embedTheWidget,
		"a waiting widget asks little and renews its token": waitQuietly,
		"a loser asks for nothing, and sees new stock":      loseQuietly,
		"a line's news comes by events alone":               hearTheDraw,
		"a refused stream is not asked for again":           doWithoutAStream,
		"readings keep their pace":                          keepThePace,
		"a page passes midnight, and keeps what was won":    passMidnight,
		"support settles a complaint":                       settleAComplaint,
		"a list is granted, stopped and cancelled":          runJobs,
		"support frees a code and gives it longer":          mendACode,
		"every page tells of an outage":                     showOutages,
		"a double click does one thing":                     clickTwice,
		"typing outlasts redraws and colleagues":            keepTyping,
		"what is stored is what was on screen":              storeWhatIsShown,
		"a lost answer adds no second batch":                loseAnswers,
		"the console says what it means":                    speakPlainly,
		"a guest enters a drop, wins and gets mail":         runDrop,
		"a drop outlasts its mail server's faults":          outlastTheMailServer,
		"a guest's link outlasts a mail scanner":            followTheLink,
		"a guest's token is shared, yields and ends":        keepAGuestsToken,
		"a guest's proofs are solved, renewed and limited":  solveProofs,
		"a coupon is shared from the console":               shareACoupon,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(t, browser)
		})
	}
}
