package codefile

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"

	"doorbuster/internal/coupon/code"
)

var listFields = map[Subject][]string{Codes: {"codes"}, Users: {"users", "user_ids"}}

// A jsonTable streams an array, bare or in a request object, or JSON Lines. An item is a string,
// or a record. The fields of the first record are the table's columns.
type jsonTable struct {
	subject Subject
	ration  ration
	decoder *json.Decoder
	closers []json.Delim // what must follow the last item
	fields  []string
	count   int
}

func (r *Reader) openJSON() error {
	t := &jsonTable{subject: r.opts.Subject, ration: ration{from: r.content}}
	t.decoder = json.NewDecoder(&t.ration)
	if !startsWithRecord(r.content.Start, r.opts) {
		if err := t.enterList(); err != nil {
			return err
		}
	}
	first, err := t.next()
	if errors.Is(err, io.EOF) {
		return empty(r.opts.Subject)
	} else if err != nil {
		return err
	}
	r.rest, r.ahead, r.literal = t, []row{first}, true
	r.rounding.exempt = true
	if t.fields == nil {
		return r.useColumns(r.ahead)
	}
	found := columnsNamed(t.fields, r.opts)
	if len(found) != 1 {
		return invalid("Which field holds the %ss? At item 1 there are %s. Choose with ?column=, by name.", t.subject, candidates(row{cells: t.fields}))
	}
	r.index, r.names = found[0], t.fields
	return r.useColumns(r.ahead)
}

// startsWithRecord tells JSON Lines from a request object.
func startsWithRecord(start []byte, opts Options) bool {
	var record map[string]json.RawMessage
	if json.NewDecoder(bytes.NewReader(start)).Decode(&record) != nil {
		return false
	}
	names := slices.Sorted(maps.Keys(record))
	found := columnsNamed(names, opts)
	return found != nil && !slices.Contains(listFields[opts.Subject], names[found[0]]) && record[names[found[0]]][0] != '['
}

// enterList reads up to the first item.
func (t *jsonTable) enterList() error {
	token, err := t.decoder.Token()
	t.closers = []json.Delim{']'}
	if token == json.Delim('{') {
		token, err = t.decoder.Token()
		if field, _ := token.(string); err == nil && !slices.Contains(listFields[t.subject], field) {
			return t.unknown(field)
		}
		token, err = t.decoder.Token()
		t.closers = []json.Delim{']', '}'}
	}
	if err != nil {
		return t.malformed(err)
	}
	if token != json.Delim('[') {
		return invalid("The list must be an array of strings.")
	}
	return nil
}

func (t *jsonTable) unknown(field string) error {
	return invalid("Unknown field %s. %s", quote(field), map[Subject]string{
		Codes:    `Send exactly one of "codes", "generate" and "quantity", or a file.`,
		Users:    `Send {"users": ["u1", "u2"]} or a file.`,
		Balances: `Write one object a line, like {"user_id": "u1", "balance": 50}.`,
	}[t.subject])
}

func (t *jsonTable) next() (row, error) {
	t.ration.refill()
	if !t.decoder.More() {
		return row{}, t.finish()
	}
	var item json.RawMessage
	if err := t.decoder.Decode(&item); err != nil {
		return row{}, t.malformed(err)
	}
	t.count++
	r := row{at: place{"item", t.count}}
	var record map[string]json.RawMessage
	if item[0] != '{' || json.Unmarshal(item, &record) != nil {
		r.addJSON(item)
		if r.cells[0] == "" {
			return r, r.at.refuse("the %s is empty, and must be a string", t.subject)
		}
		r.cells = slices.Repeat(r.cells, max(1, len(t.fields)))
		return r, nil
	}
	if t.count == 1 {
		t.fields = slices.Sorted(maps.Keys(record))
	}
	for _, field := range t.fields {
		r.addJSON(record[field])
	}
	if t.fields == nil {
		return r, r.at.refuse("the %s must be a string, like the first", t.subject)
	}
	return r, nil
}

// addJSON adds a cell. null is an empty one, as our own exports have it.
func (r *row) addJSON(value json.RawMessage) {
	var text, flaw string
	if value == nil {
		text, flaw = missing, "a field is missing"
	} else if json.Unmarshal(value, &text) != nil {
		text = string(value)
		if !allDigits(text) || len(text) > exactDigits {
			flaw = fmt.Sprintf("the entry must be a string, not %.40s; a long number may already have lost digits", text)
		}
	}
	r.add(code.Clean(text), flaw)
}

// finish checks that the JSON is closed and that nothing follows it.
func (t *jsonTable) finish() error {
	for _, closer := range t.closers {
		token, err := t.decoder.Token()
		if err != nil {
			return t.malformed(err)
		}
		if field, _ := token.(string); token != closer {
			return t.unknown(field)
		}
	}
	t.closers = nil
	if _, err := t.decoder.Token(); !errors.Is(err, io.EOF) {
		return invalid("More follows the end of the JSON; send one list.")
	}
	return io.EOF
}

func (t *jsonTable) malformed(err error) error {
	switch {
	case errors.Is(err, errRationSpent):
		return place{"item", t.count + 1}.refuse("the item is longer than %d bytes", maxRowBytes)
	case errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF):
		return invalid("The JSON is cut off after %d items; send it again.", t.count)
	default:
		return invalid("The JSON is malformed near byte %d: %v.", t.decoder.InputOffset(), err)
	}
}
