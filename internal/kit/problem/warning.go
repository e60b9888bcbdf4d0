package problem

import (
	"slices"
)

// Warning is something that its reader might regret.
type Warning struct {
	Code   string   `json:"code" doc:"Stable, for programs."`
	Field  string   `json:"field,omitzero" doc:"The input that it is about."`
	Detail string   `json:"detail"`
	Parts  Sentence `json:"parts,omitzero" nullable:"false" doc:"The detail, with the names of inputs apart from its words."`
}

// Advice is the warnings of an answer.
type Advice struct {
	Warnings []string  `json:"warnings" nullable:"false"`
	Details  []Warning `json:"warning_details" nullable:"false" doc:"The same warnings, with their codes."`
}

// Advise returns advice with these warnings, all under one code.
func Advise(code string, details ...string) Advice {
	a := Advice{Warnings: []string{}, Details: []Warning{}}
	for _, detail := range details {
		a.Warn(code, "", "%s", detail)
	}
	return a
}

// Warn adds a warning that is formatted as by [Say], and leaves copies of a as they were. field may be empty.
func (a *Advice) Warn(code, field, format string, args ...any) {
	s := Say(format, args...)
	a.Warnings = append(slices.Clip(a.Warnings), s.String())
	a.Details = append(slices.Clip(a.Details), Warning{code, field, s.String(), s})
}

// Withdraw removes the warnings with these codes, and leaves copies of a as they were.
func (a *Advice) Withdraw(codes ...string) {
	kept := Advise("")
	for i, w := range a.Details {
		if !slices.Contains(codes, w.Code) {
			kept.Warnings, kept.Details = append(kept.Warnings, a.Warnings[i]), append(kept.Details, w)
		}
	}
	*a = kept
}
