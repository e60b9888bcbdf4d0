package rest

import (
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"testing"
)

func decode(t *testing.T, text []byte) (tree any) {
	t.Helper()
	if err := json.Unmarshal(text, &tree); err != nil {
		t.Fatal(err)
	}
	return tree
}

// excused are the differences that no program written against a release can meet, and those that the changelog names.
var excused = regexp.MustCompile(strings.Join([]string{
	`OrderVoucher/required lacks (id|status|claimed_at)$`,       // only for a shared code
	`requestBody/.*/required lacks`,                             // a request may leave more out
	`codes/lookup/post/security lacks map\[admin:\[editor\]\]$`, // a lower role is enough
	`GrantInputBody/required lacks user_id$`,                    // a request may name a list instead
	`/grants/post/responses/200/.*/\$ref was .* and is <nil>$`,  // only a request that names a list gets a job

	`SupportShopper/required lacks balance$`, // only for a narrow key

	`FleetInstance/properties/terms/`, // what an instance could enforce beside other builds

	// The release described these wrongly.
	`Quan(Batch|Claim)/required lacks`,
	`(id|Id)/(type was integer and is string|type lacks integer|format was int64 and is <nil>)$`,
	`/audience/\$ref was .* and is <nil>$`,
	`/v1/admin/coupons(/\{id\})?/\w+/requestBody/.*/type was \w+ and is \[\w+ null\]$`,
}, "|"))

// testdata holds the description of each release, as it was served.
func TestDescriptionOnlyGrows(t *testing.T) {
	releases, _ := filepath.Glob("testdata/openapi-*.json")
	if len(releases) == 0 {
		t.Fatal("there is no released description")
	}
	for _, name := range releases {
		released, err := os.ReadFile(name)
		if err != nil {
			t.Fatal(err)
		}
		for _, b := range breaks(decode(t, released), decode(t, Description())) {
			if !excused.MatchString(b) {
				t.Errorf("%s: %s", name, b)
			}
		}
	}
}

func TestBreaksAreFound(t *testing.T) {
	const released = `{"paths": {"/a": {"post": {
		"summary": "A", "parameters": [{"name": "x", "in": "query", "schema": {"enum": ["p", "q"]}}],
		"requestBody": {"$ref": "#/components/schemas/In"}, "responses": {"200": {"$ref": "#/components/schemas/Out"}}}}},
		"components": {"schemas": {
			"In": {"properties": {"n": {"type": "integer"}}, "required": ["n"]},
			"Out": {"properties": {"description": {"type": "string"}}, "required": ["description"]}}}}`
	for _, c := range []struct {
		name, from, to string
		breaks         bool
	}{
		{"other words", `"A"`, `"B"`, false},
		{"a new value", `"q"]`, `"q", "r"]`, false},
		{"a new optional parameter", `"parameters": [`, `"parameters": [{"name": "y", "in": "query"}, `, false},
		{"a new field of an answer", `["description"]`, `["description", "more"]`, false},
		{"a lost route", `"/a"`, `"/b"`, true},
		{"a lost value", `, "q"]`, `]`, true},
		{"a lost field", `"description": {`, `"text": {`, true},
		{"another type", `"integer"`, `"string"`, true},
		{"a renamed schema", `Out`, `Result`, true},
		{"a new required field of a request", `["n"]`, `["n", "m"]`, true},
		{"a new required parameter", `"parameters": [`, `"parameters": [{"name": "y", "in": "query", "required": true}, `, true},
		{"a parameter that became required", `"name": "x"`, `"name": "x", "required": true`, true},
	} {
		now := strings.ReplaceAll(released, c.from, c.to)
		if got := breaks(decode(t, []byte(released)), decode(t, []byte(now))); (len(got) > 0) != c.breaks || now == released {
			t.Errorf("%s: got %q", c.name, got)
		}
	}
}

// breaks lists what a program written against the released description would trip over.
func breaks(released, now any) []string {
	found := lost("", released, now)
	asked := demands(released)
	for demand := range demands(now) {
		operation, _, _ := strings.Cut(demand, " needs ")
		if asked[operation] && !asked[demand] {
			found = append(found, demand)
		}
	}
	return found
}

// lost lists what released says and now does not, prose aside. Lists count as sets.
func lost(at string, released, now any) (found []string) {
	switch was := released.(type) {
	case map[string]any:
		is, _ := now.(map[string]any)
		for _, key := range slices.Sorted(maps.Keys(was)) {
			_, isText := was[key].(string)
			if !isText || !slices.Contains([]string{"description", "summary", "version"}, key) {
				found = append(found, lost(at+"/"+key, was[key], is[key])...)
			}
		}
	case []any:
		is, _ := now.([]any)
		for _, item := range was {
			if !slices.ContainsFunc(is, func(other any) bool { return len(lost(at, item, other)) == 0 }) {
				found = append(found, fmt.Sprintf("%s lacks %v", at, item))
			}
		}
	default:
		if !reflect.DeepEqual(released, now) {
			found = append(found, fmt.Sprintf("%s was %v and is %v", at, released, now))
		}
	}
	return found
}

// demands holds each operation, and each thing that a request for it must have.
func demands(description any) map[string]bool {
	all := make(map[string]bool)
	paths, _ := member(description, "paths").(map[string]any)
	for path, item := range paths {
		methods, _ := item.(map[string]any)
		for method, o := range methods {
			all[method+" "+path] = true
			collectDemands(all, description, method+" "+path, []any{member(o, "parameters"), member(o, "requestBody")})
		}
	}
	return all
}

func collectDemands(all map[string]bool, description any, operation string, node any) {
	list, _ := node.([]any)
	for _, item := range list {
		collectDemands(all, description, operation, item)
	}
	object, _ := node.(map[string]any)
	if ref, ok := object["$ref"].(string); ok {
		collectDemands(all, description, operation, member(description, strings.Split(ref, "/")[1:]...))
	}
	if object["required"] == true {
		all[fmt.Sprint(operation, " needs ", object["in"], object["name"])] = true
	}
	fields, _ := object["required"].([]any)
	for _, field := range fields {
		all[fmt.Sprint(operation, " needs ", field)] = true
	}
	for key, child := range object {
		if key != "properties" {
			collectDemands(all, description, operation, child)
		}
	}
	properties, _ := object["properties"].(map[string]any)
	for name, property := range properties { // what a new optional field needs is no new demand
		all[operation+"."+name] = true
		collectDemands(all, description, operation+"."+name, property)
	}
}

func member(node any, path ...string) any {
	for _, key := range path {
		object, _ := node.(map[string]any)
		node = object[key]
	}
	return node
}
