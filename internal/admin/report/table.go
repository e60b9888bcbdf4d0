package report

import (
	"context"
	"io"
	"strconv"
	"time"

	"doorbuster/internal/admin/export"
)

// step is how many rows one statement reads. No statement or transaction stays
// open while they are written, so a slow download holds nothing up.
const step = 5000

// Table is an export that has been allowed and logged, and is yet to be read.
type Table struct {
	Name    string // for a file, with its extension
	Format  export.Format
	columns []string
	rows    func(context.Context, *export.Writer) error
}

// Write streams the table. After an error, what was written is not the whole.
func (t *Table) Write(ctx context.Context, w io.Writer) error {
	out, err := export.New(w, t.Format, t.columns)
	if err != nil {
		return err
	}
	defer out.Release()
	if err := t.rows(ctx, out); err != nil {
		return err
	}
	return out.Close()
}

func textCell(s string) export.Cell {
	if s == "" {
		return export.Null
	}
	return export.Text(s)
}

func idCell(id int64) export.Cell {
	if id == 0 {
		return export.Null
	}
	return export.Text(strconv.FormatInt(id, 10))
}

func timeCell(t time.Time) export.Cell {
	if t.IsZero() {
		return export.Null
	}
	return export.Time(&t)
}
