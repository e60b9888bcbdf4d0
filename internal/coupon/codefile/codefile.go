// Package codefile reads lists of codes, of user ids or of balances, in the forms
// that people really have them.
//
// The content alone decides the form. An entry comes out as it went in, less the
// spaces around it; where that is in doubt the file is refused, with the line
// and the cause. Memory does not grow with a text. Duplicates are the caller's to find.
package codefile

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"strconv"
	"strings"

	"doorbuster/internal/coupon/code"
	"doorbuster/internal/kit/problem"
)

// The bounds of one upload.
const (
	MaxCodes  = code.MaxBatch
	MaxBytes  = 1 << 30        // after unpacking
	MaxLength = code.MaxLength // characters of a code; bytes of a user id

	maxRowBytes = 1 << 20      // one row, JSON item or XML token
	maxLines    = 4 * MaxCodes // blank ones included
)

// Subject is what a file lists.
type Subject int

// The subjects.
const (
	Codes Subject = iota
	Users
	Balances // users, each with one further cell
)

func (s Subject) String() string {
	if s == Codes {
		return "code"
	}
	return "user id"
}

// Options steer the reading of a file.
type Options struct {
	Column  string   // a header's name, or a position counted from 1
	Header  *bool    // whether the file has a header; nil to find out
	Also    []string // further columns to read, named as Column is
	Subject Subject
}

// ParseOptions reads the query parameters `column` and `header`.
func ParseOptions(column, header string) (Options, error) {
	has, known := map[string]*bool{"": nil, "true": new(true), "yes": new(true), "1": new(true), "false": new(false), "no": new(false), "0": new(false)}[strings.ToLower(header)]
	if !known {
		return Options{}, invalid("?header= must be true or false, not %s.", quote(header))
	}
	return Options{Column: code.Clean(column), Header: has}, nil
}

// position returns the index that a column's name gives, if it is a number.
func position(column string) (int, bool) {
	n, err := strconv.Atoi(column)
	return n - 1, err == nil && allDigits(column)
}

func (o Options) byName() bool {
	_, byPosition := position(o.Column)
	return o.Column != "" && !byPosition
}

func (o Options) headerIs(want bool) bool { return o.Header != nil && *o.Header == want }

// Entry is one code or user of a file.
type Entry struct {
	Text  string
	Cells []string // of Options.Also
	Line  int      // from 1: the line of a text, the row of a sheet, the item of a JSON list
}

// Reader streams the entries of one upload.
type Reader struct {
	column
	content *Content
	close   func()
	advice  string // for any refusal
	count   int
}

// Open is Unpack, and then Content.Open.
func Open(r io.Reader, opts Options) (*Reader, error) {
	content, err := Unpack(r)
	if err != nil {
		return nil, err
	}
	return content.Open(opts)
}

// Open reads enough to know the form and the column. The caller closes the
// Reader, and must keep nothing from it unless Next ends with io.EOF.
func (c *Content) Open(opts Options) (*Reader, error) {
	r := &Reader{column: column{opts: opts}, content: c, close: func() {}}
	if err := r.open(); err != nil {
		r.Close()
		return nil, r.explain(err)
	}
	return r, nil
}

// Next returns the next entry, or io.EOF after the last one of a whole file. A
// file without entries is refused.
func (r *Reader) Next() (Entry, error) {
	entry, err := r.next()
	switch {
	case err == nil && r.count < MaxCodes:
		r.count++
		return entry, nil
	case err == nil:
		err = problem.New(problem.TooLarge, "The upload has more than %d %ss; split it.", MaxCodes, r.opts.Subject)
	case r.count == 0 && errors.Is(err, io.EOF):
		err = empty(r.opts.Subject)
	case errors.Is(err, io.EOF):
		err = cmp.Or(r.rounding.judge(r.opts.Subject, &r.notes), err)
	}
	return Entry{}, r.explain(err)
}

// Each calls fn for every entry. It returns nil only after the last of a whole file.
func (r *Reader) Each(fn func(Entry) error) error {
	for {
		entry, err := r.Next()
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err == nil {
			err = fn(entry)
		}
		if err != nil {
			return err
		}
	}
}

func (r *Reader) explain(err error) error {
	if r.advice != "" && problem.ReasonOf(err) == problem.Invalid {
		return invalid("%v%s", err, r.advice)
	}
	return r.content.blame(err)
}

// Column names the column being read: by its header, else by its position. It is empty for a plain list.
func (r *Reader) Column() string { return r.label }

// Ignored names the columns that are not read, in the same way.
func (r *Reader) Ignored() []string { return r.ignored }

// Warnings says what was left out or looks odd. It is complete after io.EOF.
func (r *Reader) Warnings() []string { return r.notes.sentences() }

// Advice returns the warnings as an answer has them.
func (r *Reader) Advice() problem.Advice { return problem.Advise("file", r.Warnings()...) }

// Close frees the Reader's temporary files. It leaves the source open.
func (r *Reader) Close() { r.close() }

func invalid(format string, args ...any) error { return problem.New(problem.Invalid, format, args...) }

func empty(subject Subject) error { return invalid("The file holds no %ss.", subject) }

// quote shows a piece of the caller's file in a message.
func quote(text string) string { return fmt.Sprintf("%.40q", text) }
