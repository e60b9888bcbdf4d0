package web

import (
	"fmt"
	"io"
	"net/http"
	"sync"
	"sync/atomic"

	"doorbuster/internal/coupon/code"
	"doorbuster/internal/kit/qr"
)

// maxQRWaiting is how many requests may wait for a QR code.
const maxQRWaiting = 64

// qrPress draws one QR code at a time, so that a crowd of winners cannot take the cores from the claims.
type qrPress struct {
	waiting atomic.Int64
	mu      sync.Mutex
}

// ServeHTTP answers a code with its picture. The code is the body of a POST, which keeps it out of URLs, logs and caches.
// Nothing is looked up, so the caller needs no credential, a browser sends no preflight, and the answer tells nobody whether the code exists.
func (p *qrPress) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	w.Header().Set("Access-Control-Allow-Origin", "*")
	w.Header().Set("Cache-Control", "no-store")
	text, err := io.ReadAll(r.Body)
	if err != nil || len(text) == 0 || !code.Possible(string(text)) {
		http.Error(w, fmt.Sprintf("The body must be a code: 1 to %d characters of UTF-8.", code.MaxLength), http.StatusUnprocessableEntity)
		return
	}
	picture, drawn := p.draw(string(text))
	if !drawn {
		w.Header().Set("Retry-After", "2")
		http.Error(w, "Too many QR codes are being drawn. Try again in a moment.", http.StatusServiceUnavailable)
		return
	}
	w.Header().Set("Content-Type", "image/png")
	w.Header().Set("X-Content-Type-Options", "nosniff")
	_, _ = w.Write(picture) // the browser has gone
}

func (p *qrPress) draw(text string) (picture []byte, drawn bool) {
	defer p.waiting.Add(-1)
	if p.waiting.Add(1) > maxQRWaiting {
		return nil, false
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	picture, err := qr.PNG(text) // the longest code fits
	return picture, err == nil
}
