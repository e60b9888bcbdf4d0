package cli

import (
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"doorbuster/internal/coupon"
)

// found returns what the pattern's first group matches in text.
func found(text, pattern string) (matches []string) {
	for _, m := range regexp.MustCompile(pattern).FindAllStringSubmatch(text, -1) {
		matches = append(matches, m[1])
	}
	return matches
}

// The API and the SQL are made from the definition. The others are written by hand.
func TestCouponFieldsAgreeEverywhere(t *testing.T) {
	read := func(name string) string {
		text, err := os.ReadFile("../../" + name)
		if err != nil {
			t.Fatal(err)
		}
		return string(text)
	}

	var flags []string
	for _, flag := range couponFlags {
		flags = append(flags, fieldOf(flag.name))
	}

	const console = "internal/http/web/assets/console/"
	inputs := found(read(console+"fields.js"), `(?m)^ +\["([a-z_]+)", "`)
	inputs = append(inputs, found(read(console+"coupon.js"), `patch\(\w+, \{ (\w+)`)...)         // pausing is a button
	inputs = append(inputs, found(read(console+"fields.js"), `export const (audience)Rules`)...) // a row for each audience
	for i, name := range inputs {
		if strings.HasPrefix(name, "round_") {
			inputs[i] = "rounds"
		}
		if strings.HasPrefix(name, "early_") {
			inputs[i] = "early_access"
		}
	}
	inputs = slices.DeleteFunc(inputs, func(name string) bool { return name == "id" })
	inputs = append(inputs, "reveal") // it has no effect, and is only still accepted

	var documented []string
	for _, table := range found(read("docs/integrating/api.md"), `(?s)\| field \| default \| meaning \|(.*?)\n\n`) {
		for _, cell := range found(table, `(?m)^\| (.*?) \|`) {
			documented = append(documented, found(cell, "`(\\w+)`")...)
		}
	}

	want := slices.Sorted(slices.Values(coupon.FieldNames()))
	for where, names := range map[string][]string{"the command line": flags, "the console": inputs, "docs/integrating/api.md": documented} {
		slices.Sort(names)
		if got := slices.Compact(names); !slices.Equal(got, want) {
			t.Errorf("%s has\n%v, and a coupon has\n%v", where, got, want)
		}
	}
}
