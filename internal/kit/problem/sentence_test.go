package problem

import (
	"slices"
	"testing"
)

func TestARefusalKeepsItsInputsApartFromItsWords(t *testing.T) {
	e := New(Invalid, `{rounds.units} is %d%%, not %q; %s, like {"a": 1}`, 5, "{name} %s", Say("choose {?header=true}"))
	want := Sentence{
		{Text: "rounds: units", Input: "rounds.units"}, {Text: ` is 5%, not "{name} %s"; choose `},
		{Text: "?header=true", Input: "header", Value: "true"}, {Text: `, like {"a": 1}`},
	}
	if !slices.Equal(e.Sentence, want) || e.Field != "rounds" || e.Detail != `rounds: units is 5%, not "{name} %s"; choose ?header=true, like {"a": 1}` {
		t.Errorf("got %#v", e)
	}
}

func TestAnInputThatIsOnlyAdviceIsNotAtFault(t *testing.T) {
	if e := New(Expired, "the codes no longer work; move {valid_until} first"); e.Field != "" {
		t.Errorf("the field is %q", e.Field)
	}
}
