package web

import (
	"crypto/sha256"
	"embed"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"io/fs"
	"net/http"
	"path"
	"sync"

	"github.com/go-chi/chi/v5"

	"doorbuster/internal/ledger"
	"doorbuster/sdk"
)

const assetPrefix = "/assets/"

//go:embed assets
var assetFiles embed.FS

// statusesModule is the one asset that is no file: the ledger's table of statuses.
const statusesModule = "assets/lib/statuses.js"

var statusesScript = func() []byte {
	table, _ := json.Marshal(ledger.Statuses) //nolint:errchkjson // strings and booleans
	return fmt.Appendf(nil, "export const statuses = %s;\n", table)
}()

var assets = func() map[string]func() *file {
	files := filesOf(assetFiles)
	files[statusesModule] = sync.OnceValue(func() *file { return newFile(statusesScript) })
	for _, name := range []string{"shop/main.js", "css/shop.css", "till/main.js", "css/till.css"} {
		files["assets/"+name] = bundled(assetFolder + name)
	}
	return files
}()

// assetVersion is in the URL of every asset, so that browsers and CDNs may keep them for good.
var assetVersion = func() string {
	sum := sha256.New()
	sum.Write(statusesScript)
	for _, files := range []embed.FS{assetFiles, sdk.Files} { // the shop's script holds the client
		_ = fs.WalkDir(files, ".", func(name string, _ fs.DirEntry, _ error) error { // embedded files cannot fail
			content, _ := files.ReadFile(name) // a folder has none
			sum.Write([]byte(name))
			sum.Write(content)
			return nil
		})
	}
	return hex.EncodeToString(sum.Sum(nil)[:6])
}()

func assetURL(name string) string { return assetPrefix + assetVersion + "/" + name }

// serveAsset also answers for another version, since in a rolling upgrade a page
// and its assets can come from different builds. That answer must not be kept.
func serveAsset(w http.ResponseWriter, r *http.Request) {
	name := "assets/" + chi.URLParam(r, "*")
	asset := assets[name]
	if asset == nil {
		http.NotFound(w, r)
		return
	}
	caching := "no-store"
	if chi.URLParam(r, "version") == assetVersion {
		caching = "public, max-age=31536000, immutable"
	}
	w.Header().Set("Cache-Control", caching)
	w.Header().Set("Content-Type", contentTypes[path.Ext(name)])
	asset().serve(w, r)
}
