package codefile

import (
	"slices"
	"strings"
)

// Reader streams the records of one upload, from one column of its table.
type Reader struct {
	field
	shape
	notes
	content  *Content
	opts     Options
	count    int
	rest     table
	ahead    []row // read from rest but not yet used
	topRow   row   // the header, or else the first row
	titles   []row // above the header
	filled   []int // the columns that hold anything
	others   []field
	Header   []string // The names of the columns; nil if the file has none.
	Exported bool     // The file is one of our own exports.
	Commas   bool     // Commas part the cells, so that none is a decimal mark.
	defused  bool     // one of our own CSV exports
	verbatim bool     // JSON, which no spreadsheet has saved
}

func (rd *Reader) next() (Record, error) {
	for {
		if err := rd.lookAhead(); err != nil {
			return Record{}, err
		}
		r := rd.ahead[0]
		rd.ahead = rd.ahead[1:]
		why, err := rd.skips(r)
		if err != nil {
			return Record{}, err
		} else if why == nil {
			return rd.record(r)
		}
		rd.notes.add(why, r.at, "")
	}
}

// lookAhead makes sure of a row ahead.
func (rd *Reader) lookAhead() error {
	if len(rd.ahead) > 0 {
		return nil
	}
	r, err := nextFilled(rd.rest)
	if err == nil {
		rd.ahead = []row{r}
	}
	return err
}

// skips returns why a row holds no record, or nil.
func (rd *Reader) skips(r row) (*Finding, error) {
	switch text := r.cell(rd.index); {
	case text == "":
		return skippedEmpty, nil
	case rd.verbatim || rd.opts.headerIs(false) || rd.Exported && !slices.Equal(r.cells, rd.Header):
	case rd.repeatsTitle(text):
		return skippedTitle, nil
	case isTotal(text) && (hasDigit(rd.first) || rd.opts.Subject == Balances):
		if err := rd.lookAhead(); err != nil {
			return skippedTotal, unlessEOF(err)
		}
	case legible(text) == rd.name:
		return skippedHeader, rd.follow(r)
	case hasDigit(text):
	case slices.Contains(rd.Header, text) && slices.Contains(r.cells, rd.name):
		rd.index = slices.Index(r.cells, rd.name)
		return skippedHeader, rd.follow(r)
	case readsAsHeader(text) && rd.opts.Subject.rank(text) == certain && !slices.ContainsFunc(r.cells, allDigits):
		return skippedHeader, rd.follow(r)
	}
	return nil, nil
}

// repeatsTitle recognises the title of a joined file: a phrase among records that are none, which starts as one of the first file's does.
func (rd *Reader) repeatsTitle(text string) bool {
	word, _, isPhrase := strings.Cut(text, " ")
	return isPhrase && rd.first != "" && !hasSpace(rd.first) && slices.ContainsFunc(rd.titles, func(title row) bool { return strings.HasPrefix(title.cell(rd.index), word+" ") })
}

// follow finds the further columns in the header of a joined file, which may order them otherwise.
func (rd *Reader) follow(header row) error {
	for i, f := range rd.others {
		if found := columnsNamed(header.cells, Options{Column: f.name}); f.name != "" && !slices.Contains(found, f.index) {
			if len(found) != 1 {
				return header.at.refuse("another header follows, without the column %s; send each file by itself", quote(f.name)).Coded("other_header", "")
			}
			rd.others[i].index = found[0]
		}
	}
	return nil
}

func (rd *Reader) record(r row) (e Record, err error) {
	if (rd.index > 0 || len(rd.others) > 0 || len(rd.Header) < 2 && rd.opts.Column == "") && !rd.fits(r) {
		return e, r.at.refuse("the row has %d cells where %d were expected; put quotes round a cell that holds the delimiter, or choose with {?column=}", len(r.cells), rd.width).Coded("extra_cells", "")
	}
	e = Record{Line: r.at.number, Cells: make([]string, len(rd.others))}
	e.Text, err = rd.read(r, &rd.field)
	if code, ok := strings.CutSuffix(e.Text, rd.name); ok && !rd.verbatim && !rd.Exported && hasLower(rd.name) && !hasLower(code) && !hasLower(rd.first) {
		return e, r.at.refuse("%s ends in the header, as when two files are joined without a line break between them", quote(e.Text))
	}
	for i := 0; err == nil && i < len(rd.others); i++ {
		e.Cells[i], err = rd.read(r, &rd.others[i])
	}
	return e, err
}
