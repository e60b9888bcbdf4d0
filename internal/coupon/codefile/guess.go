package codefile

import (
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"doorbuster/internal/coupon/code"
)

// guessHeader decides whether a column without a known header has one at all.
func guessHeader(head []row, column int, opts Options) (int, error) {
	top := slices.IndexFunc(head, func(r row) bool { return r.cell(column) != "" })
	if opts.headerIs(true) {
		top = max(top, topIndex(head))
		for top+1 < len(head) && hasSpace(head[top+1].cell(column)) && standsOut(head[top+1].cell(column), values(head[top+2:], column)) {
			top++ // what came before was a title
		}
		return top, nil
	}
	first, below := head[top].cell(column), values(head[top+1:], column)
	wordsOnly := len(head[top].filled()) > 1 && !slices.ContainsFunc(head[top].cells, hasDigit)
	switch {
	case opts.Subject.rank(first) == generic && (hasLower(first) || standsOut(first, below)):
		return top, nil
	case len(head[top].filled()) > 1 && !standsOut(first, below) && headsNumbers(head[top:]): // REF above APPLE, but AMOUNT above 10
	case topIndex(head) <= top && (!standsOut(first, below) || opts.Subject == Users && isLogin(first, below)):
		return -1, nil
	case wordsOnly || opts.Subject == Codes && strings.HasSuffix(strings.ToLower(first), " code"):
		return top, nil
	}
	return 0, maybeHeader(head[top], column, opts.Subject)
}

// headsNumbers reports whether some word in the first row has only numbers below it.
func headsNumbers(rows []row) bool {
	return slices.ContainsFunc(rows[0].filled(), func(column int) bool {
		below := values(rows[1:], column)
		return !hasDigit(rows[0].cells[column]) && len(below) > 0 && len(indexes(below, hasDigit)) == len(below)
	})
}

// isLogin allows for user ids being less alike than codes: alice may head u1 and u2.
func isLogin(first string, below []string) bool {
	return first == strings.ToLower(first) && isASCII(first) && !hasSpace(first) && !allDigits(below[0])
}

// readsAsHeader tells "Promo code" from PROMOCODE, which may well be one.
func readsAsHeader(text string) bool {
	return hasLower(text) || hasSpace(text) || !isASCII(text) || text == "CODE" || strings.HasSuffix(text, "_CODE")
}

// standsOut reports whether first is more like words than like the values below
// it. A random code may lack digits by chance, but then it has their length.
func standsOut(first string, below []string) bool {
	initial, _ := utf8.DecodeRuneInString(legible(first))
	if len(below) == 0 || !unicode.IsLetter(initial) && initial != '#' {
		return false
	}
	none := func(has func(string) bool) bool { return !slices.ContainsFunc(below, has) }
	if hasSpace(first) && 2*len(indexes(below, hasSpace)) < len(below) {
		return true
	}
	if hasDigit(first) {
		return false
	}
	numbered := 2*len(indexes(below, hasDigit)) > len(below)
	ownLength := none(func(v string) bool { return len(v) == len(first) })
	uniform := len(below) >= 3 && none(func(v string) bool { return len(v) != len(below[0]) })
	switch {
	case !isASCII(first):
		return none(func(v string) bool { return !isASCII(v) }) || numbered && ownLength
	case hasLower(first) && none(hasLower):
		return numbered || ownLength || unicode.IsUpper(initial) && !slices.Contains(below, code.Fold(first))
	default:
		return numbered && ownLength && (uniform || hasLower(first))
	}
}
