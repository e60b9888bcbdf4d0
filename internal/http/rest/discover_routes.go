package rest

import (
	"context"
	"net/http"
	"slices"

	"doorbuster/internal/auth"
	"doorbuster/internal/discover"
	"doorbuster/internal/kit/page"
)

// Discovery names the use cases behind what helps shoppers find sales.
type Discovery struct {
	Counter  *discover.Counter
	Traffic  discover.Traffic
	Trending *discover.Trending
	Stores   discover.Stores
	Nearby   *discover.Nearby
	Wishes   *discover.Wishes
	CheckIns discover.CheckIns
}

func (a *api) discoverRoutes() {
	prepare := op("prepare-claim", "HEAD /v1/coupons/{id}/claims", "Count a view, and have a browser send its claim's preflight ahead")
	prepare.DefaultStatus = http.StatusNoContent
	route(a, anybody, op("count-view", "POST /v1/coupons/{id}/views", "Count a view, from a page behind a CDN"), a.countView)
	route(a, anybody, prepare, a.prepareClaim)
	route(a, viewer.of(pathCoupon), op("get-funnel", "GET /v1/admin/coupons/{id}/funnel", "Read visitors, attempts, claims and redemptions by day"), a.getFunnel)
	route(a, anybody, op("get-trending", "GET /v1/trending", "List the coupons most claimed today, this week and this month"), a.getTrending)
	route(a, viewer.of(pathCoupon), op("get-stores", "GET /v1/admin/coupons/{id}/stores", "Read a coupon's stores"), a.getStores)
	route(a, editor.of(pathCoupon), op("put-stores", "PUT /v1/admin/coupons/{id}/stores", "Replace a coupon's stores"), a.putStores)
	route(a, user, op("list-my-wishes", "GET /v1/me/wishes", "List the coupons that the user has saved"), a.listWishes)
	route(a, user, creatingOnce[discover.Wish](a, op("add-wish", "PUT /v1/me/wishes/{id}", "Save an upcoming coupon; 200 for a repeat")), a.addWish)
	route(a, user, op("remove-wish", "DELETE /v1/me/wishes/{id}", "Take a coupon off the wish list"), a.removeWish)
	route(a, user, creatingOnce[discover.Card](a, op("check-in", "POST /v1/me/check-ins", "Check in for today; 200 for a repeat")), a.checkIn)
	route(a, user, op("get-my-check-ins", "GET /v1/me/check-ins", "Read a month of check-ins, and the streak"), a.getCheckIns)
}

// anonymousVisitor tells apart, roughly, people who have not signed in.
func anonymousVisitor(e *exchange) string { return e.Address.String() + "\n" + e.r.UserAgent() }

func (a *api) countView(ctx context.Context, in *couponPath) (*struct{}, error) {
	if err := a.Catalog.Screen(ctx, in.ID); err != nil {
		return nil, err
	}
	e := exchangeOf(ctx)
	visitor := anonymousVisitor(e)
	// Credentials are optional here, and a view with bad ones is still a view.
	if caller, _, err := a.Guard.Verify(e.r, e.r.Header.Get("Authorization")); err == nil && caller.Kind == auth.Shopper {
		visitor = caller.User
	} else if named := e.r.Header.Get(userHeader); err == nil && caller.Kind == auth.Service && named != "" {
		visitor = named
	}
	a.Discovery.Counter.View(in.ID, visitor)
	return &struct{}{}, nil
}

// uncached is an answer without a body that no cache may keep.
type uncached struct {
	CacheControl string `header:"Cache-Control"`
}

// prepareClaim counts a view at the claim's own URL. A browser keeps a preflight by its URL, so the claim then needs none.
func (a *api) prepareClaim(ctx context.Context, in *couponPath) (*uncached, error) {
	_, err := a.countView(ctx, in)
	return &uncached{"no-store"}, err
}

type funnelInput struct {
	ID   string `path:"id" doc:"The coupon."`
	Days int    `query:"days" minimum:"1" maximum:"366" default:"30" doc:"How many days, up to today."`
}

func (a *api) getFunnel(ctx context.Context, in *funnelInput) (*reply[discover.Funnel], error) {
	return answer(a.Discovery.Traffic.Funnel(ctx, in.ID, in.Days))
}

type trendingInput struct {
	Limit int `query:"limit" minimum:"1" maximum:"100" default:"10" doc:"The most coupons for each period."`
}

func (a *api) getTrending(ctx context.Context, in *trendingInput) (*cached[discover.Trends], error) {
	trends, err := a.Discovery.Trending.Top(ctx, in.Limit)
	timeless := [][]discover.Trend{trends.Today, trends.Week, trends.Month}
	for period, chart := range timeless {
		timeless[period] = make([]discover.Trend, len(chart))
		for i := range chart {
			timeless[period][i] = discover.Trend{Status: withoutClock(chart[i].Status), Claims: chart[i].Claims}
		}
	}
	return cacheable(ctx, trends, timeless, slices.ContainsFunc(slices.Concat(trends.Week, trends.Month), discover.Trend.CountsDown)), err
}

// storeList is all of a coupon's stores.
type storeList struct {
	Stores []discover.Store `json:"stores" nullable:"false"`
}

func (a *api) getStores(ctx context.Context, in *couponPath) (*reply[storeList], error) {
	stores, err := a.Discovery.Stores.Of(ctx, in.ID)
	return answer(storeList{stores}, err)
}

type putStoresInput struct {
	ID   string `path:"id" doc:"The coupon."`
	Body storeList
}

func (a *api) putStores(ctx context.Context, in *putStoresInput) (*reply[storeList], error) {
	return answer(in.Body, a.Discovery.Stores.Replace(ctx, exchangeOf(ctx).Actor, in.ID, in.Body.Stores))
}

func (a *api) listWishes(ctx context.Context, in *page.Request) (*reply[page.Page[discover.Wish]], error) {
	return answer(a.Discovery.Wishes.List(ctx, exchangeOf(ctx).User, *in))
}

func (a *api) addWish(ctx context.Context, in *couponPath) (*made[discover.Wish], error) {
	wish, added, err := a.Discovery.Wishes.Add(ctx, exchangeOf(ctx).User, in.ID)
	return answerOnce(wish, !added, err)
}

func (a *api) removeWish(ctx context.Context, in *couponPath) (*struct{}, error) {
	return &struct{}{}, a.Discovery.Wishes.Remove(ctx, exchangeOf(ctx).User, in.ID)
}

func (a *api) checkIn(ctx context.Context, _ *struct{}) (*made[discover.Card], error) {
	card, first, err := a.Discovery.CheckIns.CheckIn(ctx, exchangeOf(ctx).User)
	return answerOnce(card, !first, err)
}

type checkInsInput struct {
	Month string `query:"month" example:"2027-03" doc:"This month, if left out."`
}

func (a *api) getCheckIns(ctx context.Context, in *checkInsInput) (*reply[discover.Card], error) {
	return answer(a.Discovery.CheckIns.Card(ctx, exchangeOf(ctx).User, in.Month))
}
