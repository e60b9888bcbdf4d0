package support

import (
	"context"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

	"doorbuster/internal/auth"
	"doorbuster/internal/coupon"
	"doorbuster/internal/kit/problem"
)

const (
	// minSuspect is the fewest characters that count as a code. Shorter ones are no secret, and would fit any sentence.
	minSuspect = 3
	// maxParts is into how many runs of letters and digits a code may fall, like 1234 5678 9012.
	maxParts = 8
)

var part = regexp.MustCompile(`[\pL\pN]+`)

// CheckReason refuses a reason that contains a stored code of the actor's coupons, as checkout would take it. Viewers read reasons.
func (d *Desk) CheckReason(ctx context.Context, who auth.Actor, reason string) error {
	if reason = strings.TrimSpace(reason); utf8.RuneCountInString(reason) > maxReason {
		return errReason
	}
	texts := suspects(slices.Concat(strings.Fields(reason), runsOf(reason)))
	meant, err := coupon.Meant(ctx, d.DB, texts)
	if err != nil {
		return err
	}
	// Each text is tried exactly too, since one that fits two codes loosely means neither.
	owners, err := coupon.OwnersOf(ctx, d.DB, suspects(slices.Concat(texts, meant)))
	if err != nil {
		return err
	}
	if own := who.Coupons.Sift(owners); len(own) > 0 {
		return problem.New(problem.Invalid, "{reason} contains a code of coupon %q, and viewers can read reasons; leave the code out", own[0]).
			Coded("code_in_reason", "reason")
	}
	return nil
}

// runsOf returns each stretch of a text that has 1 to maxParts parts.
func runsOf(text string) (runs []string) {
	parts := part.FindAllStringIndex(text, -1)
	for i, first := range parts {
		for _, last := range parts[i:min(i+maxParts, len(parts))] {
			runs = append(runs, text[first[0]:last[1]])
		}
	}
	return runs
}

// suspects returns those of the texts that could be codes, each once.
func suspects(texts []string) (kept []string) {
	for _, text := range texts {
		if text = coupon.Typed(text); utf8.RuneCountInString(text) >= minSuspect {
			kept = append(kept, text)
		}
	}
	slices.Sort(kept)
	return slices.Compact(kept)
}
