package problem

import (
	"fmt"
	"regexp"
	"strings"
)

// Sentence is the text of a refusal or a warning, in parts. It keeps the names of inputs
// apart from the words round them, so that a form can show its own labels instead.
type Sentence []Part

// Part is some words, or the name of an input.
type Part struct {
	Text  string `json:"text" doc:"As the detail has it."`
	Input string `json:"input,omitzero" doc:"The field or parameter that the text names. A dot leads to a field inside another."`
	Value string `json:"value,omitzero" doc:"The value that the text suggests for it."`
}

// Field names a field of a body, such as "starts_at" or "rounds.units".
func Field(name string) Sentence {
	return Sentence{{Text: strings.ReplaceAll(name, ".", ": "), Input: name}}
}

// Param names a parameter of a URL. value may be empty.
func Param(name, value string) Sentence {
	return Sentence{{Text: "?" + name + "=" + value, Input: name, Value: value}}
}

// placeholder matches {field}, {?parameter=value}, or a verb of package fmt.
var placeholder = regexp.MustCompile(`\{([a-z_.]+)\}|\{\?(\w+)=([\w-]*)\}|%[^a-zA-Z%]*[a-zA-Z%]`)

// Say formats a sentence as [fmt.Sprintf] does, but without argument indexes. In the format, {starts_at} is a
// [Field] and {?header=true} a [Param]. An argument that is a Sentence keeps its parts; any other is only ever words.
func Say(format string, args ...any) (s Sentence) {
	if false {
		_ = fmt.Sprintf(format, args...) // so that go vet checks the callers' formats
	}
	for {
		match := placeholder.FindStringSubmatch(format)
		if match == nil {
			return s.plus(Part{Text: format})
		}
		var words string
		words, format, _ = strings.Cut(format, match[0])
		s = s.plus(Part{Text: words})
		switch field, param, value := match[1], match[2], match[3]; {
		case field != "":
			s = s.plus(Field(field)...)
		case param != "":
			s = s.plus(Param(param, value)...)
		case match[0] == "%%":
			s = s.plus(Part{Text: "%"})
		default:
			s, args = s.plus(partsOf(match[0], args[0])...), args[1:]
		}
	}
}

func partsOf(verb string, arg any) Sentence {
	if inner, ok := arg.(Sentence); ok {
		return inner
	}
	return Sentence{{Text: fmt.Sprintf(verb, arg)}}
}

// plus appends parts, and joins words that meet.
func (s Sentence) plus(parts ...Part) Sentence {
	for _, p := range parts {
		if last := len(s) - 1; p.Input == "" && last >= 0 && s[last].Input == "" {
			s[last].Text += p.Text
		} else if p.Text != "" {
			s = append(s, p)
		}
	}
	return s
}

func (s Sentence) String() string {
	var text strings.Builder
	for _, p := range s {
		text.WriteString(p.Text)
	}
	return text.String()
}

// firstInput returns the first field or parameter that the sentence names, or "". For a field inside another, that is the outer one.
func (s Sentence) firstInput() string {
	for _, p := range s {
		if p.Input != "" {
			outer, _, _ := strings.Cut(p.Input, ".")
			return outer
		}
	}
	return ""
}
