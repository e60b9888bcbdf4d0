package rest

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"reflect"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/danielgtaylor/huma/v2"

	"doorbuster/internal/coupon"
	"doorbuster/internal/kit/problem"
)

// fields is a coupon's definition, or the part of it that a request names. It
// is read here and not by huma, because an edit must tell null from absent.
type fields map[string]json.RawMessage

func readFields(x *exchange) (f fields, err error) {
	body, err := io.ReadAll(x.limitedBody(jsonLimit))
	if errors.Is(err, jsonLimit.refusal) {
		return nil, err
	}
	if err == nil && !utf8.Valid(body) {
		err = errors.New("it is not UTF-8")
	}
	if err == nil {
		err = json.Unmarshal(bytes.TrimPrefix(body, []byte("\ufeff")), &f)
	}
	if _, otherType := errors.AsType[*json.UnmarshalTypeError](err); otherType || err == nil && f == nil {
		err = errors.New("it is another kind of value")
	}
	if err != nil {
		return nil, NewProblem(problem.New(problem.Invalid, "the body must be a JSON object: %v", err)).WithStatus(http.StatusBadRequest)
	}
	return f, nil
}

func (f fields) without(name string) fields {
	delete(f, name)
	return f
}

// applyTo replaces each field that f names. null stands for its default.
func (f fields) applyTo(d *coupon.Definition) error {
	defaults := coupon.Defaults()
	for _, name := range slices.Sorted(maps.Keys(f)) {
		field, found := d.Field(name)
		if !found {
			return problem.New(problem.Invalid, "unknown field %.80q; a coupon has %s", name, strings.Join(coupon.FieldNames(), ", "))
		}
		byDefault, _ := defaults.Field(name)
		field.Set(byDefault)
		decoder := json.NewDecoder(bytes.NewReader(f[name]))
		decoder.DisallowUnknownFields()
		err := decoder.Decode(field.Addr().Interface())
		if err == nil {
			_, err = json.Marshal(field.Interface()) // Go reads some times that it cannot write, such as those at +24:00
		}
		if err != nil {
			return problem.New(problem.Invalid, "%s: %s", problem.Field(name), expectation(field.Type(), err))
		}
	}
	return nil
}

func expectation(t reflect.Type, err error) string {
	if _, nested := errors.AsType[*time.ParseError](err); nested || t == reflect.TypeFor[*time.Time]() {
		return timeExample
	}
	mismatch, ok := errors.AsType[*json.UnmarshalTypeError](err)
	if !ok {
		return strings.TrimPrefix(err.Error(), "json: ")
	}
	wanted := map[reflect.Kind]string{
		reflect.String: "a string", reflect.Bool: "true or false", reflect.Slice: "a list", reflect.Struct: "an object",
	}[mismatch.Type.Kind()]
	return fmt.Sprintf("expected %s, not this %.40s", cmp.Or(wanted, "a whole number"), mismatch.Value)
}

// definitionBody describes the body that readFields reads.
func (a *api) definitionBody(required ...string) *huma.RequestBody {
	schema := huma.SchemaFromType(a.huma.OpenAPI().Components.Schemas, reflect.TypeFor[struct {
		ID string `json:"id" doc:"1 to 64 of A-Z a-z 0-9 - _"`
		coupon.Definition
	}]())
	for name, property := range schema.Properties {
		if name != "id" && name != "name" {
			schema.Properties[name] = orNull(property)
		}
	}
	schema.Required = required
	return &huma.RequestBody{Required: true, Content: map[string]*huma.MediaType{"application/json": {Schema: schema}}}
}
