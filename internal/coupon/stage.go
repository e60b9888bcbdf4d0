package coupon

import (
	"context"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"

	"doorbuster/internal/coupon/code"
	"doorbuster/internal/coupon/codefile"
	"doorbuster/internal/kit/crashpoint"
	"doorbuster/internal/kit/problem"
)

const (
	// stageStep is how many codes are read before they are sent on, so that no
	// statement waits for a slow sender.
	stageStep    = 16_384
	closeTimeout = time.Second
)

// Upload is a batch that has been read and is not yet published. Its codes are
// in a temporary table of a connection of its own, so nothing of it can be seen,
// and nothing is left if the process dies.
type Upload struct {
	conn   *pgx.Conn
	coupon Coupon

	column   string
	warnings []string
	staged   int64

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
	pooled, err := pool.Acquire(ctx)
	if err != nil {
		return nil, fmt.Errorf("connect for an upload: %w", err)
	}
	u.conn = pooled.Hijack()
	if err := u.fill(ctx, body); err != nil {
		u.Close()
		return nil, err
	}
	return u, nil
}

// Close discards what was staged.
func (u *Upload) Close() {
	ctx, cancel := context.WithTimeout(context.Background(), closeTimeout)
	defer cancel()
	_ = u.conn.Close(ctx) // the server drops the tables however the connection ends
}

func (u *Upload) fill(ctx context.Context, body *codefile.Reader) error {
	_, err := u.conn.Exec(ctx, `
		SET client_connection_check_interval = '1s';
		CREATE TEMP TABLE staged (n bigint, line int, code text COLLATE "C", lookup text COLLATE "C");
		CREATE TEMP TABLE skipped (n bigint, line int, code text, other_code text, other_line int, other_coupon text COLLATE "C", other_unit bigint)`)
	if err != nil {
		return fmt.Errorf("prepare an upload: %w", err)
	}
	if u.coupon.Kind == Counted {
		return nil
	}
	if request := body.Generate(); request != nil {
		if u.generator, err = codefile.NewGenerator(*request); err != nil {
			return err
		}
		u.wanted = int64(request.Count)
		return u.generate(ctx, u.wanted)
	}
	err = u.stage(ctx, body.Next)
	u.warnings = body.Warnings()
	return err
}

func (u *Upload) generate(ctx context.Context, count int64) error {
	return u.stage(ctx, func() (codefile.Code, error) {
		if count--; count < 0 {
			return codefile.Code{}, io.EOF
		}
		return codefile.Code{Text: u.generator.Next()}, nil
	})
}

func (u *Upload) stage(ctx context.Context, next func() (codefile.Code, error)) error {
	step := make([]codefile.Code, 0, stageStep)
	for {
		code, err := next()
		if errors.Is(err, io.EOF) {
			return u.send(ctx, step)
		}
		if err != nil {
			return err
		}
		if step = append(step, code); len(step) == stageStep {
			if err := u.send(ctx, step); err != nil {
				return err
			}
			step = step[:0]
		}
	}
}

func (u *Upload) send(ctx context.Context, codes []codefile.Code) error {
	row := make([]any, 4)
	sent, err := u.conn.CopyFrom(ctx, pgx.Identifier{"staged"}, []string{"n", "line", "code", "lookup"},
		pgx.CopyFromSlice(len(codes), func(i int) ([]any, error) {
			row[0], row[1], row[2], row[3] = u.staged+int64(i), codes[i].Line, codes[i].Text, code.Fold(codes[i].Text)
			return row, nil
		}))
	if err != nil {
		return fmt.Errorf("stage codes: %w", err)
	}
	u.staged += sent
	crashpoint.Reach("upload.staged")
	return nil
}
