package rest

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"hash"
	"io"
	"net/http"
	"strings"
	"time"

	"github.com/danielgtaylor/huma/v2"
	"github.com/danielgtaylor/huma/v2/adapters/humachi"

	"doorbuster/internal/admin"
	"doorbuster/internal/auth"
	"doorbuster/internal/kit/problem"
	"doorbuster/internal/store/once"
)

// This file makes every change by staff safe to repeat, so that no route has to remember to.

const (
	keyHeader   = "Idempotency-Key"
	keepTimeout = 5 * time.Second
)

// notesItself is an input whose handler notes the request in the transaction of its change, as one that adds something must.
type notesItself interface{ notesItself() }

func (Repeatable) notesItself() {}

// makeRepeatable has a staff route that changes something honour an idempotency key, unless its handler does so.
func makeRepeatable[I any](a *api, needs access, o *huma.Operation) {
	if _, own := any(new(I)).(notesItself); own || needs.role == "" || needs.role == auth.Viewer || !Changes(o.Method, o.Path) {
		return
	}
	o.Parameters = append(o.Parameters, textParam("header", keyHeader, "Marks a repeat, which gets the first answer and changes nothing. It is remembered for 30 days.", false))
	o.Middlewares = append(o.Middlewares, func(hc huma.Context, next func(huma.Context)) {
		if err := a.serveOnce(hc, next); err != nil {
			x := exchangeOf(hc.Context())
			a.refuse(x.w, x.r, err)
		}
	})
}

// private returns the request that a key marks for this caller, method and path.
func (x *exchange) private(key string) once.Private {
	return once.Privately(key, x.Actor.Name, x.r.Header.Get("Authorization"), x.r.Method, x.r.URL.Path)
}

// privateWith is private for a handler that notes the request itself. A repeat must have the same body.
func privateWith[T any](ctx context.Context, r Repeatable, body T) once.Private {
	asked, _ := json.Marshal(body) //nolint:errchkjson // it was read from JSON
	return exchangeOf(ctx).private(r.Key).Asking(string(asked))
}

// serveOnce gives a repeat the first answer. It leaves any other request to next, and keeps the answer if that is a success.
func (a *api) serveOnce(hc huma.Context, next func(huma.Context)) error {
	ctx, x := hc.Context(), exchangeOf(hc.Context())
	key := x.r.Header.Get(keyHeader)
	// A multipart form has another boundary each time, so its repeat cannot be told from another request.
	if key == "" || x.r.URL.Query().Get("dry_run") == "true" || strings.HasPrefix(x.r.Header.Get("Content-Type"), "multipart/") {
		next(hc)
		return nil
	}
	if len(key) > maxIdempotencyKey {
		return problem.New(problem.Invalid, "%s must be at most %d bytes", keyHeader, maxIdempotencyKey)
	}
	request, body := x.private(key), digestBody(x)
	first, repeat, err := a.Repeats.Recall(ctx, request)
	if err != nil {
		return err
	}
	if repeat {
		return a.replay(ctx, body, first)
	}
	held := &heldAnswer{ResponseWriter: x.w, status: http.StatusOK}
	next(huma.WithContext(humachi.NewContext(hc.Operation(), x.r, held), ctx))
	if held.status < http.StatusMultipleChoices {
		a.keep(ctx, request, body, held)
	}
	x.w.WriteHeader(held.status)
	_, _ = held.body.WriteTo(x.w) // a caller who has gone can ask again
	return nil
}

// keep goes on when the caller has gone, since that is when a repeat follows. The change is made, so a failure here does not refuse it.
func (a *api) keep(ctx context.Context, request once.Private, body *digestedBody, held *heldAnswer) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), keepTimeout)
	defer cancel()
	asked, err := body.finish()
	if err == nil {
		err = a.Repeats.Keep(ctx, request, admin.Answer{Asked: asked, Status: held.status, ETag: held.Header().Get("Etag"), Body: held.body.Bytes()})
	}
	if err != nil && !errors.Is(err, once.ErrRepeat) {
		a.Log.Warn("an answer could not be kept for its repeats", "operation", exchangeOf(ctx).operation, "error", err)
	}
}

func (a *api) replay(ctx context.Context, body *digestedBody, first admin.Answer) error {
	asked, err := body.finish()
	if err != nil {
		return err
	}
	if !bytes.Equal(asked, first.Asked) {
		return once.ErrReused
	}
	w := exchangeOf(ctx).w
	w.Header()["Content-Type"] = jsonType
	if first.ETag != "" {
		w.Header().Set("Etag", first.ETag)
	}
	w.WriteHeader(first.Status)
	_, _ = w.Write(first.Body) // a caller who has gone can ask again
	return nil
}

// digestedBody is a request's body that sums up the query and all that is read.
type digestedBody struct {
	io.ReadCloser
	x     *exchange
	sum   hash.Hash
	ended bool
}

func digestBody(x *exchange) *digestedBody {
	body := &digestedBody{ReadCloser: x.r.Body, x: x, sum: sha256.New(), ended: x.r.ContentLength == 0}
	body.sum.Write([]byte(x.r.URL.RawQuery + "\n"))
	x.r.Body = body
	return body
}

func (b *digestedBody) Read(p []byte) (int, error) {
	n, err := b.ReadCloser.Read(p)
	b.sum.Write(p[:n])
	b.ended = b.ended || errors.Is(err, io.EOF)
	return n, err
}

// Close leaves the body open for finish. The server closes it in the end.
func (b *digestedBody) Close() error { return nil }

// finish reads what is left of the body, and returns the digest.
func (b *digestedBody) finish() ([]byte, error) {
	if !b.ended {
		rest, err := b.x.file()
		if err != nil {
			return nil, err
		}
		if _, err := io.Copy(io.Discard, rest); err != nil {
			return nil, err
		}
	}
	return b.sum.Sum(nil), nil
}

// heldAnswer holds an answer back until it has been kept.
type heldAnswer struct {
	http.ResponseWriter
	status int
	body   bytes.Buffer
}

func (h *heldAnswer) WriteHeader(status int) { h.status = status }

func (h *heldAnswer) Write(p []byte) (int, error) { return h.body.Write(p) }

// Unwrap lets deadlines reach the connection.
func (h *heldAnswer) Unwrap() http.ResponseWriter { return h.ResponseWriter }
