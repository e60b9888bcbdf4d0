package main

import (
	"fmt"

	"golang.org/x/text/language"
	"golang.org/x/text/message"
)

// target is a bound on a result. The zero target is none.
type target struct {
	bound  float64
	atMost bool
}

func atLeast(bound float64) target { return target{bound, false} }
func atMost(bound float64) target  { return target{bound, true} }

func (t target) judge(result float64) (text, met string) {
	if t == (target{}) {
		return "", ""
	}
	sign, ok := "≥", result >= t.bound
	if t.atMost {
		sign, ok = "≤", result <= t.bound
	}
	return fmt.Sprint(sign, " ", t.bound), map[bool]string{true: "yes", false: "**no**"}[ok]
}

// compare prints a row whose result is ours over the baseline's.
func compare(what string, ours float64, baseline string, theirs float64, t target) {
	bound, met := t.judge(ours / theirs)
	fmt.Printf("| %s | %s | %s %s | %.3g × | %s | %s |\n", what, figure(ours), baseline, figure(theirs), ours/theirs, bound, met)
}

// measure prints a row with no baseline.
func measure(what string, ours float64, t target) {
	bound, met := t.judge(ours)
	fmt.Printf("| %s | %s | | | %s | %s |\n", what, figure(ours), bound, met)
}

// note prints a row with no target.
func note(what string, ours float64) { fmt.Printf("| %s | %s | | | | |\n", what, figure(ours)) }

func figure(v float64) string {
	if v < 100 {
		return fmt.Sprintf("%.4g", float64(int64(v*100))/100)
	}
	return message.NewPrinter(language.English).Sprintf("%.0f", v)
}
