package rest

import (
	"reflect"
	"testing"
)

func TestRouteForKeysMustSayWhatItBelongsTo(t *testing.T) {
	for _, needs := range []access{viewer, {till: true}, {issuer: true}, viewer.of(pathCoupon), viewer.of(pathJob)} {
		func() {
			defer func() {
				if recover() == nil {
					t.Errorf("%+v was taken", needs)
				}
			}()
			needs.document(new(op("new", "GET /v1/admin/things/{thing}", "")))
		}()
	}
}

func TestWithinReachesThroughAnyShapeOfAnswer(t *testing.T) {
	type inner struct{ Why }
	answer := &struct {
		inner
		Absent *Why
		Lists  map[string][]*Why
		Body   any
	}{inner: inner{Why{"a"}}, Lists: map[string][]*Why{"": {{"b"}}}, Body: [1]Why{{"c"}}}
	if got := within[Why](reflect.ValueOf(answer)); !reflect.DeepEqual(got, []Why{{"a"}, {"b"}, {"c"}}) {
		t.Errorf("it found %v", got)
	}
}
