package sale

import (
	"bytes"
	"compress/gzip"
	"io"
	"net/http"
	"regexp"
	"strings"
	"testing"

	"doorbuster/e2e/rig"
	"doorbuster/internal/testbed"
)

func TestScriptsAndStylesAreCompressedAndCanBeRevalidated(t *testing.T) {
	t.Parallel()
	browser := rig.New(t).Serve().Anybody()
	assets := regexp.MustCompile(`/assets/[\w/]+\.(css|js)`).FindAllString(string(browser.Get("/shop").Want(http.StatusOK).Body), -1)
	if len(assets) != 2 {
		t.Errorf("the shopper page loads %q, and should load one style sheet and one script", assets)
	}
	for _, path := range append(assets, "/shop", "/sdk/widget.js", "/sdk/doorbuster.js", "/sdk/shop.json?lang=de") {
		plain := browser.With("Accept-Encoding", "identity").Get(path).Want(http.StatusOK)
		packed := browser.With("Accept-Encoding", "gzip, br").Get(path).Want(http.StatusOK)
		zipped, err := gzip.NewReader(bytes.NewReader(packed.Body))
		if err != nil {
			t.Fatalf("%s: %v", path, err)
		}
		if unpacked, _ := io.ReadAll(zipped); !bytes.Equal(unpacked, plain.Body) || packed.Header.Get("Content-Encoding") != "gzip" {
			t.Errorf("%s differs when it is compressed: %v", path, packed.Header)
		}
		if !strings.HasPrefix(packed.Header.Get("Cache-Control"), "public, max-age=") {
			t.Errorf("%s may not be kept: %v", path, packed.Header)
		}
		if imports := regexp.MustCompile(`(@import|\bfrom|\bimport) ?"[^"]+\.(css|js)"`).Find(plain.Body); imports != nil {
			t.Errorf("%s costs another request: %s", path, imports)
		}
		browser.With("If-None-Match", packed.Header.Get("ETag")).Get(path).Want(http.StatusNotModified)
	}
}

func TestPreparingAClaimCountsAViewAndClaimsNothing(t *testing.T) {
	t.Parallel()
	api := rig.New(t).Serve()
	api.Sale("tea", "", 1)
	prepared := api.Shopper("ada").With("Idempotency-Key", "none").Do(http.MethodHead, "/v1/coupons/tea/claims", "").Want(http.StatusNoContent)
	if caching := prepared.Header.Get("Cache-Control"); caching != "no-store" {
		t.Errorf("a CDN would keep the views from being counted: %q", caching)
	}
	testbed.Eventually(t, "the view is counted", func() bool {
		total := rig.As[struct{ Total struct{ Views, Attempts int } }](api.Admin().Get("/v1/admin/coupons/tea/funnel")).Total
		return total.Views == 1 && total.Attempts == 0
	})
	api.Shopper("bob").Claim("tea").Want(http.StatusCreated)
}
