package model

import (
	"fmt"
	"time"
)

// A trait is some fields of a coupon. The model reads them in [terms].
type trait func(*world) string

func oneOf(patches ...string) trait { return func(w *world) string { return pick(w, patches...) } }

// A new coupon has one kind, one way of selling, and a few options. The ways take turns, so that a short run has them all.
var (
	kinds = []trait{
		oneOf(`{}`),
		oneOf(`{}`),
		oneOf(`{"case_sensitive": true}`),
		oneOf(`{"kind": "counted"}`),
		oneOf(`{"kind": "shared", "code": "FRIDAY"}`),
		oneOf(`{"kind": "shared", "code": "FRIDAY"}`, `{"kind": "shared", "code": "WELCOME10"}`),
	}
	ways = []trait{
		oneOf(`{}`),
		oneOf(`{"allocation": "line", "starts_at": "2101-01-01T00:00:00Z"}`),
		inRounds,
		oneOf(`{"allocation": "raffle", "starts_at": "2101-01-01T00:00:00Z", "public_value_source": "the lottery"}`),
		oneOf(`{}`, `{"starts_at": "2101-01-01T00:00:00Z"}`),
		withEarlyAccess,
		oneOf(`{"allocation": "waitlist"}`),
		oneOf(
			`{"allocation": "raffle", "starts_at": "2101-01-01T00:00:00Z"}`,
			`{"allocation": "raffle", "starts_at": "2101-01-01T00:00:00Z", "entries_close_at": "2091-01-01T00:00:00Z"}`,
		),
	}
	// An edit sets an option too, so each has a value that turns it off.
	options = []trait{
		oneOf(`{"hold_seconds": 3000}`, `{"hold_seconds": 3000}`, `{"hold_seconds": 0}`),
		oneOf(`{"points_cost": 10}`, `{"points_cost": 30}`, `{"points_cost": 0}`),
		oneOf(`{"per_user_limit": 2}`, `{"per_user_limit": 3}`, `{"per_user_limit": 1}`),
		oneOf(`{"per_ip_limit": 1}`, `{"per_ip_limit": 2}`, `{"per_ip_limit": null}`),
		oneOf(`{"shards": 2}`, `{"shards": 4}`, `{"shards": 1}`),
		oneOf(`{"guests": true}`, `{"guests": true, "points_cost": 0}`, `{"guests": true, "points_cost": 0}`, `{"guests": false}`),
		oneOf(`{"mail": true}`, `{"mail": true}`, `{"mail": false}`),
		inGroup,
		forAudience,
		oneOf(
			`{"claim_via": "service"}`, `{"claim_via": "any"}`,
			`{"ends_at": "2201-01-01T00:00:00Z"}`, `{"ends_at": "2202-01-01T00:00:00Z"}`, `{"ends_at": null}`,
			`{"valid_until": "2301-01-01T00:00:00Z"}`, `{"valid_until": null}`,
		),
	}
	// changes are for edits alone.
	changes = []trait{
		oneOf(`{"paused": true}`),
		func(w *world) string {
			return pick(w, withEarlyAccess(w), `{"early_access": null}`, withOneEntry(w), `{"one_entry_per_group": false}`)
		},
		oneOf(`{"guests": false}`, `{"guests": false, "points_cost": 10}`),
		oneOf(
			`{"starts_at": "2020-01-01T00:00:00Z"}`, `{"starts_at": "2100-01-01T00:00:00Z"}`, `{"starts_at": "2102-01-01T00:00:00Z"}`,
			`{"entries_close_at": "2090-01-01T00:00:00Z"}`, `{"entries_close_at": "2092-01-01T00:00:00Z"}`,
		),
		oneOf(`{"allocation": "waitlist"}`, `{"allocation": "first_come"}`, `{"rounds": null}`),
	}
)

func inRounds(w *world) string {
	now := time.Now().UTC()
	return fmt.Sprintf(`{"starts_at": %q, "per_user_limit": 2, "rounds": {"at": [%q], "units": 2, "per_user_limit": %d}}`,
		now.Add(-day).Format(time.RFC3339), now.Add(-day/2).Format("15:04"), pick(w, 0, 1))
}

// inGroup moves on to a new group now and then, since a user's claims bar them from a group for good.
func inGroup(w *world) string {
	return pick(w, fmt.Sprintf(`{"group": "group%d"}`, len(w.coupons)/8), `{"group": null}`)
}

func forAudience(w *world) string {
	return pick(w, `{"audience": {"any_of": ["gold"]}}`, `{"audience": {"none_of": ["banned"]}}`,
		`{"audience": {"all_of": ["gold"], "none_of": ["banned"]}}`, `{"audience": null}`)
}
