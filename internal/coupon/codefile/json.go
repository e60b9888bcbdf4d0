package codefile

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"maps"
	"slices"
	"strconv"
	"strings"

	"doorbuster/internal/coupon/code"
)

// exactDigits is how many digits a float, and so a spreadsheet, always keeps.
const exactDigits = 15

var listFields = map[Subject][]string{Codes: {"codes"}, Users: {"users", "user_ids"}}

// A jsonList streams an array, bare or in a request object, or JSON Lines. Its
// items are strings or records.
type jsonList struct {
	opts    Options
	ration  ration
	decoder *json.Decoder
	closers []json.Delim // what must follow the last item
	field   string       // the member of each record that holds the code
	item    json.RawMessage
	count   int
	first   *Code // read early, to learn the field
}

func (r *Reader) openJSON(in io.Reader, start []byte) error {
	l := &jsonList{opts: r.opts, ration: ration{from: in, left: maxRowBytes}}
	l.decoder = json.NewDecoder(&l.ration)
	if !startsWithRecord(start, r.opts) {
		if err := r.openEnvelope(l); err != nil || r.generate != nil || r.quantity > 0 {
			return err
		}
	}
	first, err := l.next()
	if errors.Is(err, io.EOF) {
		return empty(r.opts.Subject)
	}
	l.first = &first
	r.list, r.column = l, l.field
	return err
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

// openEnvelope reads up to the first item of a list, or all of a request for
// generated codes or a quantity.
func (r *Reader) openEnvelope(l *jsonList) error {
	opener, err := l.decoder.Token()
	if err != nil {
		return l.malformed(err)
	}
	if opener == json.Delim('[') {
		l.closers = []json.Delim{']'}
		return nil
	}
	token, err := l.decoder.Token()
	if err != nil {
		return l.malformed(err)
	}
	l.closers = []json.Delim{'}'}
	field, named := token.(string)
	switch subject := r.opts.Subject; {
	case slices.Contains(listFields[subject], field):
		return l.enterArray(field)
	case field == "generate" && subject == Codes:
		r.generate, err = l.readGenerate()
	case field == "quantity" && subject == Codes:
		r.quantity, err = l.readQuantity()
	case named:
		return invalid("Unknown field %s. %s", quote(field), l.usage())
	default:
		return invalid("The JSON object is empty. %s", l.usage())
	}
	if err != nil {
		return err
	}
	return l.finish()
}

func (l *jsonList) usage() string {
	if l.opts.Subject == Users {
		return `Send {"users": ["u1", "u2"]} or a file.`
	}
	return `Send exactly one of "codes", "generate" and "quantity", or a file.`
}

func (l *jsonList) enterArray(field string) error {
	opener, err := l.decoder.Token()
	if err != nil {
		return l.malformed(err)
	}
	if opener != json.Delim('[') {
		return invalid("%q must be an array of strings.", field)
	}
	l.closers = []json.Delim{']', '}'}
	return nil
}

func (l *jsonList) readGenerate() (*GenerateRequest, error) {
	if err := l.decoder.Decode(&l.item); err != nil {
		return nil, l.malformed(err)
	}
	strict := json.NewDecoder(bytes.NewReader(l.item))
	strict.DisallowUnknownFields()
	var request GenerateRequest
	if err := strict.Decode(&request); err != nil {
		cause := strings.TrimPrefix(err.Error(), "json: ")
		if mismatch, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
			cause = strings.TrimSpace(mismatch.Field + " has the wrong type")
		}
		return nil, invalid(`In "generate": %.80s. Send it as {"count": 1000, "pattern": "SALE-####-####"}, with "alphabet" if you like.`, cause)
	}
	return &request, nil
}

func (l *jsonList) readQuantity() (int, error) {
	if err := l.decoder.Decode(&l.item); err != nil {
		return 0, l.malformed(err)
	}
	quantity, err := strconv.Atoi(string(l.item))
	if allDigits(string(l.item)) && quantity > MaxCodes { // Atoi saturates
		return 0, tooMany(Codes)
	}
	if err != nil || quantity < 1 {
		return 0, invalid(`"quantity" must be a whole number from 1 to %d.`, MaxCodes)
	}
	return quantity, nil
}

func (l *jsonList) next() (Code, error) {
	if first := l.first; first != nil {
		l.first = nil
		return *first, nil
	}
	l.ration.refill()
	if !l.decoder.More() {
		if err := l.finish(); err != nil {
			return Code{}, err
		}
		return Code{}, io.EOF
	}
	if err := l.decoder.Decode(&l.item); err != nil {
		return Code{}, l.malformed(err)
	}
	l.count++
	text, err := l.text(place{"item", l.count})
	return Code{Text: text, Line: l.count}, err
}

func (l *jsonList) text(at place) (string, error) {
	value, subject := l.item, l.opts.Subject
	if value[0] == '{' {
		var err error
		value, err = l.member(at)
		if err != nil {
			return "", err
		}
	}
	text := string(value)
	switch {
	case value[0] == '"' && !strings.Contains(text, `\`):
		text = text[1 : len(text)-1]
	case value[0] == '"':
		if err := json.Unmarshal(value, &text); err != nil {
			return "", l.malformed(err)
		}
	case !allDigits(text) || len(text) > exactDigits:
		return "", at.refuse("the %s must be a string, not %.40s; a long number may already have lost digits", subject, text)
	}
	text = code.Clean(text)
	if text == "" {
		return "", at.refuse("the %s is empty", subject)
	}
	if flaw := subject.flaw(text); flaw != "" {
		return "", at.refuse("%s", flaw)
	}
	return text, nil
}

// member returns the code of a record. The first record decides its field.
func (l *jsonList) member(at place) (json.RawMessage, error) {
	var record map[string]json.RawMessage
	if err := json.Unmarshal(l.item, &record); err != nil {
		return nil, l.malformed(err)
	}
	if l.field == "" {
		names := slices.Sorted(maps.Keys(record))
		found := columnsNamed(names, l.opts)
		if len(found) != 1 {
			return nil, invalid("Which field holds the %ss? At %s there are %s. Choose with ?column=, by name.", l.opts.Subject, at, candidates(row{cells: names}))
		}
		l.field = names[found[0]]
	}
	value, ok := record[l.field]
	if !ok {
		return nil, at.refuse("the field %s is missing", quote(l.field))
	}
	return value, nil
}

// finish checks that the JSON is closed and that nothing follows it.
func (l *jsonList) finish() error {
	for _, closer := range l.closers {
		token, err := l.decoder.Token()
		if err != nil {
			return l.malformed(err)
		}
		if field, _ := token.(string); token != closer {
			return invalid("Unexpected field %s. %s", quote(field), l.usage())
		}
	}
	if _, err := l.decoder.Token(); !errors.Is(err, io.EOF) {
		return invalid("More follows the end of the JSON; send one list.")
	}
	return nil
}

func (l *jsonList) malformed(err error) error {
	at := place{"item", l.count + 1}
	switch {
	case errors.Is(err, errRationSpent):
		return at.refuse("the item is longer than %d bytes", maxRowBytes)
	case errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF):
		return invalid("The JSON is cut off after %d items; send it again.", l.count)
	default:
		return invalid("The JSON is malformed near byte %d: %v.", l.decoder.InputOffset(), err)
	}
}
