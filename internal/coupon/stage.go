package coupon

import (
	"context"
	"encoding/json"
	"io"
	"time"

	"github.com/jackc/pgx/v5/pgxpool"

	"doorbuster/internal/auth"
	"doorbuster/internal/coupon/codefile"
	"doorbuster/internal/kit/problem"
	"doorbuster/internal/store"
	"doorbuster/internal/store/crypt"
)

// maxUnsent bounds the bytes of the rows that wait to be staged, since their details may be long.
const maxUnsent = 2 << 20

// Upload is a batch that has been staged and is not yet published.
type Upload struct {
	Name string // for the batch
	// Discreet keeps stored codes out of the report, and which lines match them.
	Discreet bool
	// Scope has the coupons whose codes the new ones may resemble, if the caller accepts that.
	Scope auth.Scope

	command
	staging *store.Staging
	keys    crypt.State // under which the codes are staged
	coupon  Coupon

	report   Report   // what the reading of the file has to say
	accepted []string // the codes of the doubts that refuse nothing
	staged   int64
	unsent   int  // bytes
	alone    bool // it publishes while no other upload does

	detailed   bool
	zone       *time.Location // of the last days
	validUntil string         // the SQL for a staged code's expiry
	sellBy     *time.Time     // the first of those
}

// Reading says how to read a file of codes.
type Reading struct {
	codefile.Options
	Besides
	Encoding string
}

// Stage reads the whole of a batch's body. The caller closes the Upload.
func Stage(ctx context.Context, pool *pgxpool.Pool, c Coupon, body io.Reader, reading Reading) (*Upload, error) {
	content, err := codefile.Unpack(ctx, body, reading.Encoding)
	if err != nil {
		return nil, err
	}
	defer content.Close()
	u := &Upload{coupon: c, accepted: reading.Accept, zone: time.UTC, validUntil: "expiry[1]"}
	u.report = Report{Sample: []string{}, SampleRows: []Card{}, Skipped: []Skip{}, Ignored: []string{}, Advice: problem.Advise("")}
	if commandStart.Match(content.Start) {
		if u.command, err = readCommand(content); err != nil {
			return nil, err
		}
	}
	if err := u.checkKind(reading.Besides); err != nil {
		return nil, err
	}
	if u.keys, err = crypt.Read(ctx, pool); err != nil {
		return nil, err
	}
	u.staging, err = store.OpenStaging(ctx, pool, "n bigint", "line int", "earlier boolean", `lookup text COLLATE "C"`, `variant text COLLATE "C"`,
		`loose text COLLATE "C"`, `number text COLLATE "C"`, `code text COLLATE "C"`, "details jsonb", "expiry timestamptz[]")
	if err != nil {
		return nil, err
	}
	if u.Generated() {
		err = u.generate(ctx, u.count)
	} else if !c.Counted() {
		err = u.read(ctx, content, reading)
	}
	if err != nil {
		u.Close()
		return nil, err
	}
	return u, nil
}

func (u *Upload) checkKind(besides Besides) error {
	switch c, quantity := &u.coupon, u.count > 0 && !u.Generated(); {
	case c.Counted() && !quantity:
		return problem.New(problem.Invalid, `coupon %q is %s and has no codes in its batches; send {"quantity": 500}`, c.ID, c.Kind)
	case !c.Counted() && quantity:
		return problem.New(problem.Invalid, `{quantity} is for counted and shared coupons; send coupon %q a file of codes, or {"generate": {"count": %d}}`, c.ID, u.count)
	default:
		return check(u.count == 0 || besides.Keep+besides.Expires == "", "{?keep=} and {?expires_column=} name columns of a file, and this is none")
	}
}

// Close discards what was staged.
func (u *Upload) Close() { u.staging.Close() }

func (u *Upload) read(ctx context.Context, content *codefile.Content, reading Reading) error {
	file, err := content.Open(reading.Options)
	if err != nil {
		return err
	}
	d, err := findDetails(file, reading.Besides)
	if err != nil {
		return err
	}
	u.report.Column, u.report.Ignored = file.Column(), file.Labels(file.Unused()...)
	err = file.Each(func(e codefile.Record) error {
		kept, err := d.kept(e)
		if err != nil {
			return err
		}
		expiry, err := d.expiry(e)
		if err != nil {
			return err
		}
		return u.add(ctx, e, kept, expiry)
	})
	if err != nil {
		return err
	}
	u.detailed, u.zone, u.report.Advice = d.wanted(), d.zone, file.Advice
	u.report.warn("details", d.undated, "Rows with no date: %d. Their codes do not expire.")
	if u.validUntil, err = d.validUntil(); err != nil {
		return err
	}
	return u.staging.Flush(ctx)
}

func (u *Upload) generate(ctx context.Context, count int64) error {
	for range count {
		if err := u.add(ctx, codefile.Record{Text: u.generator.Next()}, nil, nil); err != nil {
			return err
		}
	}
	return u.staging.Flush(ctx)
}

// add stages a code. While stored codes may be under earlier keys, it gets a further row with its hashes under each of those.
// Such a row only serves to find the stored codes that it repeats or resembles.
func (u *Upload) add(ctx context.Context, e codefile.Record, kept map[string]string, expiry []time.Time) error {
	for _, cell := range e.Cells {
		u.unsent += len(cell)
	}
	if u.unsent > maxUnsent {
		u.unsent = 0
		if err := u.staging.Flush(ctx); err != nil {
			return err
		}
	}
	u.staged++
	var details []byte
	if kept != nil {
		details, _ = json.Marshal(kept) //nolint:errchkjson // strings
	}
	for i, key := range u.keys.InUse {
		h := hashCode(key, e.Text, u.coupon.CaseSensitive)
		s := sealCode(u.keys.Current(), u.coupon.ID, h, e.Text, details)
		if err := u.staging.Add(ctx, u.staged-1, e.Line, i > 0, h.lookup, h.variant, h.loose, h.number, s.Code, s.Details, expiry); err != nil {
			return err
		}
		details, expiry = nil, nil
	}
	return nil
}
