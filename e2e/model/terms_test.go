package model

import (
	"encoding/json"
	"maps"
	"slices"
	"time"
)

// fields are a coupon's definition, as it is sent.
type fields map[string]json.RawMessage

// with returns the fields after a PATCH.
func (f fields) with(patch string) fields {
	patched := fields{}
	maps.Copy(patched, f)
	decode(patch, &patched)
	return patched
}

// terms returns the fields over their defaults, which a null leaves in place.
func (f fields) terms() terms {
	t := terms{Kind: codes, Allocation: firstCome, PerUserLimit: 1, Shards: 1}
	decode(encode(f), &t)
	return t
}

func decode[T any](text string, into *T) {
	if err := json.Unmarshal([]byte(text), into); err != nil {
		panic(err)
	}
}

const (
	codes   = "codes"
	counted = "counted"
	shared  = "shared"

	firstCome = "first_come"
	inLine    = "line"
	raffle    = "raffle"
	waitlist  = "waitlist"
)

// terms are the fields that the model's rules read.
type terms struct {
	Kind          string
	Code          string
	CaseSensitive bool `json:"case_sensitive"`

	Paused     bool
	StartsAt   moment `json:"starts_at"`
	EndsAt     moment `json:"ends_at"`
	ValidUntil moment `json:"valid_until"`

	PerUserLimit int `json:"per_user_limit"`
	PerIPLimit   int `json:"per_ip_limit"`
	PointsCost   int `json:"points_cost"`
	HoldSeconds  int `json:"hold_seconds"`
	Shards       int
	Group        string
	ClaimVia     string `json:"claim_via"`
	Guests       bool
	Audience     audience
	EarlyAccess  *earlyAccess `json:"early_access"`
	Rounds       *rounds

	Allocation        string
	OneEntryPerGroup  bool   `json:"one_entry_per_group"`
	EntriesCloseAt    moment `json:"entries_close_at"`
	PublicValueSource string `json:"public_value_source"`
}

// rounds come once a day, half a day away from the test.
type rounds struct {
	Units        int
	PerUserLimit int `json:"per_user_limit"`
}

func (t terms) roundsSoFar() int { return int(time.Since(t.StartsAt.Time).Round(day) / day) }

// limit is how many claims a user may have. All of a run's claims are made in one round.
func (t terms) limit() int {
	switch {
	case t.hasDraw():
		return 1
	case t.Rounds != nil && t.Rounds.PerUserLimit > 0:
		return t.Rounds.PerUserLimit
	default:
		return t.PerUserLimit
	}
}

func (t terms) hasDraw() bool { return t.Allocation == inLine || t.Allocation == raffle }
func (t terms) sharded() bool { return t.Shards > 1 && t.Rounds == nil && !t.hasDraw() }

func (t terms) end() moment {
	if t.ValidUntil.earlier(t.EndsAt) {
		return t.ValidUntil
	}
	return t.EndsAt
}

// valid reports whether the fields can be combined.
func (t terms) valid() bool {
	return !slices.Contains([]bool{
		t.Kind == shared && t.HoldSeconds > 0,
		t.Rounds != nil && (t.Allocation != firstCome || t.Rounds.PerUserLimit > t.PerUserLimit),
		t.Guests && (t.PointsCost > 0 || t.ClaimVia == "service"),
		t.hasDraw() && t.StartsAt.IsZero(),
		t.EarlyAccess != nil && (t.hasDraw() || t.Rounds != nil || t.StartsAt.IsZero() || !t.EarlyAccess.StartsAt.earlier(t.StartsAt)),
		t.OneEntryPerGroup && (t.Group == "" || t.Allocation == firstCome),
		t.Allocation != raffle && (t.PublicValueSource != "" || !t.EntriesCloseAt.IsZero()),
		!t.StartsAt.IsZero() && t.end().earlier(t.StartsAt),
	}, true)
}

const day = 24 * time.Hour

// A moment is one of a coupon's times, or zero. None that is ahead comes by itself: each is far away.
type moment struct{ time.Time }

func (m moment) ahead() bool { return m.After(time.Now()) }
func (m moment) come() bool  { return !m.IsZero() && !m.ahead() }

// earlier takes zero for never.
func (m moment) earlier(than moment) bool {
	return !m.IsZero() && (than.IsZero() || m.Before(than.Time))
}
