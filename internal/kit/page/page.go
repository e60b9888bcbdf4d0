// Package page cuts lists into pages behind opaque cursors. A cursor holds the
// sort key of the last item seen, so pages stay right while the list changes.
package page

import (
	"encoding/base64"
	"encoding/json"
	"slices"
	"strings"

	"doorbuster/internal/kit/problem"
)

const defaultLimit = 100

// Request asks for one page.
type Request struct {
	Limit  int    `query:"limit" minimum:"1" maximum:"1000" default:"100" doc:"The most items to return."`
	Cursor string `query:"cursor" doc:"The next of the page before."`
}

// Page is one part of a list.
type Page[T any] struct {
	Items []T     `json:"items" nullable:"false"`
	Next  *string `json:"next" doc:"The cursor of the next page, or null on the last."`
}

func (r Request) size() int {
	if r.Limit == 0 {
		return defaultLimit
	}
	return r.Limit
}

// Fetch is how many items to read: one more than fit, to learn whether a page follows.
func (r Request) Fetch() int { return r.size() + 1 }

// After returns the sort key in the request's cursor, or start if it has none.
func After[K any](r Request, start K) (K, error) {
	if r.Cursor == "" {
		return start, nil
	}
	raw, err := base64.RawURLEncoding.DecodeString(r.Cursor)
	if err != nil || json.Unmarshal(raw, &start) != nil {
		return start, problem.New(problem.Invalid, "{cursor} is not one that this list gave out; pass the next of the page before, unchanged")
	}
	return start, nil
}

// Of makes the page from the items that were fetched.
func Of[T, K any](r Request, items []T, key func(T) K) Page[T] {
	if len(items) <= r.size() {
		return Page[T]{Items: append([]T{}, items...)}
	}
	items = items[:r.size()]
	raw, _ := json.Marshal(key(items[len(items)-1])) //nolint:errchkjson // keys are made of strings, numbers and times
	next := base64.RawURLEncoding.EncodeToString(raw)
	return Page[T]{Items: items, Next: &next}
}

// Slice makes the page from a whole list, which it sorts by key.
func Slice[T any](r Request, all []T, key func(T) string) (Page[T], error) {
	after, err := After(r, "")
	all = slices.DeleteFunc(all, func(item T) bool { return key(item) <= after })
	slices.SortFunc(all, func(a, b T) int { return strings.Compare(key(a), key(b)) })
	return Of(r, all, key), err
}

// All reads every page of a list.
func All[T any](list func(Request) (Page[T], error)) ([]T, error) {
	all := []T{}
	for req := (Request{}); ; {
		p, err := list(req)
		all = append(all, p.Items...)
		if err != nil || p.Next == nil {
			return all, err
		}
		req.Cursor = *p.Next
	}
}
