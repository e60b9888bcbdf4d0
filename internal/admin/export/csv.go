package export

import (
	"encoding/csv"
	"io"

	"doorbuster/internal/kit/formula"
)

type csvEncoder struct {
	out    *csv.Writer
	record []string
}

func newCSV(w io.Writer, header []Cell) (*csvEncoder, error) {
	e := &csvEncoder{out: csv.NewWriter(w), record: make([]string, len(header))}
	return e, e.row(header)
}

func (e *csvEncoder) row(cells []Cell) error {
	for i, cell := range cells {
		e.record[i] = cell.value
		if cell.kind != number {
			e.record[i] = formula.Defuse(cell.value)
		}
	}
	return e.out.Write(e.record)
}

func (e *csvEncoder) close() error {
	e.out.Flush()
	return e.out.Error()
}
