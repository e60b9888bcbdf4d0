package web

import (
	"net/http"
	"strings"
)

type shopPage struct {
	Demo  bool
	Error string
}

func (p *Pages) shop(w http.ResponseWriter, _ *http.Request) {
	p.render(w, http.StatusOK, "shop.html", shopPage{Demo: p.DemoToken != nil})
}

// demoSignIn does what a shop's login does: it sends the browser to the page
// with a token in the fragment, which reaches no server and no log.
func (p *Pages) demoSignIn(w http.ResponseWriter, r *http.Request) {
	token, err := p.DemoToken(strings.TrimSpace(r.PostFormValue("user")))
	if err != nil {
		status, words := p.explain(err)
		p.render(w, status, "shop.html", shopPage{Demo: true, Error: words})
		return
	}
	http.Redirect(w, r, "/shop#token="+token, http.StatusSeeOther)
}
