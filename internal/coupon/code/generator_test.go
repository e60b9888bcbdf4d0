package code

import (
	"regexp"
	"strings"
	"testing"

	"doorbuster/internal/kit/problem"
)

func TestGeneratedCodesFollowThePattern(t *testing.T) {
	for shape, request := range map[string]GenerateRequest{
		`^([2-9A-HJKMNP-Z]{4}-){2}[2-9A-HJKMNP-Z]{4}$`: {Count: MaxBatch},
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
	g := must(NewGenerator(GenerateRequest{Count: 1}))
	seen := map[rune]int{}
	for range each * len(DefaultAlphabet) {
		seen[g.draw()]++
	}
	for _, r := range DefaultAlphabet {
		if seen[r] < each-tolerance || seen[r] > each+tolerance {
			t.Errorf("%c came %d times, want about %d", r, seen[r], each)
		}
	}
}

func TestGeneratorRefusesWhatIsMalformedOrGuessable(t *testing.T) {
	for mention, request := range map[string]GenerateRequest{
		"count must":        {},
		"need 5 or more #":  {Count: 1, Pattern: "SALE-####"},
		"need 9 or more #":  {Count: MaxBatch, Pattern: "SALE-####-####"},
		"it has 0":          {Count: 1, Pattern: "SALE"},
		"from 2 characters": {Count: 1, Alphabet: "aAbB"},
		"two or more":       {Count: 1, Alphabet: "aA"},
		"twice":             {Count: 1, Alphabet: "A-Z0-9"},
		"U+0020":            {Count: 1, Alphabet: "ABCDEFGH "},
		"U+000A":            {Count: 1, Alphabet: "ABCDEFGH\n"},
		"at most 128":       {Count: 1, Pattern: strings.Repeat("#", 129)},
		"control character": {Count: 1, Pattern: "####\x00####"},
		"end with a space":  {Count: 1, Pattern: "######## "},
	} {
		_, err := NewGenerator(request)
		wantRefusal(t, err, problem.Invalid, mention)
	}
	_, err := NewGenerator(GenerateRequest{Count: MaxBatch + 1})
	wantRefusal(t, err, problem.TooLarge, "split")
}

func TestRudeWordsAreSeenAcrossDashesAndInDigits(t *testing.T) {
	for _, c := range []struct {
		code, pattern string
		rude          bool
	}{
		{"7FUC-K9WX", "####-####", true}, {"QW5H-7XYZ", "####-####", true}, {"X4 55Y", "## ###", false}, {"qfagz", "#####", true},
		{"CLASS-7XQ2", "CLASS-####", false}, {"TAS-SXQ2", "TAS-####", true}, {"7K2M-9Q4X", "####-####", false}, {"春甲乙丙", "春###", false},
	} {
		if spellsRude([]rune(c.code), []rune(c.pattern)) != c.rude {
			t.Errorf("%s is rude: %t", c.code, !c.rude)
		}
	}
}

func TestGeneratorDrawsAgainForARudeWord(t *testing.T) {
	g := must(NewGenerator(GenerateRequest{Count: 1, Alphabet: "FUCKSEX"})) // one code in thirty would have one
	for range 2000 {
		if code := g.Next(); regexp.MustCompile(`FUCK|SEX`).MatchString(strings.ReplaceAll(code, "-", "")) {
			t.Fatal(code)
		}
	}
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func wantRefusal(t *testing.T, err error, reason problem.Reason, mention string) {
	t.Helper()
	if problem.ReasonOf(err) != reason || !strings.Contains(err.Error(), mention) {
		t.Errorf("got %v, want %s with %q", err, reason, mention)
	}
}
