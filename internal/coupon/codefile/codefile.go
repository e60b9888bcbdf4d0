// Package codefile reads lists of codes, of user ids or of balances, in the forms
// that people really have them.
//
// The content alone decides the form. A cell comes out as it went in, less the
// spaces around it; where that is in doubt the file is refused, with the line
// and the cause. Memory does not grow with a text. Duplicates are the caller's to find.
package codefile

import (
	"errors"
	"fmt"
	"io"

	"doorbuster/internal/coupon/code"
	"doorbuster/internal/kit/problem"
)

// The bounds of one upload.
const (
	MaxCodes  = code.MaxBatch
	MaxBytes  = 1 << 30        // after unpacking
	MaxLength = code.MaxLength // characters of a code; bytes of a user id

	maxCellBytes = 1024         // of one that is kept
	maxRowBytes  = 1 << 20      // one row or JSON item
	maxColumns   = 4096         // up to the last that is filled
	maxLines     = 4 * MaxCodes // blank ones included
)

// A spreadsheet keeps exactDigits of a number. Into a CSV it writes one of scientificLength with scientificDigits, like 6.93217E+11.
const exactDigits, scientificLength, scientificDigits = 15, 12, 6

// Subject is what a file lists.
type Subject int

// The subjects.
const (
	Codes Subject = iota
	Users
	Balances // users, each with one further cell
)

func (s Subject) kind() Kind     { return [...]Kind{codeKind, userKind, userKind}[s] }
func (s Subject) String() string { return string(s.kind()) }

// Options steer the reading of a file.
type Options struct {
	Subject Subject
	Column  string   // a header's name, or a position counted from 1
	Header  *bool    // whether the file has a header; nil to find out
	Accept  []string // the codes of the findings that are to refuse nothing
}

func (o Options) byName() bool            { return o.Column != "" && !allDigits(o.Column) }
func (o Options) headerIs(want bool) bool { return o.Header != nil && *o.Header == want }

// Record is one code or user of a file.
type Record struct {
	Text  string
	Cells []string // of the columns that were given to Use
	Line  int      // from 1: the line of a text, the row of a sheet, the item of a JSON list
}

// Open reads enough to know the form and the column.
func (c *Content) Open(opts Options) (*Reader, error) {
	if opts.Subject == Users { // a total in a list of users lets nobody in
		opts.Accept = append([]string{strayText.Code}, opts.Accept...)
	}
	r := &Reader{opts: opts, notes: notes{Advice: problem.Advise("")}, content: c}
	return r, r.content.blame(r.open())
}

// Each calls fn for every record. The caller must keep nothing unless it returns nil, which it does after a whole file that is in no doubt.
func (rd *Reader) Each(fn func(Record) error) error {
	for ; ; rd.count++ {
		record, err := rd.next()
		switch {
		case errors.Is(err, io.EOF) && rd.count == 0:
			return empty(rd.opts.Subject)
		case errors.Is(err, io.EOF):
			return rd.notes.weigh(rd.opts.Accept)
		case err != nil:
			return rd.content.blame(err)
		case rd.count == MaxCodes:
			return problem.New(problem.TooLarge, "The upload has more than %d %ss; split it.", MaxCodes, rd.opts.Subject)
		}
		if err := fn(record); err != nil {
			return err
		}
	}
}

func invalid(format string, args ...any) *problem.Error {
	return problem.New(problem.Invalid, format, args...)
}

func tooMuch(code string, most int, what string) error {
	return problem.New(problem.TooLarge, "The file has more than %d %s; copy the list into a new file.", most, what).Coded("limit_"+code, "").With(problem.Values{Limit: most})
}

func empty(subject Subject) error { return invalid("The file holds no %ss.", subject) }

// quote shows a piece of the caller's file in a message.
func quote(text string) string { return fmt.Sprintf("%.40q", legible(text)) }
