package browser_test

import (
	"context"
	_ "embed"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	cdpbrowser "github.com/chromedp/cdproto/browser"
	"github.com/chromedp/cdproto/cdp"
	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"doorbuster/e2e/rig"
)

const (
	patience   = 30 * time.Second // only a failing test waits this long
	pollPause  = 50 * time.Millisecond
	wideWidth  = 1280
	phoneWidth = 320
	tabZone    = "Asia/Kolkata" // 5:30 from UTC all year
)

//go:embed testdata/probe.js
var probe string

// tab is one person's browser, with cookies of its own. It finds things by the
// words that they show, and fails the test for any error in the page's console.
type tab struct {
	t    *testing.T
	ctx  context.Context
	site string

	mu       sync.Mutex
	expected []string
}

func newTab(t *testing.T, browser context.Context, site string) *tab {
	return openTab(t, browser, site, chromedp.WithNewBrowserContext())
}

// sibling opens another tab of the same person's browser.
func (b *tab) sibling() *tab {
	other := openTab(b.t, b.ctx, b.site)
	other.expectOutages()
	return other
}

func openTab(t *testing.T, parent context.Context, site string, options ...chromedp.ContextOption) *tab {
	ctx, closeTab := chromedp.NewContext(parent, options...)
	b := &tab{t: t, ctx: ctx, site: site}
	b.do(chromedp.EmulateViewport(wideWidth, 800))
	call(b, emulation.SetTimezoneOverride, emulation.SetTimezoneOverrideParams{TimezoneID: tabZone})
	call(b, emulation.SetFocusEmulationEnabled, emulation.SetFocusEmulationEnabledParams{Enabled: true})
	_, err := chromedp.CallBrowser(ctx, cdpbrowser.SetPermission, cdpbrowser.SetPermissionParams{ // which a browser with a window gives unasked
		Permission: &cdpbrowser.PermissionDescriptor{Name: "clipboard-write"}, Setting: cdpbrowser.PermissionSettingGranted,
		BrowserContextID: chromedp.FromContext(ctx).BrowserContextID,
	})
	b.must(err)
	messages := chromedp.Console(ctx)
	var watching sync.WaitGroup
	watching.Go(func() {
		for message, err := range messages {
			if err != nil {
				return
			}
			b.judge(message)
		}
	})
	t.Cleanup(func() {
		closeTab()
		watching.Wait()
	})
	return b
}

func (b *tab) judge(m chromedp.ConsoleMessage) {
	b.mu.Lock()
	defer b.mu.Unlock()
	foreseen := m.Source == "network" && slices.ContainsFunc(b.expected, func(text string) bool { return strings.Contains(m.Text, text) })
	if (m.Type == chromedp.ConsoleError || m.Type == chromedp.ConsoleWarning || m.IsException()) && !foreseen {
		b.t.Errorf("the console says %v (%s:%d)", m, m.URL, m.Line+1)
	}
}

// expectRefusal allows the line that Chromium itself logs for an answer with that status.
func (b *tab) expectRefusal(status int) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.expected = append(b.expected, fmt.Sprintf("status of %d", status))
}

// expectOutages allows every line that Chromium logs for a request that fails.
func (b *tab) expectOutages() {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.expected = append(b.expected, "")
}

func (b *tab) must(err error) {
	b.t.Helper()
	if err != nil {
		b.t.Fatal(err)
	}
}

func (b *tab) do(steps ...chromedp.Action[chromedp.Void]) {
	b.t.Helper()
	b.must(chromedp.Do(b.ctx, steps...))
}

func call[P, R any](b *tab, command cdp.Command[P, R], params P) {
	b.t.Helper()
	_, err := chromedp.Call(b.ctx, command, params)
	b.must(err)
}

// await calls a function of probe.js until it returns something. An error
// counts as nothing, since the page may be in the middle of a navigation.
func await[T any](b *tab, function string, args ...string) T {
	b.t.Helper()
	list, _ := json.Marshal(append([]string{}, args...))
	expression := fmt.Sprintf("(%s).%s(...%s)", probe, function, list)
	for deadline := time.Now().Add(patience); ; time.Sleep(pollPause) {
		found, err := chromedp.Run(b.ctx, chromedp.Evaluate[*T](expression, chromedp.EvalAwaitPromise))
		if err == nil && found != nil {
			return *found
		}
		if time.Now().After(deadline) {
			text, _ := chromedp.Run(b.ctx, chromedp.Evaluate[string]("("+probe+").allText()"))
			b.t.Fatalf("waited in vain for %s%s (%v); the page says: %s", function, list, err, text)
		}
	}
}

func (b *tab) open(path string) {
	b.t.Helper()
	b.do(chromedp.Navigate(b.site + path))
}

func (b *tab) see(texts ...string) {
	b.t.Helper()
	for _, text := range texts {
		await[bool](b, "shows", text)
	}
}

func (b *tab) seeNo(texts ...string) {
	b.t.Helper()
	for _, text := range texts {
		await[bool](b, "lacks", text)
	}
}

func (b *tab) text(selector string) string {
	b.t.Helper()
	return await[string](b, "text", selector)
}

type point struct{ X, Y float64 }

// click clicks the link, button or checkbox whose words begin so. It aims again if the page has moved meanwhile.
func (b *tab) click(words string) point {
	b.t.Helper()
	for {
		at := await[point](b, "place", words)
		b.do(chromedp.MouseClickXY(at.X, at.Y))
		if !await[bool](b, "missed") {
			return at
		}
	}
}

// doubleClick clicks twice at one place, with time between for the page to change.
func (b *tab) doubleClick(words string) {
	b.t.Helper()
	at := b.click(words)
	b.do(chromedp.Sleep(250*time.Millisecond), chromedp.MouseClickXY(at.X, at.Y))
}

// run evaluates a script in the page, and returns whether it gave true.
func (b *tab) run(script string) bool {
	b.t.Helper()
	result, err := chromedp.Run(b.ctx, chromedp.Evaluate[bool](script))
	b.must(err)
	return result
}

// press does by keyboard what click does by mouse.
func (b *tab) press(words string) {
	b.t.Helper()
	await[bool](b, "focus", words)
	b.do(chromedp.KeyEvent(kb.Enter))
}

func (b *tab) fill(label, value string) {
	b.t.Helper()
	await[bool](b, "fill", label, value)
}

func (b *tab) drop(name, content string) {
	b.t.Helper()
	await[bool](b, "drop", name, content)
}

func (b *tab) signIn(key string) {
	b.t.Helper()
	b.fill("Your key", key)
	b.press("Sign in")
}

func ownersTab(t *testing.T, browser context.Context, api *rig.API) *tab {
	b := newTab(t, browser, api.URL)
	b.open("/admin")
	b.signIn(rig.AdminKey)
	b.see("Signed in as owner")
	return b
}

// inspect checks the page as it stands, on a phone and on a desk: nothing sticks
// out, no missing value has been printed, and axe-core finds no serious fault.
func (b *tab) inspect(name string) {
	b.t.Helper()
	dir, err := rig.NodeFolder(b.t.Context())
	b.must(err)
	axe, err := os.ReadFile(filepath.Join(dir, "node_modules", "axe-core", "axe.min.js"))
	b.must(err)
	if !b.run("Boolean(window.axe)") {
		b.run(string(axe) + ";true")
	}
	for i, view := range []struct {
		width  int64
		scheme string
	}{{phoneWidth, "dark"}, {wideWidth, "light"}} {
		b.do(chromedp.EmulateViewport(view.width, 800))
		call(b, emulation.SetEmulatedMedia, emulation.SetEmulatedMediaParams{Features: []*emulation.MediaFeature{{Name: "prefers-color-scheme", Value: view.scheme}}})
		// axe takes most of the time, and the pages share their styles: unless pictures are wanted, each gets it in one view.
		withAxe := *shots != "" || len(name)%2 == i
		if flaws := await[[]string](b, "flaws", strconv.FormatBool(withAxe)); len(flaws) > 0 {
			b.t.Errorf("%s, %d pixels wide: %q", name, view.width, flaws)
		}
		if *shots != "" {
			b.photograph(fmt.Sprintf("%s-%d.png", name, view.width), view.width)
		}
	}
}

func (b *tab) photograph(file string, width int64) {
	b.t.Helper()
	b.do(chromedp.EmulateViewport(width, await[int64](b, "height")))
	picture, err := chromedp.Run(b.ctx, chromedp.CaptureScreenshot())
	b.must(err)
	b.must(os.WriteFile(filepath.Join(*shots, file), picture, 0o644))
	b.do(chromedp.EmulateViewport(width, 800))
}

func (b *tab) lookUp(text string) {
	b.t.Helper()
	b.fill("User, code or order number", text)
	b.click("Look it up")
}

// seeBeside waits for a refusal beside a field.
func (b *tab) seeBeside(label, words string) {
	b.t.Helper()
	if got := await[string](b, "beside", label); !strings.Contains(got, words) {
		b.t.Errorf("beside %q it says %q, want %q", label, got, words)
	}
}

func (b *tab) wantValue(label, want string) {
	b.t.Helper()
	if got := await[string](b, "value", label); got != want {
		b.t.Errorf("%q holds %q, want %q", label, got, want)
	}
}

func (b *tab) back() { b.run("history.back(), true") }
