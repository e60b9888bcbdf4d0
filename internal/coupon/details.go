package coupon

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"

	"doorbuster/internal/coupon/code"
	"doorbuster/internal/coupon/codefile"
	"doorbuster/internal/coupon/lastday"
	"doorbuster/internal/stock"
)

const maxKept = 16

// Reading says how to read a file of codes, and what to take from it besides.
type Reading struct {
	codefile.Options
	Keep      []string // the columns that become each code's details
	Expires   string   // the column with each code's last day
	TimeZone  string
	DateOrder string
}

// Detailed reports whether the codes get anything besides.
func (r Reading) Detailed() bool { return len(r.Keep) > 0 || r.Expires != "" }

// details turns the further cells of a file's rows into what is stored with its codes.
type details struct {
	keep []string
	days *lastday.Column // nil unless the last cell is a date

	empty     int64 // rows with an empty cell
	pinLength int
	oddPINs   int64
}

func newDetails(r Reading) (d *details, columns []string, err error) {
	d = &details{}
	for _, name := range r.Keep {
		if name = code.Clean(name); name != "" && !slices.Contains(d.keep, name) {
			d.keep = append(d.keep, name)
		}
	}
	zone, err := stock.Zone(r.TimeZone)
	err = cmp.Or(
		check(err == nil, "?%v", err),
		check(len(d.keep) <= maxKept && code.Printable(cmp.Or(strings.Join(d.keep, ""), "-")), "?keep= may name %d columns, in %d characters, at most", maxKept, code.MaxLength),
		check(r.Expires != "" || r.TimeZone+r.DateOrder == "", "?time_zone= and ?date_order= say how to read the dates of ?expires_column=, which is missing"),
	)
	if err != nil || r.Expires == "" {
		return d, d.keep, err
	}
	d.days, err = lastday.NewColumn(zone, r.DateOrder)
	return d, append(slices.Clone(d.keep), code.Clean(r.Expires)), err
}

// of returns an entry's details, and each time at which it may expire.
func (d *details) of(e codefile.Entry) (kept map[string]string, expiry []time.Time, err error) {
	if slices.Contains(e.Cells, "") {
		d.empty++
	}
	for i, name := range d.keep {
		if e.Cells[i] == "" {
			continue
		}
		if kept == nil {
			kept = make(map[string]string)
		}
		kept[name] = e.Cells[i]
		if strings.EqualFold(name, "pin") {
			d.pinLength = cmp.Or(d.pinLength, len(e.Cells[i]))
			if len(e.Cells[i]) != d.pinLength {
				d.oddPINs++
			}
		}
	}
	if d.days == nil || e.Cells[len(d.keep)] == "" {
		return kept, nil, nil
	}
	readings, err := d.days.Read(e.Cells[len(d.keep)], e.Line)
	return kept, readings[:], err
}

// validUntil returns the SQL for a staged code's expiry, once all are read.
func (d *details) validUntil() (sql string, err error) {
	var order int
	if d.days != nil {
		order, err = d.days.Order()
	}
	return fmt.Sprintf("nullif(expiry[%d], '%s')", order+1, lastday.NoEnd.Format(time.RFC3339)), err
}

func (d *details) warn(r *Report) {
	r.warn("details", d.empty, "Rows with nothing in a column that is kept, or with no date: %d. Their codes are stored without it.")
	r.warn("details", d.oddPINs, "PINs of another length than the first: %d. A spreadsheet may have dropped their leading zeros; compare them with the original.")
}

// noteDetails tells the coupon of the upload's details.
func (u *Upload) noteDetails(ctx context.Context, tx pgx.Tx) (Coupon, error) {
	return queryOne[Coupon](ctx, tx, `UPDATE coupons SET detailed = true, sell_by = least(sell_by, $2) WHERE id = $1 RETURNING `+columns, u.coupon.ID, u.sellBy)
}
