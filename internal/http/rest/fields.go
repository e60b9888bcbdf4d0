package rest

import (
	"cmp"
	"maps"
	"regexp"
	"slices"

	"github.com/danielgtaylor/huma/v2"

	"doorbuster/internal/kit/problem"
)

var (
	leadingName = regexp.MustCompile(`^"?(\w+)`)
	queryName   = regexp.MustCompile(`\?(\w+)=`)
)

// codeForStaff gives the refusals of admin routes their code and field. Elsewhere a
// body's code is a coupon's, and a program could take a refusal's for one.
func (a *api) codeForStaff(hc huma.Context, _ string, body any) (any, error) {
	p, refused := body.(*Problem)
	if !refused || !slices.Contains(hc.Operation().Tags, "admin") {
		return body, nil
	}
	p.Code = cmp.Or(p.Code, string(p.Reason))
	if p.Field == "" && p.Reason != problem.NotFound {
		p.Field = fieldIn(p.Detail, a.inputsOf(hc.Operation()))
	}
	return p, nil
}

// fieldIn goes by how refusals are worded: they begin with their field, or write a parameter like ?column=.
func fieldIn(detail string, inputs []string) string {
	for _, pattern := range []*regexp.Regexp{leadingName, queryName} {
		if match := pattern.FindStringSubmatch(detail); match != nil && slices.Contains(inputs, match[1]) {
			return match[1]
		}
	}
	return ""
}

func (a *api) inputsOf(o *huma.Operation) (names []string) {
	for _, param := range o.Parameters {
		names = append(names, param.Name)
	}
	slot := a.slotOf(o)
	if slot == nil || (*slot).RequestBody == nil || (*slot).RequestBody.Content["application/json"] == nil {
		return names
	}
	schema := (*slot).RequestBody.Content["application/json"].Schema
	if schema.Ref != "" {
		schema = a.huma.OpenAPI().Components.Schemas.SchemaFromRef(schema.Ref)
	}
	return slices.AppendSeq(names, maps.Keys(schema.Properties))
}
