package coupon

import (
	"cmp"
	"context"
	"io"
	"time"

	"github.com/jackc/pgx/v5/pgxpool"

	"doorbuster/internal/coupon/code"
	"doorbuster/internal/coupon/codefile"
	"doorbuster/internal/kit/problem"
	"doorbuster/internal/store"
)

// Upload is a batch that has been staged and is not yet published.
type Upload struct {
	Name string // for the batch
	// Discreet keeps stored codes out of the report, and which lines match them.
	Discreet bool

	command
	staging *store.Staging
	coupon  Coupon

	report Report // what the reading of the file has to say
	staged int64
	alone  bool // it publishes while no other upload does

	detailed   bool
	validUntil string     // the SQL for a staged code's expiry
	sellBy     *time.Time // the first of those
}

// Stage reads the whole of a batch's body. The caller closes the Upload.
func Stage(ctx context.Context, pool *pgxpool.Pool, c Coupon, body io.Reader, reading Reading) (*Upload, error) {
	u := &Upload{coupon: c, detailed: reading.Detailed(), validUntil: "expiry[1]"}
	u.report = Report{Sample: []string{}, Skipped: []Skip{}, Ignored: []string{}, Advice: problem.Advise("")}
	content, err := codefile.Unpack(body)
	if err == nil && commandStart.Match(content.Start) {
		u.command, err = readCommand(content)
	}
	if err := cmp.Or(err, u.checkKind()); err != nil {
		return nil, err
	}
	u.staging, err = store.OpenStaging(ctx, pool, "n bigint", "line int", `code text COLLATE "C"`, `lookup text COLLATE "C"`,
		`loose text COLLATE "C"`, "details jsonb", "expiry timestamptz[]")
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

func (u *Upload) checkKind() error {
	switch c, quantity := &u.coupon, u.count > 0 && !u.Generated(); {
	case c.Counted() && !quantity:
		return problem.New(problem.Invalid, `coupon %q is %s and has no codes in its batches; send {"quantity": 500}`, c.ID, c.Kind)
	case !c.Counted() && quantity:
		return problem.New(problem.Invalid, `quantity is for counted and shared coupons; send coupon %q a file of codes, or {"generate": {"count": %d}}`, c.ID, u.count)
	default:
		return check(u.count == 0 || !u.detailed, "?keep= and ?expires_column= name columns of a file, and this is none")
	}
}

// Close discards what was staged.
func (u *Upload) Close() { u.staging.Close() }

func (u *Upload) read(ctx context.Context, content *codefile.Content, reading Reading) error {
	besides, columns, err := newDetails(reading)
	if err != nil {
		return err
	}
	reading.Also = columns
	file, err := content.Open(reading.Options)
	if err != nil {
		return err
	}
	defer file.Close()
	err = file.Each(func(e codefile.Entry) error {
		kept, expiry, err := besides.of(e)
		if err != nil {
			return err
		}
		return u.add(ctx, e, kept, expiry)
	})
	if err != nil {
		return err
	}
	u.report.Column, u.report.Ignored, u.report.Advice = file.Column(), file.Ignored(), file.Advice()
	besides.warn(&u.report)
	u.validUntil, err = besides.validUntil()
	return cmp.Or(err, u.staging.Flush(ctx))
}

func (u *Upload) generate(ctx context.Context, count int64) error {
	for range count {
		if err := u.add(ctx, codefile.Entry{Text: u.generator.Next()}, nil, nil); err != nil {
			return err
		}
	}
	return u.staging.Flush(ctx)
}

func (u *Upload) add(ctx context.Context, e codefile.Entry, kept map[string]string, expiry []time.Time) error {
	u.staged++
	return u.staging.Add(ctx, u.staged-1, e.Line, e.Text, code.Fold(e.Text), code.Loose(e.Text), kept, expiry)
}
