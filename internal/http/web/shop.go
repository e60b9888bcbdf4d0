package web

import (
	"net/http"
	"net/url"
	"strings"
)

// Shop is how a shop wants its page and its widgets.
type Shop struct {
	Name      string `json:"name"`
	Logo      string `json:"-"` // a URL
	Color     string `json:"color"`
	PayURL    string `json:"pay_url"`
	SignInURL string `json:"sign_in_url"`
	TimeZone  string `json:"time_zone"`
	CheckIn   bool   `json:"check_in"`
}

type shopPage struct {
	Shop
	Demo  bool
	Query string // which a sign-in keeps
	Error string
}

// shop serves one file to everybody, since the script reads the address. Only the demo's form depends on the request.
func (p *Pages) shop(w http.ResponseWriter, r *http.Request) {
	if p.DemoToken != nil {
		p.render(w, r, http.StatusOK, "shop.html", shopPage{Shop: p.Shop, Demo: true, Query: r.URL.Query().Encode()})
		return
	}
	if p.shopFile.Load() == nil {
		page, made := p.compose(w, r, "shop.html", shopPage{Shop: p.Shop})
		if !made {
			return
		}
		p.shopFile.Store(newFile(page))
	}
	p.protect(w.Header())
	w.Header().Set("Cache-Control", briefly)
	p.shopFile.Load().serve(w, r)
}

// demoSignIn does what a shop's login does: it sends the browser to the page
// with a token in the fragment, which reaches no server and no log.
func (p *Pages) demoSignIn(w http.ResponseWriter, r *http.Request) {
	query, _ := url.ParseQuery(r.PostFormValue("query")) // what can be read of it
	token, err := p.DemoToken(strings.TrimSpace(r.PostFormValue("user")))
	if err != nil {
		status, words := p.explain(err)
		p.render(w, r, status, "shop.html", shopPage{Shop: p.Shop, Demo: true, Query: query.Encode(), Error: words})
		return
	}
	redirect(w, r, strings.TrimSuffix("/shop?"+query.Encode(), "?")+"#token="+token)
}
