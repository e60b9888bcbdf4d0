package auth

import (
	"regexp"
	"slices"
	"strings"

	"doorbuster/internal/kit/problem"
)

// maxPatterns bounds a scope.
const maxPatterns = 100

var patternForm = regexp.MustCompile(`^[\w-]{1,64}\*?$`)

// Scope names the coupons that an actor may see and change. Each pattern is a coupon's id, or the start of one followed by a star.
// The nil Scope is the whole installation. Any other is narrow, and has nothing that belongs to no coupon.
type Scope []string

// ParseScope checks patterns, and returns them in order and without repeats. Only nil patterns give the whole installation, so that
// a list which came out empty by mistake does not open everything.
func ParseScope(patterns []string) (Scope, error) {
	if patterns == nil {
		return nil, nil
	}
	if len(patterns) == 0 || len(patterns) > maxPatterns {
		return nil, problem.New(problem.Invalid, "{coupons} must have 1 to %d entries; leave it out for the whole installation", maxPatterns)
	}
	for _, pattern := range patterns {
		if !patternForm.MatchString(pattern) {
			return nil, problem.New(problem.Invalid,
				"{coupons} has %.80q, which is neither a coupon's id nor the start of one with a star, like brand-a-*", pattern)
		}
	}
	return slices.Compact(slices.Sorted(slices.Values(patterns))), nil
}

// Narrow reports whether the scope is less than the whole installation.
func (s Scope) Narrow() bool { return s != nil }

// Has reports whether a coupon is in the scope.
func (s Scope) Has(coupon string) bool {
	return s == nil || slices.ContainsFunc(s, func(pattern string) bool {
		prefix, open := strings.CutSuffix(pattern, "*")
		return coupon == pattern || open && strings.HasPrefix(coupon, prefix)
	})
}

// Sift removes from coupons those outside the scope, in place.
func (s Scope) Sift(coupons []string) []string {
	return slices.DeleteFunc(coupons, func(coupon string) bool { return !s.Has(coupon) })
}

// Require refuses a coupon outside the scope as not found, whether or not it exists.
func (s Scope) Require(coupon string) error {
	if s.Has(coupon) {
		return nil
	}
	return problem.New(problem.NotFound, "there is no coupon %.80q among yours, which are %s", coupon, s.String())
}

// Like returns the argument for the SQL condition "coupon_id LIKE ANY($1)".
func (s Scope) Like() []string {
	if s == nil {
		return []string{"%"}
	}
	patterns := make([]string, len(s))
	for i, pattern := range s {
		patterns[i] = toLike.Replace(pattern)
	}
	return patterns
}

var toLike = strings.NewReplacer("_", `\_`, "*", "%")

func (s Scope) String() string {
	if s == nil {
		return "all coupons"
	}
	return strings.Join(s, ", ")
}
