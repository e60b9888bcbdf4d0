package web

import (
	"crypto/sha256"
	"embed"
	"encoding/hex"
	"io/fs"
	"net/http"

	"github.com/go-chi/chi/v5"
)

const assetPrefix = "/assets/"

//go:embed assets
var assetFiles embed.FS

// assetVersion is in the URL of every asset, so that browsers and CDNs may keep them for good.
var assetVersion = func() string {
	sum := sha256.New()
	_ = fs.WalkDir(assetFiles, ".", func(name string, _ fs.DirEntry, _ error) error { // embedded files cannot fail
		content, _ := assetFiles.ReadFile(name) // a folder has none
		sum.Write([]byte(name))
		sum.Write(content)
		return nil
	})
	return hex.EncodeToString(sum.Sum(nil)[:6])
}()

func assetURL(name string) string { return assetPrefix + assetVersion + "/" + name }

// serveAsset also answers for another version, since in a rolling upgrade a page
// and its assets can come from different builds. That answer must not be kept.
func serveAsset(w http.ResponseWriter, r *http.Request) {
	name := "assets/" + chi.URLParam(r, "*")
	if info, err := fs.Stat(assetFiles, name); err != nil || info.IsDir() {
		http.NotFound(w, r)
		return
	}
	caching := "no-store"
	if chi.URLParam(r, "version") == assetVersion {
		caching = "public, max-age=31536000, immutable"
	}
	w.Header().Set("Cache-Control", caching)
	w.Header().Set("X-Content-Type-Options", "nosniff")
	http.ServeFileFS(w, r, assetFiles, name)
}
