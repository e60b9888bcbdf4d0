// Package wire reads and writes the big-endian packed records that Go shares
// with the Lua scripts, whose struct library has the same fields: In for an
// integer of n bytes, and Bc0 or Hc0 for a string behind its length.
package wire

import "errors"

// ErrShort means that a record ended in the middle of a field.
var ErrShort = errors.New("record is cut short")

// AppendInt appends the low size bytes of v.
func AppendInt(b []byte, size int, v int64) []byte {
	for shift := 8 * (size - 1); shift >= 0; shift -= 8 {
		b = append(b, byte(v>>shift))
	}
	return b
}

// AppendBool appends one byte.
func AppendBool(b []byte, v bool) []byte {
	if v {
		return append(b, 1)
	}
	return append(b, 0)
}

// AppendString appends s behind its length, which must fit in size bytes.
func AppendString(b []byte, size int, s string) []byte {
	return append(AppendInt(b, size, int64(len(s))), s...)
}

// Reader takes fields from the front of a record. After a short read it yields
// zeroes, so one check of Err at the end is enough. Strings share the record's
// memory.
type Reader struct {
	rest string
	err  error
}

// NewReader reads record.
func NewReader(record string) *Reader { return &Reader{rest: record} }

// More reports whether anything is left to read.
func (r *Reader) More() bool { return r.rest != "" }

// Err returns ErrShort if any read ran past the end.
func (r *Reader) Err() error { return r.err }

// Int reads an integer of size bytes.
func (r *Reader) Int(size int) int64 {
	field, v := r.Fixed(size), int64(0)
	for i := range len(field) {
		v = v<<8 | int64(field[i])
	}
	return v
}

// Byte reads one byte.
func (r *Reader) Byte() byte { return byte(r.Int(1)) }

// Bool reads one byte.
func (r *Reader) Bool() bool { return r.Byte() != 0 }

// Text reads a string behind a length of size bytes.
func (r *Reader) Text(size int) string { return r.Fixed(int(r.Int(size))) }

// Fixed reads a string of n bytes.
func (r *Reader) Fixed(n int) string {
	if n > len(r.rest) {
		r.rest, r.err = "", ErrShort
		return ""
	}
	field := r.rest[:n]
	r.rest = r.rest[n:]
	return field
}
