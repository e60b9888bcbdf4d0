// Package coupon owns what a shop offers: coupons with their terms, batches and
// codes. Each change that touches live stock commits its shard ops with it.
package coupon

import (
	"bytes"
	"encoding/json"
	"strings"
	"time"
	"unicode/utf8"

	"doorbuster/internal/coupon/code"
	"doorbuster/internal/kit/problem"
	"doorbuster/internal/stock"
)

// The values of Kind.
const (
	Codes   = "codes"
	Counted = "counted"
	Shared  = "shared"
)

const (
	maxID          = 64
	maxName        = 200
	maxDescription = 10_000
	maxSource      = 1000
	maxMetadata    = 16 << 10
	maxUserLimit   = 100
	maxHoldSeconds = 7 * 24 * 60 * 60
	maxNumber      = 1_000_000_000
	maxLists       = 16
	maxRounds      = 288  // in a day
	lastYear       = 9999 // that JSON can write
)

// revealed is what every coupon's Reveal reads. The field is not stored.
const revealed = "confirmed"

// Definition is what a shop says about a coupon, and may edit.
type Definition struct {
	Name          string          `json:"name"`
	Description   string          `json:"description"`
	Metadata      json.RawMessage `json:"metadata" doc:"The shop's own JSON."`
	Kind          string          `json:"kind" enum:"codes,counted,shared" doc:"Fixed once there is a batch."`
	Code          string          `json:"code" doc:"The one code of a shared coupon. Fixed once there is a batch. Empty for viewers and support."`
	CaseSensitive bool            `json:"case_sensitive" doc:"Whether a and A differ in codes. Fixed once there is a batch."`
	StartsAt      *time.Time      `json:"starts_at" nullable:"true"`
	EndsAt        *time.Time      `json:"ends_at" nullable:"true"`
	Paused        bool            `json:"paused"`
	ValidUntil    *time.Time      `json:"valid_until" nullable:"true" doc:"When its codes stop being redeemable. The sale ends then too."`
	Rounds        *stock.Rounds   `json:"rounds"`
	PerUserLimit  int             `json:"per_user_limit" doc:"From 1 to 100."`
	Reveal        string          `json:"reveal" enum:"instant,confirmed" deprecated:"true" doc:"Has no effect, and reads confirmed: every claim is answered once the ledger has it."`
	Shards        int             `json:"shards" doc:"From 1 to 64."`
	stock.Rules
	Allocation        string     `json:"allocation" enum:"first_come,line,raffle,waitlist" doc:"Who gets a unit. Fixed once there is an entry."`
	EntriesOpenAt     *time.Time `json:"entries_open_at" nullable:"true"`
	EntriesCloseAt    *time.Time `json:"entries_close_at" nullable:"true" doc:"For a raffle; by default starts_at."`
	PublicValueSource string     `json:"public_value_source" doc:"For a raffle: where the public value of its draw will come from. The draw waits for that value. Fixed once there is an entry."`
	OneEntryPerGroup  bool       `json:"one_entry_per_group" doc:"A user may wait in only one coupon of the group. It holds for the whole group while any unarchived coupon of it has it."`
	Listed            bool       `json:"listed" doc:"Shown in the public list."`
	LowStock          *int64     `json:"low_stock" doc:"Stock counts as low at this many units; by default at a tenth of the total."`
	Mail              bool       `json:"mail" doc:"Users whose ids are e-mail addresses are told by mail what they got."`
	ImageURL          string     `json:"image_url" doc:"An https link to a picture of the deal."`
	UseURL            string     `json:"use_url" doc:"An https link to where a code is used. {code} stands for the code."`
}

// Defaults returns a definition that lacks only a name.
func Defaults() Definition {
	return Definition{Kind: Codes, PerUserLimit: 1, Reveal: revealed, Shards: 1, Allocation: FirstCome, Rules: stock.Rules{ClaimVia: stock.ViaAny}}
}

// ValidID reports whether id could name a coupon.
func ValidID(id string) bool {
	for i := range len(id) {
		c := id[i]
		if letter := c | 0x20; (letter < 'a' || letter > 'z') && (c < '0' || c > '9') && c != '-' && c != '_' {
			return false
		}
	}
	return id != "" && len(id) <= maxID
}

// CheckID says why id cannot name a coupon.
func CheckID(id string) error {
	return check(ValidID(id), "{id} must be 1 to %d of the characters A-Z a-z 0-9 - _", maxID)
}

// Counted reports whether the coupon's units have no codes of their own.
func (d *Definition) Counted() bool { return d.Kind != Codes }

// End returns when the sale ends, or nil. No code is sold once it has expired.
func (d *Definition) End() *time.Time {
	if d.EndsAt != nil && inOrder(d.EndsAt, d.ValidUntil) {
		return d.EndsAt
	}
	return d.ValidUntil
}

// Copy returns the definition without its dates, and without its early access and the source of a public value, which name one too.
// It has no pause, and no group, in which all who claimed the original would be refused.
func (d *Definition) Copy() Definition {
	next := *d
	next.StartsAt, next.EndsAt, next.ValidUntil, next.EntriesOpenAt, next.EntriesCloseAt = nil, nil, nil, nil, nil
	next.EarlyAccess, next.PublicValueSource = nil, ""
	next.Paused, next.Group, next.OneEntryPerGroup = false, "", false
	return next
}

func (d *Definition) terms() stock.Terms {
	terms := stock.Terms{
		Rules: d.Rules, Paused: d.Paused, StartsAt: millis(d.StartsAt), EndsAt: millis(d.End()), Limit: d.PerUserLimit, Allocation: d.Allocation,
		Shared: d.Kind == Shared,
	}
	if HasDraw(d.Allocation) {
		terms.Limit = 1 // an entry wins one unit, so every direct claim is a repeat or a refusal
	}
	return terms
}

// normalize fills in what follows from other fields, and checks the result.
func (d *Definition) normalize() error {
	d.Code, d.Group = code.Clean(d.Code), strings.TrimSpace(d.Group)
	d.PublicValueSource = strings.TrimSpace(d.PublicValueSource)
	d.ImageURL, d.UseURL = strings.TrimSpace(d.ImageURL), strings.TrimSpace(d.UseURL)
	if len(d.Metadata) == 0 || bytes.Equal(d.Metadata, []byte("null")) {
		d.Metadata = json.RawMessage("{}")
	}
	if d.Audience != nil && len(d.Audience.Lists()) == 0 {
		d.Audience = nil
	}
	return problem.First(
		check(strings.TrimSpace(d.Name) != "", "{name} is required"),
		checkText("name", d.Name, maxName),
		checkText("description", d.Description, maxDescription),
		check(len(d.Metadata) <= maxMetadata && utf8.Valid(d.Metadata), "{metadata} must be at most %d bytes of UTF-8 JSON", maxMetadata),
		check(d.Kind == Codes || d.Kind == Counted || d.Kind == Shared, "{kind} must be codes, counted or shared"),
		CheckGroup(d.Group),
		checkRange("valid_for_seconds", &d.ValidForSeconds, 0, maxNumber),
		check(d.ValidForSeconds == 0 || d.ValidForSeconds > d.HoldSeconds, "{valid_for_seconds} counts from the claim, so it must be more than {hold_seconds}"),
		check(d.Reveal == "instant" || d.Reveal == revealed, "{reveal} must be instant or confirmed"),
		check(d.ClaimVia == stock.ViaAny || d.ClaimVia == stock.ViaService, "{claim_via} must be any or service"),
		check(!d.Guests || d.ClaimVia == stock.ViaAny, "{guests} claim for themselves, so {claim_via} must be any"),
		check(!d.Guests || d.PointsCost == 0, "{guests} have no points, so {points_cost} must be 0"),
		checkRange("per_user_limit", &d.PerUserLimit, 1, maxUserLimit),
		checkRange("shards", &d.Shards, 1, MaxShards),
		checkRange("points_cost", &d.PointsCost, 0, maxNumber),
		checkRange("hold_seconds", &d.HoldSeconds, 0, maxHoldSeconds),
		checkRange("per_ip_limit", d.PerIPLimit, 1, maxNumber),
		checkRange("max_rate", d.MaxRate, 1, maxNumber),
		checkRange("low_stock", d.LowStock, 0, maxNumber),
		checkAudience("audience", d.Audience),
		checkTime("starts_at", d.StartsAt),
		checkTime("ends_at", d.EndsAt),
		checkTime("valid_until", d.ValidUntil),
		check(inOrder(d.StartsAt, d.EndsAt), "{ends_at} must be later than {starts_at}"),
		check(inOrder(d.StartsAt, d.ValidUntil), "{valid_until} must be later than {starts_at}"),
		d.checkAllocation(),
		d.checkOneEntry(),
		d.checkEarlyAccess(),
		d.checkShared(),
		d.checkRounds(),
		d.checkLinks(),
	)
}

func check(ok bool, format string, args ...any) error {
	if ok {
		return nil
	}
	return problem.New(problem.Invalid, format, args...)
}

func checkText(field, text string, most int) error {
	return check(utf8.ValidString(text) && !strings.Contains(text, "\x00") && utf8.RuneCountInString(text) <= most,
		"%s must be at most %d characters of UTF-8, without NUL", problem.Field(field), most)
}

func checkRange[T int | int64](field string, v *T, least, most T) error {
	return check(v == nil || least <= *v && *v <= most, "%s must be from %d to %d", problem.Field(field), least, most)
}

func checkTime(field string, t *time.Time) error {
	return check(t == nil || t.UnixMilli() > 0 && t.UTC().Year() <= lastYear, "%s must be between 1970 and %d; null leaves it open", problem.Field(field), lastYear)
}

func inOrder(first, second *time.Time) bool {
	return first == nil || second == nil || first.Before(*second)
}

func millis(t *time.Time) int64 {
	if t == nil {
		return 0
	}
	return t.UnixMilli()
}
