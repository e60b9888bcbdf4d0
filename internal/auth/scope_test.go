package auth

import (
	"slices"
	"strings"
	"testing"

	"doorbuster/internal/kit/problem"
)

func TestScopeHasItsIDsAndWhatStartsWithItsPrefixes(t *testing.T) {
	scope, err := ParseScope([]string{"spring", "brand_a-*", "spring"})
	if err != nil {
		t.Fatal(err)
	}
	for coupon, want := range map[string]bool{
		"spring": true, "brand_a-": true, "brand_a-gift": true,
		"spring-2": false, "Spring": false, "brand_a": false, "brandxa-gift": false, "": false,
	} {
		if scope.Has(coupon) != want {
			t.Errorf("%v has %q: %t", scope, coupon, !want)
		}
	}
	if got := scope.Like(); !slices.Equal(got, []string{`brand\_a-%`, "spring"}) {
		t.Errorf("the patterns for SQL are %q", got)
	}
}

func TestOnlyNoListAtAllIsTheWholeInstallation(t *testing.T) {
	if whole, err := ParseScope(nil); err != nil || whole.Narrow() || !whole.Has("any") {
		t.Errorf("no list gave %v, %v", whole, err)
	}
	for _, bad := range [][]string{{}, {""}, {"*"}, {"a*b"}, {"a**"}, {"a%"}, {"a,b"}, {"a\n"}, {strings.Repeat("a", 65)}, make([]string, maxPatterns+1)} {
		if _, err := ParseScope(bad); problem.ReasonOf(err) != problem.Invalid {
			t.Errorf("%q gave %v", bad, err)
		}
	}
}
