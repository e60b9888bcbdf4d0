package records_test

import (
	"strings"
	"testing"

	"doorbuster/e2e/rig"
)

func TestARefusalNamesItsFieldAndItsInputs(t *testing.T) {
	t.Parallel()
	api := rig.New(t).Serve()
	api.Sale("tea", "", 0)
	for _, c := range []struct{ method, path, body, field, inputs string }{
		{"PATCH", "coupons/tea", `{"starts_at": "2030-01-02T00:00:00Z", "ends_at": "2030-01-01T00:00:00Z"}`, "ends_at", "ends_at starts_at"},
		{"PATCH", "coupons/tea", `{"rounds": {"at": ["25:00"], "units": 1}}`, "rounds", "rounds.at"},
		{"PATCH", "coupons/tea", `{"shards": "many"}`, "shards", "shards"},
		{"PATCH", "coupons/tea", `{"{name}": 1}`, "", ""},
		{"POST", "coupons/tea/batches?header=maybe", "A\n", "header", "header"},
		{"POST", "keys", `{"name": "x", "role": "king"}`, "role", "role"},
	} {
		p := refusal(api.Admin().Do(c.method, "/v1/admin/"+c.path, c.body))
		var inputs []string
		for _, part := range p.Parts {
			if part.Input != "" {
				inputs = append(inputs, part.Input)
			}
		}
		equal(t, c.body+": the field", p.Field, c.field)
		equal(t, c.body+": the inputs", strings.Join(inputs, " "), c.inputs)
		equal(t, c.body+": the parts", p.Parts.String(), p.Detail)
	}
}
