package code

import (
	"bytes"
	"slices"
	"strings"
	"unicode"

	goaway "github.com/TwiN/go-away"
)

// rudeWords are those of a profanity filter, with slurs that it lacks and what is left of
// some words in an alphabet without I and O. They are listed under their first three letters.
var rudeWords = func() map[[3]byte][]string {
	const more = "fck fuk fuq fvck fkn phuk cnt kunt cvnt sht shyt dck dyck cck kkk ngr nggr ngga negr nig fgt kyke kike spic chink gook paki wop " +
		"jap jew gay homo tranny hitler hure arsch fick puta mrd merde tit twt wtf kys xxx pedo semen sperm suck kum damn"
	words := make(map[[3]byte][]string)
	for _, word := range slices.Concat(goaway.DefaultProfanities, strings.Fields(more)) {
		word = strings.ToUpper(word)
		words[[3]byte([]byte(word))] = append(words[[3]byte([]byte(word))], word)
	}
	return words
}()

// digitLetters are the letters that 0 to 9 are read as.
const digitLetters = "OIZEASGTBG"

// spellsRude reads a code across its dashes and spaces, with digits as letters. A word counts if some
// of it was drawn, since the shop's own pattern cannot be drawn again, and if it is more than a number.
func spellsRude(code, pattern []rune) bool {
	var text, kinds = make([]byte, 0, MaxLength), make([]byte, 0, MaxLength)
	const drawn, letter = 1, 2
	for i, r := range code {
		var kind byte
		if pattern[i] == placeholder {
			kind = drawn
		}
		switch {
		case '0' <= r && r <= '9':
			text, kinds = append(text, digitLetters[r-'0']), append(kinds, kind)
		case unicode.IsLetter(r):
			text, kinds = append(text, byte(min(unicode.ToUpper(r), unicode.MaxASCII))), append(kinds, kind|letter) //nolint:gosec // it is bounded
		}
	}
	for at := 0; at+3 <= len(text); at++ {
		for _, word := range rudeWords[[3]byte(text[at:])] {
			var kind byte
			for i := at; i < min(at+len(word), len(text)); i++ {
				kind |= kinds[i]
			}
			if kind == drawn|letter && bytes.HasPrefix(text[at:], []byte(word)) {
				return true
			}
		}
	}
	return false
}
