package rest

import (
	"context"
	"encoding/json"
	"fmt"
	"hash/fnv"
	"net/http"
	"strings"
	"time"

	"doorbuster/internal/catalog"
	"doorbuster/internal/page"
)

// couponPath is the input of a route about one coupon.
type couponPath struct {
	ID string `path:"id" doc:"The coupon."`
}

// cached is an answer that a CDN may carry.
type cached[T any] struct {
	Status       int
	ETag         string `header:"ETag"`
	CacheControl string `header:"Cache-Control"`
	Body         T
}

func (a *api) statusRoutes() {
	route(a, anybody, op("list-statuses", "GET /v1/coupons", "List the coupons that are listed"), a.listStatuses)
	route(a, anybody, op("get-status", "GET /v1/coupons/{id}", "See how a sale stands"), a.getStatus)
}

func (a *api) listStatuses(ctx context.Context, in *page.Request) (*cached[page.Page[catalog.Status]], error) {
	statuses, err := a.Catalog.List(ctx, *in)
	return cacheable(ctx, statuses, statuses.Items...), err
}

func (a *api) getStatus(ctx context.Context, in *couponPath) (*cached[catalog.Status], error) {
	status, err := a.Catalog.Status(ctx, in.ID)
	return cacheable(ctx, status, status), err
}

// cacheable tags body by the statuses in it. The tag is weak: it leaves out the clock.
func cacheable[T any](ctx context.Context, body T, statuses ...catalog.Status) *cached[T] {
	sum := fnv.New64a()
	for _, s := range statuses {
		s.Now = time.Time{}
		_ = json.NewEncoder(sum).Encode(s) // a hash takes any bytes
	}
	tag := fmt.Sprintf(`"%016x"`, sum.Sum64())
	out := &cached[T]{Status: http.StatusOK, ETag: "W/" + tag, CacheControl: "public, max-age=1", Body: body}
	if strings.Contains(exchangeOf(ctx).r.Header.Get("If-None-Match"), tag) {
		out.Status = http.StatusNotModified
	}
	return out
}
