package rig

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"mime"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/go-chi/chi/v5"
	"github.com/santhosh-tekuri/jsonschema/v6"

	"doorbuster/internal/http/rest"
)

// description is /openapi.json, ready to judge answers.
type description struct {
	Paths map[string]map[string]struct {
		Responses map[string]struct {
			Content map[string]struct{ Schema json.RawMessage }
		}
	}

	routes   chi.Router
	mu       sync.Mutex
	compiler *jsonschema.Compiler
}

var described = sync.OnceValues(func() (*description, error) {
	text, d := rest.Description(), &description{routes: chi.NewRouter(), compiler: jsonschema.NewCompiler()}
	tree, err := jsonschema.UnmarshalJSON(bytes.NewReader(text))
	if err != nil {
		return nil, err
	}
	if err := json.Unmarshal(text, d); err != nil {
		return nil, err
	}
	if err := d.compiler.AddResource("openapi.json", tree); err != nil {
		return nil, err
	}
	d.compiler.AssertFormat()
	for path, methods := range d.Paths {
		for method := range methods {
			d.routes.Method(strings.ToUpper(method), path, http.NotFoundHandler())
		}
	}
	return d, nil
})

// Conforms says how an answer breaks /openapi.json.
func Conforms(request *http.Request, a Answer) error {
	d, err := described()
	if err != nil {
		return err
	}
	path, method, status := d.routes.Find(chi.NewRouteContext(), request.Method, request.URL.EscapedPath()), strings.ToLower(request.Method), strconv.Itoa(a.Status)
	if path == "" {
		return nil // a page, or no route
	}
	responses := d.Paths[path][method].Responses
	if _, listed := responses[status]; !listed && a.Status >= http.StatusBadRequest {
		status = "default"
	}
	response, listed := responses[status]
	if !listed {
		return errors.New("its status is not described")
	}
	if len(a.Body) == 0 && len(response.Content) == 0 {
		return nil
	}
	media, _, _ := mime.ParseMediaType(a.Header.Get("Content-Type"))
	if !slices.ContainsFunc(slices.Collect(maps.Keys(response.Content)), func(described string) bool { return strings.HasPrefix(described, media) }) {
		return fmt.Errorf("its type %q is not described", media)
	}
	if media != "application/json" && media != "application/problem+json" {
		return nil
	}
	return d.validate(a.Body, "paths", path, method, "responses", status, "content", media, "schema")
}

// ConformsAsDelivery says how the body of a webhook's request breaks /openapi.json.
func ConformsAsDelivery(body []byte) error {
	d, err := described()
	if err != nil {
		return err
	}
	return d.validate(body, "webhooks", "events", "post", "requestBody", "content", "application/json", "schema")
}

func (d *description) validate(body []byte, place ...string) error {
	for i := range place {
		place[i] = url.PathEscape(strings.ReplaceAll(place[i], "/", "~1"))
	}
	d.mu.Lock()
	schema, err := d.compiler.Compile("openapi.json#/" + strings.Join(place, "/"))
	d.mu.Unlock()
	if err != nil {
		return err
	}
	value, err := jsonschema.UnmarshalJSON(bytes.NewReader(body))
	if err != nil {
		return err
	}
	return schema.Validate(value)
}
