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

func (p *Pages) shop(w http.ResponseWriter, r *http.Request) {
	p.render(w, r, http.StatusOK, "shop.html", shopPage{Shop: p.Shop, Demo: p.DemoToken != nil, Query: r.URL.Query().Encode()})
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
