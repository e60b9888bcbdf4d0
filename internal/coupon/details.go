package coupon

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"

	"doorbuster/internal/coupon/code"
	"doorbuster/internal/coupon/codefile"
	"doorbuster/internal/coupon/lastday"
	"doorbuster/internal/kit/problem"
	"doorbuster/internal/stock"
)

const (
	maxKept         = 16
	maxDetailsBytes = 128 << 10 // more than maxKept full cells take as JSON
)

// Besides says what to take from a file besides its codes.
type Besides struct {
	Keep      string // the columns that become each code's details, with commas between them
	Expires   string // the column with each code's last day
	TimeZone  string
	DateOrder string
}

// details turns the further cells of a file's rows into what is stored with its codes.
// The cells come in the order of the fields.
type details struct {
	keep     []string
	exported bool            // a cell has the details as our own exports write them
	days     *lastday.Column // nil without a column of last days

	zone    *time.Location
	undated int64 // rows
}

// findDetails has a file read the columns that were asked for. Our own exports bring theirs unasked.
func findDetails(file *codefile.Reader, r Besides) (*details, error) {
	d := &details{keep: keptNames(r.Keep, file.Header), exported: file.Exported && slices.Contains(file.Header, "details")}
	if d.exported {
		d.keep = slices.DeleteFunc(d.keep, func(name string) bool { return name == "details" })
		r.Expires = cmp.Or(r.Expires, "valid_until")
	}
	var err error
	d.zone, err = stock.Zone(problem.Param("time_zone", ""), r.TimeZone)
	switch {
	case err != nil:
		return nil, err
	case len(d.keep) > maxKept || !code.Printable(strings.Join(d.keep, "")):
		return nil, problem.New(problem.Invalid, "{?keep=} may name %d columns, in %d characters, at most", maxKept, code.MaxLength)
	case r.Expires == "" && r.TimeZone+r.DateOrder != "":
		return nil, problem.New(problem.Invalid, "{?time_zone=} and {?date_order=} say how to read the dates of {?expires_column=}, which is missing")
	}
	use := func(kind codefile.Kind, name, parameter string) error {
		return file.Use(kind, file.Named(name), fmt.Sprintf("Which column is %.40q?", name), parameter)
	}
	for _, name := range d.keep {
		if err := use(codefile.Kept, name, "keep"); err != nil {
			return nil, err
		}
	}
	if d.exported {
		if err := use(codefile.Details, "details", "keep"); err != nil {
			return nil, err
		}
	}
	if r.Expires == "" {
		return d, nil
	}
	if d.days, err = lastday.NewColumn(d.zone, r.DateOrder); err != nil {
		return nil, err
	}
	return d, use(codefile.Day, code.Clean(r.Expires), "expires_column")
}

// keptNames splits a list at its commas, except those within one of the header's names.
func keptNames(list string, header []string) (names []string) {
	const mostCommas = 8 // in one name
	for pieces := strings.SplitN(list, ",", maxKept*mostCommas); len(pieces) > 0; {
		n := min(len(pieces), mostCommas+1)
		name := func() string { return code.Clean(strings.Join(pieces[:n], ",")) }
		for n > 1 && !slices.ContainsFunc(header, func(known string) bool { return strings.EqualFold(known, name()) }) {
			n--
		}
		if name() != "" && !slices.Contains(names, name()) {
			names = append(names, name())
		}
		pieces = pieces[n:]
	}
	return names
}

func (d *details) wanted() bool { return len(d.keep) > 0 || d.days != nil }

// kept returns a record's details, or nil.
func (d *details) kept(e codefile.Record) (kept map[string]string, err error) {
	if d.exported {
		kept, err = exportedDetails(e.Cells[len(d.keep)], e.Line)
	}
	for i, name := range d.keep {
		if e.Cells[i] == "" {
			continue
		}
		if kept == nil {
			kept = make(map[string]string)
		}
		kept[name] = e.Cells[i]
	}
	return kept, err
}

func exportedDetails(cell string, line int) (kept map[string]string, err error) {
	if cell == "" {
		return nil, nil
	}
	sound := len(cell) <= maxDetailsBytes && json.Unmarshal([]byte(cell), &kept) == nil && len(kept) <= maxKept
	for name, text := range kept {
		sound = sound && code.Printable(name) && codefile.Kept.Flaw(text) == ""
	}
	if !sound {
		return nil, problem.New(problem.Invalid, "At line %d: the details are not as an export writes them; export the codes again.", line).
			Coded("damaged_cell", "").With(problem.Values{Examples: []problem.Example{{Line: line}}})
	}
	return kept, nil
}

// expiry returns each time at which a record's code may expire, or nil.
func (d *details) expiry(e codefile.Record) ([]time.Time, error) {
	if d.days == nil {
		return nil, nil
	}
	cell := e.Cells[len(e.Cells)-1]
	if cell == "" {
		d.undated++
		return nil, nil
	}
	readings, err := d.days.Read(cell, e.Line)
	return readings[:], err
}

// validUntil returns the SQL for a staged code's expiry, once all are read.
func (d *details) validUntil() (sql string, err error) {
	var order int
	if d.days != nil {
		order, err = d.days.Order()
	}
	return fmt.Sprintf("nullif(expiry[%d], '%s')", order+1, lastday.NoEnd.Format(time.RFC3339)), err
}

// noteDetails tells the coupon of the upload's details.
func (u *Upload) noteDetails(ctx context.Context, tx pgx.Tx) (Coupon, error) {
	return queryOne[Coupon](ctx, tx, `UPDATE coupons SET detailed = true, sell_by = least(sell_by, $2) WHERE id = $1 RETURNING `+columns, u.coupon.ID, u.sellBy)
}
