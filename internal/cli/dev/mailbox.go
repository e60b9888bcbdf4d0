package dev

import (
	_ "embed" // for the page
	"html/template"
	"net/http"
	"net/netip"
	"net/url"
	"slices"
	"sync"

	"doorbuster/internal/kit/mailsink"
)

// maxCaught is how many mails the page keeps. Older ones are forgotten.
const maxCaught = 100

var (
	//go:embed mailbox.html
	mailboxSource string
	mailboxPage   = template.Must(template.New("mailbox").Parse(mailboxSource))
)

// mailbox holds the newest mails in memory.
type mailbox struct {
	mu    sync.Mutex
	mails []mailsink.Mail // newest first; never changed in place
}

func (b *mailbox) keep(m mailsink.Mail) error {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.mails = slices.Concat([]mailsink.Mail{m}, b.mails[:min(len(b.mails), maxCaught-1)])
	return nil
}

func (b *mailbox) handler() http.Handler {
	mux := http.NewServeMux()
	mux.HandleFunc("GET /readyz", func(http.ResponseWriter, *http.Request) {})
	mux.HandleFunc("GET /{$}", b.show)
	return mux
}

// show answers only under a loopback name. The mails hold PINs and codes, and a site could point a name of its own at this machine.
func (b *mailbox) show(w http.ResponseWriter, r *http.Request) {
	host := (&url.URL{Host: r.Host}).Hostname()
	if addr, _ := netip.ParseAddr(host); host != "localhost" && !addr.IsLoopback() {
		http.Error(w, "The caught mail is shown only at 127.0.0.1 or localhost.", http.StatusForbidden)
		return
	}
	b.mu.Lock()
	mails := b.mails
	b.mu.Unlock()
	w.Header().Set("Content-Type", "text/html; charset=utf-8")
	w.Header().Set("Cache-Control", "no-store")
	w.Header().Set("Content-Security-Policy", "default-src 'none'; img-src * data:; style-src 'unsafe-inline'; frame-ancestors 'none'")
	_ = mailboxPage.Execute(w, mails) // only the reader's leaving can fail it
}
