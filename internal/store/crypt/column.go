package crypt

import (
	"cmp"
	"context"
	"fmt"

	"github.com/jackc/pgx/v5"

	"doorbuster/internal/store"
)

// columnStep bounds the rows of a column that one transaction moves.
const columnStep = 200

// Type is a column's type in PostgreSQL.
type Type int

// The types. A column of JSON holds a sealed value as a string. Only its objects are secret.
const (
	Text Type = iota
	Bytes
	JSON
)

// Column is a column whose values are sealed. The package that owns the table declares it.
type Column struct {
	Table, Name string
	Type        Type
	Row         string // the SQL for the text that names a row; empty if the table has only one
	From        string // the column of the same row from which values are copied into this one, if any
}

// String returns the column's name with its table's.
func (c *Column) String() string { return c.Table + "." + c.Name }

// binding is the associated data of a value, and so a part of the stored format.
func (c *Column) binding(row string) []byte {
	return []byte(c.Table + "." + cmp.Or(c.From, c.Name) + ":" + row)
}

// behind returns the condition for a value that lacks the mark in $1.
func (c *Column) behind() string {
	switch c.Type {
	case Bytes:
		return fmt.Sprintf(`position(convert_to($1, 'UTF8') IN %s) <> 1`, c.Name)
	case JSON:
		return fmt.Sprintf(`left(%[1]s::text, 1) IN ('{', '"') AND NOT starts_with(%[1]s::text, '"' || $1)`, c.Name)
	default:
		return fmt.Sprintf(`%[1]s <> '' AND NOT starts_with(%[1]s, $1)`, c.Name)
	}
}

// Count implements [Part].
func (c *Column) Count(ctx context.Context, db store.Querier, to Key) (n int64, err error) {
	err = db.QueryRow(ctx, `SELECT count(*) FROM `+c.Table+` WHERE `+c.behind(), to.Mark()).Scan(&n)
	return n, err
}

// Move implements [Part]. It needs no cursor, since such a column has few secrets.
func (c *Column) Move(ctx context.Context, tx pgx.Tx, s State, _ Cursor) (moved int, _ Cursor, err error) {
	var updates pgx.Batch
	var place, row string
	var stored []byte
	rows, _ := tx.Query(ctx, fmt.Sprintf(`SELECT ctid::text, %s, %s FROM %s WHERE %s LIMIT $2 FOR NO KEY UPDATE`,
		cmp.Or(c.Row, `''`), c.Name, c.Table, c.behind()), s.Current().Mark(), columnStep)
	_, err = pgx.ForEachRow(rows, []any{&place, &row, &stored}, func() error {
		text, err := s.Open(c, row, string(stored))
		updates.Queue(fmt.Sprintf(`UPDATE %s SET %s = $2 WHERE ctid = $1::text::tid`, c.Table, c.Name), place, []byte(s.Current().Seal(c, row, text)))
		return err
	})
	if err != nil {
		return 0, Cursor{}, err
	}
	return updates.Len(), Cursor{}, tx.SendBatch(ctx, &updates).Close()
}
