package web

import (
	"encoding/json"
	"net/http"
	"path"

	"github.com/go-chi/chi/v5"

	"doorbuster/internal/notify/words"
	"doorbuster/sdk"
)

var sdkFiles = func() map[string]func() *file {
	files := filesOf(sdk.Files)
	for _, name := range []string{"doorbuster.js", "signin.js", "widget.js"} {
		files[name] = bundled(sdkFolder + name)
	}
	return files
}()

// shareSDK lets any page load a file.
func shareSDK(w http.ResponseWriter, r *http.Request, f *file) {
	w.Header().Set("Content-Type", contentTypes[path.Ext(r.URL.Path)])
	w.Header().Set("Access-Control-Allow-Origin", "*")
	w.Header().Set("Cache-Control", briefly)
	f.serve(w, r)
}

func serveSDK(w http.ResponseWriter, r *http.Request) {
	prepared := sdkFiles[chi.URLParam(r, "*")]
	if prepared == nil {
		http.NotFound(w, r)
		return
	}
	shareSDK(w, r, prepared())
}

// shopVariant is all by which one description of the shop differs from another.
type shopVariant struct {
	Nearby bool   `json:"nearby"`
	Lang   string `json:"lang"`
}

// describeShop tells the scripts what the shop has set, and the words for the reader's languages.
func (p *Pages) describeShop(w http.ResponseWriter, r *http.Request) {
	lang := p.Words.Choose(r.URL.Query().Get("lang"))
	nearby, _ := p.HasStores(r.Context()) // a page does without
	variant := shopVariant{nearby, lang.String()}
	described, known := p.descriptions.Load(variant)
	if !known {
		content, _ := json.Marshal(struct { //nolint:errchkjson // strings, booleans and words that were read as JSON
			Shop
			shopVariant
			Words words.Phrases `json:"words"`
		}{p.Shop, variant, p.Words.In(lang).ForPages()})
		described, _ = p.descriptions.LoadOrStore(variant, newFile(content))
	}
	shareSDK(w, r, described.(*file)) //nolint:forcetypeassert // nothing else is stored
}
