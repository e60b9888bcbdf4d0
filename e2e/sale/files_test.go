package sale

import (
	"bytes"
	"compress/gzip"
	"io"
	"net/http"
	"regexp"
	"testing"

	"doorbuster/e2e/rig"
)

func TestScriptsAndStylesAreCompressedAndCanBeRevalidated(t *testing.T) {
	t.Parallel()
	browser := rig.New(t).Serve().Anybody()
	style := regexp.MustCompile(`/assets/\w+/css/\w+\.css`).Find(browser.Get("/shop").Want(http.StatusOK).Body)
	for _, path := range []string{"/sdk/doorbuster.js", "/sdk/shop.json?lang=de", string(style)} {
		plain := browser.With("Accept-Encoding", "identity").Get(path).Want(http.StatusOK)
		packed := browser.With("Accept-Encoding", "gzip, br").Get(path).Want(http.StatusOK)
		zipped, err := gzip.NewReader(bytes.NewReader(packed.Body))
		if err != nil {
			t.Fatalf("%s: %v", path, err)
		}
		if unpacked, _ := io.ReadAll(zipped); !bytes.Equal(unpacked, plain.Body) || packed.Header.Get("Content-Encoding") != "gzip" {
			t.Errorf("%s differs when it is compressed: %v", path, packed.Header)
		}
		browser.With("If-None-Match", packed.Header.Get("ETag")).Get(path).Want(http.StatusNotModified)
	}
}
