package web

import (
	"bytes"
	"encoding/json"
	"fmt"
	"hash/crc32"
	"net/http"
	"path"
	"time"

	"github.com/go-chi/chi/v5"

	"doorbuster/sdk"
)

// shareSDK lets any page load an answer. It is kept briefly, since its URL has no version.
func shareSDK(w http.ResponseWriter, contentType string) {
	w.Header().Set("Content-Type", contentType+"; charset=utf-8")
	w.Header().Set("Access-Control-Allow-Origin", "*")
	w.Header().Set("Cache-Control", "public, max-age=60")
	w.Header().Set("X-Content-Type-Options", "nosniff")
}

func serveSDK(w http.ResponseWriter, r *http.Request) {
	name := chi.URLParam(r, "*")
	content, err := sdk.Files.ReadFile(name)
	if err != nil {
		http.NotFound(w, r)
		return
	}
	shareSDK(w, map[string]string{".js": "text/javascript", ".ts": "application/typescript", ".json": "application/json"}[path.Ext(name)])
	w.Header().Set("ETag", fmt.Sprintf(`"%08x"`, crc32.ChecksumIEEE(content)))
	http.ServeContent(w, r, name, time.Time{}, bytes.NewReader(content))
}

// describeShop tells the scripts what the shop has set, and the words for the reader's languages.
func (p *Pages) describeShop(w http.ResponseWriter, r *http.Request) {
	lang, words := p.Words.choose(r.URL.Query().Get("lang"))
	nearby, _ := p.HasStores(r.Context()) // a page does without
	shareSDK(w, "application/json")
	_ = json.NewEncoder(w).Encode(struct { // the browser has gone
		Shop
		Nearby bool    `json:"nearby"`
		Lang   string  `json:"lang"`
		Words  phrases `json:"words"`
	}{p.Shop, nearby, lang.String(), words})
}
