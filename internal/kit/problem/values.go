package problem

import (
	"fmt"
	"slices"
	"strings"
)

// MaxExamples bounds the examples of one finding.
const MaxExamples = 3

// Values are what the detail of a refusal says, as data.
type Values struct {
	Finding  string    `json:"finding,omitzero" doc:"What was found, without its examples and its remedy."`
	Count    int64     `json:"count,omitzero" doc:"How often it was found."`
	Examples []Example `json:"examples,omitzero" nullable:"false"`
	Columns  []Column  `json:"columns,omitzero" nullable:"false" doc:"The columns that the parameter in field could choose."`
	Limit    int       `json:"limit,omitzero" doc:"The limit that was passed."`
}

// Example is a piece of the caller's file.
type Example struct {
	Line int    `json:"line,omitzero"`
	Text string `json:"text,omitzero"`
}

// Column is a column of the caller's file.
type Column struct {
	Position int    `json:"position" doc:"From 1."`
	Name     string `json:"name"`
}

// With returns a copy of e with its values.
func (e *Error) With(v Values) *Error {
	valued := *e
	valued.Values = &v
	return &valued
}

// Doubt returns the refusal of something that is probably wrong. If the caller has accepted its code, it adds a warning instead.
func (a *Advice) Doubt(code string, v Values, accepted []string) error {
	var examples []string
	for _, e := range v.Examples {
		examples = append(examples, strings.TrimSuffix(fmt.Sprintf("line %d: %q", e.Line, e.Text), `: ""`))
	}
	found := strings.TrimSuffix(fmt.Sprintf("%s: %d (%s)", v.Finding, v.Count, strings.Join(examples, "; ")), " ()")
	if slices.Contains(accepted, code) {
		a.Warn(code, "", "%s.", found)
		return nil
	}
	return New(Invalid, "%s. Nothing was stored. Mend the file, or add %s if it is right as it is.", found, Param("accept", code)).Coded(code, "accept").With(v)
}
