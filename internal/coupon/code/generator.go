package code

import (
	"cmp"
	"crypto/rand"
	"math"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"doorbuster/internal/kit/problem"
)

// What a GenerateRequest leaves out.
const (
	DefaultPattern  = "####-####-####"
	DefaultAlphabet = "23456789ABCDEFGHJKMNPQRSTUVWXYZ" // no 0, O, 1, I or L
)

const (
	placeholder = '#'
	maxAlphabet = 256 // one random byte picks a character

	// A guess may hit a code of the batch once in minGuesses tries at most. A
	// smaller batch than minCounted counts as that many: patterns get reused.
	minGuesses = 100_000
	minCounted = 100
)

// GenerateRequest asks for random codes.
type GenerateRequest struct {
	Count    int    `json:"count"`
	Pattern  string `json:"pattern,omitempty"` // each # becomes a character of the alphabet
	Alphabet string `json:"alphabet,omitempty"`
}

// Generator draws codes from crypto/rand. It is not safe for concurrent use.
type Generator struct {
	pattern  []rune
	alphabet []rune
	fair     int // random bytes from here up would favour the alphabet's start
	random   [4096]byte
	unused   []byte // of random
	code     []rune
}

// NewGenerator refuses a request that is malformed or whose codes could be guessed.
func NewGenerator(request GenerateRequest) (*Generator, error) {
	pattern, alphabet := cmp.Or(request.Pattern, DefaultPattern), cmp.Or(request.Alphabet, DefaultAlphabet)
	switch {
	case request.Count < 1:
		return nil, invalid(`{count} must be from 1 to %d.`, MaxBatch)
	case request.Count > MaxBatch:
		return nil, ErrTooMany
	case pattern != Clean(pattern):
		return nil, invalid(`{pattern} must not start or end with a space.`)
	case !Printable(pattern):
		return nil, invalid(`{pattern} must be at most %d characters, none of them an invisible or control character.`, MaxLength)
	}
	if err := checkAlphabet([]rune(alphabet)); err != nil {
		return nil, err
	}
	if err := checkOdds(request.Count, pattern, alphabet); err != nil {
		return nil, err
	}
	g := &Generator{pattern: []rune(pattern), alphabet: []rune(alphabet)}
	g.fair = maxAlphabet - maxAlphabet%len(g.alphabet)
	return g, nil
}

func checkAlphabet(alphabet []rune) error {
	if len(alphabet) > maxAlphabet {
		return invalid(`{alphabet} has %d characters; the most is %d.`, len(alphabet), maxAlphabet)
	}
	for i, r := range alphabet {
		if r == ' ' || r == utf8.RuneError || !unicode.IsPrint(r) || unicode.IsMark(r) {
			return invalid(`{alphabet} holds %U; use visible characters only.`, r)
		}
		if slices.Contains(alphabet[:i], r) {
			return invalid(`{alphabet} holds %q twice; list each character once, without ranges.`, r)
		}
	}
	return nil
}

// checkOdds counts a and A as one character, as look-ups do by default.
func checkOdds(count int, pattern, alphabet string) error {
	distinct := len(slices.Compact(slices.Sorted(slices.Values([]rune(Fold(alphabet))))))
	if distinct < 2 {
		return invalid(`{alphabet} needs two or more characters that differ in more than case.`)
	}
	needed := 0
	for math.Pow(float64(distinct), float64(needed)) < float64(max(count, minCounted))*minGuesses {
		needed++
	}
	if have := strings.Count(pattern, string(placeholder)); have < needed {
		return invalid(`{pattern} is so small that codes could be guessed: %d codes from %d characters need %d or more #, and it has %d.`, count, distinct, needed, have)
	}
	return nil
}

// Next returns a random code that spells nothing rude, unless the alphabet leaves hardly
// another. It never runs out and may repeat itself: the caller draws again for each duplicate.
func (g *Generator) Next() string {
	const maxDraws = 100
	for range maxDraws {
		g.code = g.code[:0]
		for _, r := range g.pattern {
			if r == placeholder {
				r = g.draw()
			}
			g.code = append(g.code, r)
		}
		if !spellsRude(g.code, g.pattern) {
			break
		}
	}
	return string(g.code)
}

func invalid(format string, args ...any) error { return problem.New(problem.Invalid, format, args...) }

func (g *Generator) draw() rune {
	for {
		if len(g.unused) == 0 {
			g.unused = g.random[:]
			_, _ = rand.Read(g.unused) // documented never to fail
		}
		n := int(g.unused[0])
		g.unused = g.unused[1:]
		if n < g.fair {
			return g.alphabet[n%len(g.alphabet)]
		}
	}
}
