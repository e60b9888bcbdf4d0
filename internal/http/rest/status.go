package rest

import (
	"context"
	"encoding/json"
	"fmt"
	"hash/fnv"
	"net/http"
	"slices"
	"strings"
	"time"

	"doorbuster/internal/coupon"
	"doorbuster/internal/discover"
	"doorbuster/internal/kit/page"
	"doorbuster/internal/kit/problem"
	"doorbuster/internal/sale/catalog"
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

type listStatusesInput struct {
	page.Request
	State    string  `query:"state" enum:"upcoming,open,paused,sold_out,ended" doc:"List only the coupons in this state."`
	Near     string  `query:"near" example:"52.52,13.405" doc:"A latitude and a longitude: list only open coupons with a store in reach, nearest first."`
	RadiusKM float64 `query:"radius_km" maximum:"20040" default:"10" doc:"With near: how far to look."`
}

func (a *api) listStatuses(ctx context.Context, in *listStatusesInput) (*cached[page.Page[discover.Found]], error) {
	found, err := a.findCoupons(ctx, in)
	timeless := slices.Clone(found.Items)
	for i := range found.Items {
		timeless[i].Status = withoutClock(found.Items[i].Status)
	}
	return cacheable(ctx, found, timeless, slices.ContainsFunc(found.Items, discover.Found.CountsDown)), err
}

func (a *api) findCoupons(ctx context.Context, in *listStatusesInput) (found page.Page[discover.Found], err error) {
	if in.Near != "" && in.State != "" && in.State != string(coupon.Open) {
		return found, problem.New(problem.Invalid, "near finds only open coupons; leave out state")
	}
	if in.Near != "" {
		from, err := discover.ParsePoint(in.Near)
		if err != nil {
			return found, err
		}
		return a.Discovery.Nearby.Search(ctx, from, in.RadiusKM, in.Request)
	}
	if exchangeOf(ctx).r.URL.Query().Has("radius_km") {
		return found, problem.New(problem.Invalid, "radius_km needs a place to measure from, like near=52.52,13.405")
	}
	statuses, err := a.Catalog.List(ctx, coupon.State(in.State), in.Request)
	found.Items, found.Next = make([]discover.Found, len(statuses.Items)), statuses.Next
	for i, status := range statuses.Items {
		found.Items[i].Status = status
	}
	return found, err
}

type getStatusInput struct {
	ID   string `path:"id" doc:"The coupon."`
	Poll bool   `query:"poll" doc:"Marks a repeated reading, which counts as no view."`
}

func (a *api) getStatus(ctx context.Context, in *getStatusInput) (*cached[catalog.Status], error) {
	status, err := a.Catalog.Status(ctx, in.ID)
	if err != nil {
		return nil, err
	}
	// A cache that revalidates its copy sends the tag back, and is no new view either.
	if e := exchangeOf(ctx); !in.Poll && e.r.Header.Get("If-None-Match") == "" {
		a.Discovery.Counter.View(in.ID, anonymousVisitor(e))
	}
	return cacheable(ctx, status, withoutClock(status), status.CountsDown()), nil
}

func withoutClock(status catalog.Status) catalog.Status {
	status.Now = time.Time{}
	return status
}

// maxClockAge bounds how old a 304 may leave the clock in a copy that counts down.
const maxClockAge = 2 * time.Second

// cacheable tags body by its gist. The tag is weak, since the gist leaves out the clock. A cache that revalidates
// keeps its copy's clock, so the tag of a body with a countdown also says when it was made, and soon stops matching.
func cacheable[T, G any](ctx context.Context, body T, gist G, countsDown bool) *cached[T] {
	sum := fnv.New64a()
	_ = json.NewEncoder(sum).Encode(gist) // a hash takes any bytes
	hash, made := fmt.Sprintf(`"%016x`, sum.Sum64()), ""
	_, rest, matches := strings.Cut(exchangeOf(ctx).r.Header.Get("If-None-Match"), hash)
	if countsDown {
		var millis int64
		_, _ = fmt.Sscanf(rest, ".%d", &millis) // without one it is long ago
		matches = matches && time.Since(time.UnixMilli(millis)) < maxClockAge
		if !matches {
			millis = time.Now().UnixMilli()
		}
		made = fmt.Sprint(".", millis)
	}
	out := &cached[T]{Status: http.StatusOK, ETag: "W/" + hash + made + `"`, CacheControl: "public, max-age=1", Body: body}
	if matches {
		out.Status = http.StatusNotModified
	}
	return out
}
