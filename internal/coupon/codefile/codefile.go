// Package codefile reads lists of codes, or of user ids, in the forms that
// people really have them, and generates codes.
//
// The content alone decides the form. A code comes out as it went in, less the
// spaces around it; where that is in doubt the file is refused, with the line
// and the cause. Memory does not grow with the file. Duplicates are the
// caller's to find.
package codefile

import (
	"errors"
	"io"
	"strconv"
	"strings"

	"doorbuster/internal/coupon/code"
	"doorbuster/internal/kit/problem"
)

// The bounds of one upload.
const (
	MaxCodes  = 10_000_000
	MaxBytes  = 1 << 30        // after unpacking
	MaxLength = code.MaxLength // characters of a code; bytes of a user id

	maxRowBytes = 1 << 20      // one row, JSON item or XML token
	maxLines    = 4 * MaxCodes // blank ones included
	maxColumns  = 16_384       // as in Excel
)

// Subject is what a file lists.
type Subject int

// The subjects.
const (
	Codes Subject = iota
	Users
)

func (s Subject) String() string {
	if s == Users {
		return "user id"
	}
	return "code"
}

// Options steer the reading of a file that is in doubt.
type Options struct {
	Column  string // a header's name, or a position counted from 1
	Header  *bool  // whether the file has a header; nil to find out
	Subject Subject
}

// ParseOptions reads the query parameters `column` and `header`.
func ParseOptions(column, header string) (Options, error) {
	opts := Options{Column: code.Clean(column)}
	switch strings.ToLower(header) {
	case "":
	case "true", "yes", "1":
		opts.Header = new(true)
	case "false", "no", "0":
		opts.Header = new(false)
	default:
		return Options{}, invalid("?header= must be true or false, not %s.", quote(header))
	}
	return opts, nil
}

// position returns the index that Column gives, if it is a number.
func (o Options) position() (int, bool) {
	if !allDigits(o.Column) {
		return 0, false
	}
	n, err := strconv.Atoi(o.Column)
	return n - 1, err == nil
}

func (o Options) byName() bool {
	_, byPosition := o.position()
	return o.Column != "" && !byPosition
}

func (o Options) headerIs(want bool) bool { return o.Header != nil && *o.Header == want }

// Code is one entry of a file.
type Code struct {
	Text string
	Line int // from 1: the line of a text, the row of a sheet, the item of a JSON list
}

// A list yields the checked entries of one form, then io.EOF.
type list interface {
	next() (Code, error)
}

// Reader streams the entries of one upload.
type Reader struct {
	opts     Options
	body     *body
	list     list // nil when the body asks for codes instead of listing them
	column   string
	generate *GenerateRequest
	quantity int
	notes    notes
	spools   spools
	count    int
	err      error // the end or the refusal, which every later Next repeats
}

// Open reads enough of r to know its form and column. The caller closes the
// Reader, and must keep nothing from it unless Next ends with io.EOF.
func Open(r io.Reader, opts Options) (*Reader, error) {
	return openBody(&body{from: r, limit: MaxBytes}, opts)
}

func openBody(b *body, opts Options) (*Reader, error) {
	reader := &Reader{opts: opts, body: b}
	if err := reader.open(b); err != nil {
		reader.Close()
		return nil, b.blame(err)
	}
	return reader, nil
}

// Next returns the next entry, or io.EOF after the last one of a whole file. A
// file without entries is refused.
func (r *Reader) Next() (Code, error) {
	if r.err != nil {
		return Code{}, r.err
	}
	if r.list == nil {
		return Code{}, io.EOF
	}
	code, err := r.list.next()
	switch {
	case err == nil && r.count < MaxCodes:
		r.count++
		return code, nil
	case err == nil:
		err = tooMany(r.opts.Subject)
	case r.count == 0 && errors.Is(err, io.EOF):
		err = empty(r.opts.Subject)
	}
	r.err = r.body.blame(err)
	return Code{}, r.err
}

// Column names the column being read: by its header, else by its position. It
// is empty for a plain list.
func (r *Reader) Column() string { return r.column }

// Warnings says what was left out or looks odd. It is complete after io.EOF.
func (r *Reader) Warnings() []string { return r.notes.sentences() }

// Generate returns the request of a body {"generate": …}, or nil.
func (r *Reader) Generate() *GenerateRequest { return r.generate }

// Quantity returns the number of a body {"quantity": …}, or 0.
func (r *Reader) Quantity() int { return r.quantity }

// Close frees the Reader's temporary files. It leaves the source open.
func (r *Reader) Close() { r.spools.close() }

func invalid(format string, args ...any) error {
	return problem.New(problem.Invalid, format, args...)
}

func empty(subject Subject) error {
	return invalid("The file holds no %ss.", subject)
}

func tooMany(subject Subject) error {
	return problem.New(problem.TooLarge, "The upload has more than %d %ss; split it.", MaxCodes, subject)
}

func tooManyBytes() error {
	return problem.New(problem.TooLarge, "The upload is larger than %d GiB once unpacked; split it.", MaxBytes>>30)
}

// quote shows a piece of the caller's file in a message.
func quote(text string) string {
	const most = 40
	for i := range text {
		if i >= most {
			return strconv.Quote(text[:i] + "…")
		}
	}
	return strconv.Quote(text)
}
