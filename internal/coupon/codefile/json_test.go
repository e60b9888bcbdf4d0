package codefile

import (
	"strings"
	"testing"
)

func TestJSONLists(t *testing.T) {
	runCases(t, Codes, []fileCase{
		{name: "request", file: "\ufeff {\"codes\": [\" A1 \", \"code\", \"\\u00e9\\\"\", 42]}\n", codes: `A1 / code / é" / 42`, lines: []int{1, 2, 3, 4}},
		{name: "array", file: `["007"]`, codes: "007"},
		{name: "records", file: `[{"id": 1, "couponCode": "A1"}, {"couponCode": "B2"}]`, codes: "A1 / B2", column: "couponCode"},
		{name: "lines", file: "{\"unit\":1,\"code\":\"A1\"}\n{\"unit\":2,\"code\":\"B2\"}\n", codes: "A1 / B2", column: "code"},
		{name: "chosen field", file: `[{"a": "A1", "b": "B2"}]`, pick: "b", codes: "B2", column: "b"},

		{name: "field in doubt", file: `[{"a": "A1", "b": "B2"}]`, refusal: "?column="},
		{name: "field missing", file: `[{"code": "A1"}, {}]`, refusal: "item 2"},
		{name: "no items", file: `{"codes": []}`, refusal: "holds no codes"},
		{name: "no fields", file: `{}`, refusal: "exactly one"},
		{name: "unknown field", file: `{"code": ["A1"]}`, refusal: `Unknown field "code"`},
		{name: "field after the list", file: `{"codes": ["A1"], "online": true}`, refusal: `"online"`},
		{name: "a record without a code", file: `{"code": null, "n": 1} {"code": "A1", "n": 2}`, codes: "A1", column: "code", warning: "nothing in"},
		{name: "not a list", file: `{"codes": "A1"}`, refusal: "array"},
		{name: "empty item", file: `["A1", " "]`, refusal: "item 2", names: "empty"},
		{name: "null item", file: `[null]`, refusal: "must be a string"},
		{name: "long number", file: `[12345678901234567000]`, refusal: "must be a string"},
		{name: "control", file: `["A\u00001"]`, refusal: "U+0000"},
		{name: "half a character", file: `["A\ud83d"]`, refusal: "UTF-8"},
		{name: "unclosed", file: `{"codes": ["A1"]`, refusal: "cut off"},
		{name: "two lists", file: `["A1"]["B2"]`, refusal: "follows"},
		{name: "quotes eaten by a shell", file: `{codes:[A1]}`, refusal: "malformed"},
		{name: "huge item", file: `["` + strings.Repeat("a", 2*maxRowBytes) + `"]`, refusal: "longer than"},
	})
}
