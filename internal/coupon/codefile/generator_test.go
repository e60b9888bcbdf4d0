package codefile

import (
	"regexp"
	"strings"
	"testing"

	"doorbuster/internal/kit/problem"
)

func TestGeneratedCodesFollowThePattern(t *testing.T) {
	for shape, request := range map[string]GenerateRequest{
		`^([2-9A-HJKMNP-Z]{4}-){2}[2-9A-HJKMNP-Z]{4}$`: {Count: MaxCodes},
		`^SALE-[2-9A-Z]{4}-[2-9A-Z]{4}$`:               {Count: 1_000_000, Pattern: "SALE-####-####"},
		`^春[甲乙丙丁]{12}$`:                                {Count: 1, Pattern: "春############", Alphabet: "甲乙丙丁"},
	} {
		g, fits := must(NewGenerator(request)), regexp.MustCompile(shape)
		for range 1000 {
			if code := g.Next(); !fits.MatchString(code) {
				t.Fatalf("%q does not match %s", code, shape)
			}
		}
	}
}

func TestGeneratorFavoursNoCharacter(t *testing.T) {
	// Taking a byte modulo 31 would give eight characters 9% too many: 1,800 here.
	// Chance alone strays by 900 about once in a hundred million runs.
	const each, tolerance = 20_000, 900
	g := must(NewGenerator(GenerateRequest{Count: 1, Pattern: strings.Repeat("#", len(DefaultAlphabet))}))
	seen := map[rune]int{}
	for range each {
		for _, r := range g.Next() {
			seen[r]++
		}
	}
	for _, r := range DefaultAlphabet {
		if seen[r] < each-tolerance || seen[r] > each+tolerance {
			t.Errorf("%c came %d times, want about %d", r, seen[r], each)
		}
	}
}

func TestGeneratorRefusesWhatIsMalformedOrGuessable(t *testing.T) {
	for mention, request := range map[string]GenerateRequest{
		`"count"`:           {},
		"need 5 or more #":  {Count: 1, Pattern: "SALE-####"},
		"need 9 or more #":  {Count: MaxCodes, Pattern: "SALE-####-####"},
		"it has 0":          {Count: 1, Pattern: "SALE"},
		"from 2 characters": {Count: 1, Alphabet: "aAbB"},
		"two or more":       {Count: 1, Alphabet: "aA"},
		"twice":             {Count: 1, Alphabet: "A-Z0-9"},
		"U+0020":            {Count: 1, Alphabet: "ABCDEFGH "},
		"U+000A":            {Count: 1, Alphabet: "ABCDEFGH\n"},
		"129 characters":    {Count: 1, Pattern: strings.Repeat("#", 129)},
		"control character": {Count: 1, Pattern: "####\x00####"},
		"end with a space":  {Count: 1, Pattern: "######## "},
	} {
		_, err := NewGenerator(request)
		wantRefusal(t, err, problem.Invalid, mention)
	}
	_, err := NewGenerator(GenerateRequest{Count: MaxCodes + 1})
	wantRefusal(t, err, problem.TooLarge)
}
