package rest

import (
	"cmp"
	"net/http"
	"net/http/httptest"
	"reflect"
	"slices"
	"strings"
	"time"

	"github.com/danielgtaylor/huma/v2"
	"github.com/go-chi/chi/v5"

	"doorbuster/internal/kit/buildinfo"
	"doorbuster/internal/notify/webhook"
)

// Description returns what /openapi.json serves.
func Description() []byte {
	router, answer := chi.NewRouter(), httptest.NewRecorder()
	Mount(router, Config{})
	router.ServeHTTP(answer, httptest.NewRequest(http.MethodGet, "/openapi.json", nil)) //nolint:noctx // nothing is sent
	return answer.Body.Bytes()
}

func describe() huma.Config {
	config := huma.DefaultConfig("Doorbuster", buildinfo.Version())
	config.DocsPath, config.SchemasPath, config.CreateHooks = "", "", nil // the docs page would load from a CDN
	config.Info.License = &huma.License{Name: "MIT", Identifier: "MIT"}
	config.Components.Schemas = newSchemas()
	config.Components.SecuritySchemes = map[string]*huma.SecurityScheme{
		"shopper": {Type: "http", Scheme: "bearer", BearerFormat: "JWT", Description: "The shop's own token; sub is the user."},
		"service": {Type: "http", Scheme: "bearer", Description: "The service key."},
		"admin":   {Type: "http", Scheme: "bearer", Description: "The admin key, or a key issued with it."},
	}
	return config
}

// completeDescription adds what huma cannot see in the routes' types.
func (a *api) completeDescription() {
	doc := a.huma.OpenAPI()
	doc.Servers = []*huma.Server{{URL: cmp.Or(a.PathPrefix, "/")}}
	doc.Webhooks = map[string]*huma.PathItem{"events": {Post: &huma.Operation{
		OperationID: "hear-events", Summary: "Events, in batches and at least once, signed as Standard Webhooks are",
		Security: []map[string][]string{},
		Parameters: []*huma.Param{
			textParam("header", "webhook-id", "The same for each attempt.", true),
			textParam("header", "webhook-timestamp", "Unix seconds.", true),
			textParam("header", "webhook-signature", "One or more signatures, with spaces between them.", true),
		},
		RequestBody: &huma.RequestBody{Required: true, Content: jsonContent(a.deliverySchema())},
		Responses:   map[string]*huma.Response{"2XX": {Description: "Accepted"}, "4XX": {Description: "Not accepted: it is sent again later"}},
	}}}
	refusal := &huma.Response{Description: "A refusal", Content: map[string]*huma.MediaType{problemType: {Schema: schemaOf[Problem](a)}}}
	for _, item := range doc.Paths {
		for _, o := range slices.DeleteFunc([]*huma.Operation{item.Get, item.Head, item.Post, item.Put, item.Patch, item.Delete}, func(o *huma.Operation) bool { return o == nil }) {
			o.Responses["default"], o.Responses["4XX"] = refusal, refusal
			if answer := o.Responses["200"]; answer != nil && answer.Headers["Cache-Control"] != nil {
				o.Responses["304"] = &huma.Response{Description: "As for the tag in If-None-Match"}
			}
		}
	}
	schemas := doc.Components.Schemas
	for name, schema := range schemas.Map() {
		correct(schema, schemas.TypeFromRef(schemaPrefix+name))
	}
}

func (a *api) deliverySchema() *huma.Schema {
	schemas := a.huma.OpenAPI().Components.Schemas
	var events []*huma.Schema
	for _, kind := range webhook.EventKinds() {
		event, data := huma.SchemaFromType(schemas, reflect.TypeFor[struct {
			ID        string    `json:"id"`
			Type      string    `json:"type"`
			Timestamp time.Time `json:"timestamp"`
		}]()), huma.SchemaFromType(schemas, kind.Data)
		correct(data, kind.Data)
		for _, name := range kind.Types {
			event.Properties["type"].Enum = append(event.Properties["type"].Enum, name)
		}
		event.Properties["data"], event.Required = data, append(event.Required, "data")
		events = append(events, event)
	}
	list := &huma.Schema{Type: huma.TypeArray, Items: &huma.Schema{OneOf: events}}
	return &huma.Schema{Type: huma.TypeObject, Required: []string{"events"}, Properties: map[string]*huma.Schema{"events": list}}
}

// correct makes a struct's schema say what encoding/json writes: a number as a string where its tag asks for that, and null for a missing object.
func correct(schema *huma.Schema, t reflect.Type) {
	for t.Kind() == reflect.Pointer {
		t = t.Elem()
	}
	for _, field := range reflect.VisibleFields(t) {
		name, options, _ := strings.Cut(field.Tag.Get("json"), ",")
		switch property := schema.Properties[name]; {
		case property == nil:
		case strings.HasPrefix(options, "string"):
			property.Type, property.Format = huma.TypeString, ""
		case property.Ref != "" && field.Type.Kind() == reflect.Pointer && options == "":
			schema.Properties[name] = orNull(property)
		}
	}
}

func orNull(schema *huma.Schema) *huma.Schema {
	if schema.Ref != "" {
		return &huma.Schema{Description: schema.Description, OneOf: []*huma.Schema{{Ref: schema.Ref}, {Type: "null"}}}
	}
	schema.Nullable = schema.Type != ""
	if schema.Enum != nil {
		schema.Enum = append(schema.Enum, nil)
	}
	return schema
}
