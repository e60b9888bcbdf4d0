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
	in      io.LimitedReader // to one item
	decoder *json.Decoder
	subject Subject
	closers []json.Delim // what must follow the last item
	fields  []string
	column  int // of the codes or users
	count   int
}

func (rd *Reader) openJSON() error {
	t := &jsonTable{subject: rd.opts.Subject, in: io.LimitedReader{R: rd.content, N: maxRowBytes}, column: -1}
	t.decoder = json.NewDecoder(&t.in)
	if !startsWithRecord(rd.content.Start, rd.opts) {
		if err := t.enterList(); err != nil {
			return err
		}
	}
	first, err := t.next()
	if errors.Is(err, io.EOF) {
		return empty(t.subject)
	}
	if err != nil {
		return err
	}
	head, l := []row{first}, layout{header: -1}
	if header := (row{at: first.at, cells: t.fields}); t.fields != nil {
		found := columnsNamed(t.fields, rd.opts)
		if len(found) != 1 {
			return whichColumn(header, found, t.subject)
		}
		head, l = []row{header, first}, layout{column: found[0]}
	}
	rd.start(t, head, l)
	t.column, rd.verbatim = l.column, true
	return nil
}

// startsWithRecord tells JSON Lines from a request object.
func startsWithRecord(start []byte, opts Options) bool {
	var record map[string]json.RawMessage
	_ = json.NewDecoder(bytes.NewReader(start)).Decode(&record) // anything else leaves it empty
	names := slices.Sorted(maps.Keys(record))
	found := columnsNamed(names, opts)
	return len(found) > 0 && !slices.Contains(listFields[opts.Subject], names[found[0]]) && record[names[found[0]]][0] != '['
}

// enterList reads up to the first item.
func (t *jsonTable) enterList() error {
	token, err := t.decoder.Token()
	if t.closers = []json.Delim{']'}; token == json.Delim('{') {
		token, err = t.decoder.Token()
		if field, _ := token.(string); err == nil && !slices.Contains(listFields[t.subject], field) {
			return t.unknown(field)
		}
		token, err = t.decoder.Token()
		t.closers = []json.Delim{']', '}'}
	}
	if err == nil && token != json.Delim('[') {
		return invalid("The list must be an array of strings.")
	}
	return t.explain(err)
}

func (t *jsonTable) unknown(field string) error {
	return invalid("Unknown field %s. %s", quote(field), map[Subject]string{
		Codes:    `Send exactly one of "codes", "generate" and "quantity", or a file.`,
		Users:    `Send {"users": ["u1", "u2"]} or a file.`,
		Balances: `Write one object a line, like {"user_id": "u1", "balance": 50}.`,
	}[t.subject])
}

func (t *jsonTable) next() (row, error) {
	if t.in.N = maxRowBytes; !t.decoder.More() {
		return row{}, t.finish()
	}
	var item json.RawMessage
	if err := t.decoder.Decode(&item); err != nil {
		return row{}, t.explain(err)
	}
	t.count++
	r := row{at: place{"item", t.count}}
	var record map[string]json.RawMessage
	if item[0] != '{' || json.Unmarshal(item, &record) != nil {
		if r.setJSON(max(0, t.column), item); r.blank() {
			return r, r.at.refuse("the %s is empty, and must be a string", t.subject)
		}
		return r, nil
	}
	if t.count == 1 {
		t.fields = slices.Sorted(maps.Keys(record))
	}
	if t.fields == nil || t.column >= 0 && record[t.fields[t.column]] == nil {
		return r, r.at.refuse("the %s must be a string or a field, as in the first item", t.subject)
	}
	for i, field := range t.fields {
		r.setJSON(i, record[field])
	}
	return r, nil
}

// setJSON fills a cell. null leaves it empty, as our own exports have it.
func (r *row) setJSON(column int, value json.RawMessage) {
	var text, flaw string
	if value != nil && json.Unmarshal(value, &text) != nil {
		if text = string(value); !allDigits(text) || len(text) > exactDigits {
			flaw = fmt.Sprintf("the value must be a string, not %.40s; a long number may already have lost digits", text)
		}
	}
	r.set(column, code.Clean(text), stored{flaw: flaw})
}

// finish checks that the JSON is closed and that nothing follows it.
func (t *jsonTable) finish() error {
	for ; len(t.closers) > 0; t.closers = t.closers[1:] {
		if token, err := t.decoder.Token(); err != nil {
			return t.explain(err)
		} else if field, _ := token.(string); token != t.closers[0] {
			return t.unknown(field)
		}
	}
	if _, err := t.decoder.Token(); !errors.Is(err, io.EOF) || t.in.N == 0 {
		return invalid("More follows the end of the JSON; send one list.")
	}
	return io.EOF
}

func (t *jsonTable) explain(err error) error {
	switch {
	case err == nil:
		return nil
	case t.in.N == 0:
		return place{"item", t.count + 1}.refuse("the item is longer than %d bytes", maxRowBytes)
	case errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF):
		return invalid("The JSON is cut off after %d items; send it again.", t.count)
	}
	return invalid("The JSON is malformed near byte %d: %v.", t.decoder.InputOffset(), err)
}
