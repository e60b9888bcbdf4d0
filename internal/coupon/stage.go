package coupon

import (
	"context"
	"errors"
	"io"

	"github.com/jackc/pgx/v5/pgxpool"

	"doorbuster/internal/coupon/code"
	"doorbuster/internal/coupon/codefile"
	"doorbuster/internal/kit/problem"
	"doorbuster/internal/store"
)

// Upload is a batch that has been staged and is not yet published.
type Upload struct {
	staging *store.Staging
	coupon  Coupon

	column   string
	warnings []string
	staged   int64
	alone    bool // it publishes while no other upload does

	generator *codefile.Generator
	wanted    int64 // of a generated or counted batch
}

// Stage reads the whole of a batch's body. The caller closes the Upload.
func Stage(ctx context.Context, pool *pgxpool.Pool, c Coupon, body *codefile.Reader) (*Upload, error) {
	u := &Upload{coupon: c, column: body.Column(), wanted: int64(body.Quantity())}
	if counted := c.Kind == Counted; counted && u.wanted == 0 {
		return nil, problem.New(problem.Invalid, `coupon %q is counted and has no codes; send {"quantity": 500}`, c.ID)
	} else if !counted && u.wanted > 0 {
		return nil, problem.New(problem.Invalid, `quantity is for counted coupons; send coupon %q a file of codes, or {"generate": {"count": %d}}`, c.ID, u.wanted)
	}
	staging, err := store.OpenStaging(ctx, pool, "n bigint", "line int", `code text COLLATE "C"`, `lookup text COLLATE "C"`)
	if err != nil {
		return nil, err
	}
	u.staging = staging
	if err := u.fill(ctx, body); err != nil {
		u.Close()
		return nil, err
	}
	return u, nil
}

// Close discards what was staged.
func (u *Upload) Close() { u.staging.Close() }

func (u *Upload) fill(ctx context.Context, body *codefile.Reader) error {
	if u.coupon.Kind == Counted {
		return nil
	}
	request := body.Generate()
	if request == nil {
		err := u.stage(ctx, body.Next)
		u.warnings = body.Warnings()
		return err
	}
	generator, err := codefile.NewGenerator(*request)
	if err != nil {
		return err
	}
	u.generator, u.wanted = generator, int64(request.Count)
	return u.generate(ctx, u.wanted)
}

func (u *Upload) generate(ctx context.Context, count int64) error {
	return u.stage(ctx, func() (codefile.Code, error) {
		count--
		if count < 0 {
			return codefile.Code{}, io.EOF
		}
		return codefile.Code{Text: u.generator.Next()}, nil
	})
}

func (u *Upload) stage(ctx context.Context, next func() (codefile.Code, error)) error {
	for {
		c, err := next()
		if errors.Is(err, io.EOF) {
			return u.staging.Flush(ctx)
		}
		if err != nil {
			return err
		}
		if err := u.staging.Add(ctx, u.staged, c.Line, c.Text, code.Fold(c.Text)); err != nil {
			return err
		}
		u.staged++
	}
}
