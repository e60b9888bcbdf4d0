package admin

import (
	"context"
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"

	"doorbuster/internal/admin/actionlog"
	"doorbuster/internal/auth"
	"doorbuster/internal/coupon"
	"doorbuster/internal/kit/problem"
	"doorbuster/internal/lock"
	"doorbuster/internal/stock"
)

// uploadWait is how long an upload waits behind the others of this process.
const uploadWait = time.Minute

// Upload is the body of a batch, and what to do with it.
type Upload struct {
	Body    io.Reader
	Reading coupon.Reading
	Online  bool
	DryRun  bool
}

// Upload adds a batch: all its new codes, or none.
func (o *Operator) Upload(ctx context.Context, who auth.Actor, id string, u Upload) (report coupon.Report, err error) {
	done, err := o.awaitUploadTurn(ctx)
	if err != nil {
		return report, err
	}
	defer done()
	err = o.run(ctx, actionlog.By(who, "batch.upload", id, ""), lock.Read, func(ctx context.Context, op operation) error {
		report, err = op.upload(ctx, who, u)
		return err
	})
	return report, err
}

func (o *Operator) awaitUploadTurn(ctx context.Context) (done func(), err error) {
	select {
	case o.uploads <- struct{}{}:
		return func() { <-o.uploads }, nil
	case <-time.After(uploadWait):
		return nil, problem.New(problem.Overloaded, "%d uploads are running already; try again when one has finished", maxUploads)
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

func (op operation) upload(ctx context.Context, who auth.Actor, u Upload) (report coupon.Report, err error) {
	c, err := coupon.Get(ctx, op.DB, op.action.Coupon)
	if err == nil {
		err = c.RequireActive()
	}
	if err == nil && u.Reading.Detailed() {
		err = op.requireKnown(ctx, c.Terms(), stock.Terms{Detailed: true})
	}
	if err != nil {
		return report, err
	}
	staged, err := coupon.Stage(ctx, op.DB, c, u.Body, u.Reading)
	if err != nil {
		return report, err
	}
	defer staged.Close()

	if u.DryRun {
		report, err = staged.DryRun(ctx, u.Online)
	} else {
		report, err = op.publish(ctx, staged, u.Online)
	}
	if staged.Generated() && !who.MayReadCodes() {
		report.Sample = []string{}
	}
	if u.Reading.Detailed() && c.Reveal == coupon.Instant {
		report.Warnings = append(report.Warnings, "With these codes the coupon has reveal: confirmed, since a winner gets the details from the ledger.")
	}
	report.Warnings = append(report.Warnings, uploadWarnings(&c, report)...)
	return report, err
}

func (op operation) publish(ctx context.Context, staged *coupon.Upload, online bool) (coupon.Report, error) {
	report, err := staged.Publish(ctx, online, func(tx pgx.Tx, r coupon.Report) error {
		if r.ID == nil {
			return nil
		}
		state := map[bool]string{true: "online", false: "offline"}[r.Online]
		return op.seal(ctx, tx, fmt.Sprintf("batch %d: %d added, %d skipped, %s", *r.ID, r.Added, r.Duplicates+r.Expired, state))
	})
	if err != nil {
		return report, err
	}
	// Also when nothing is new: this may repeat an upload whose answer was lost.
	return report, op.enforce(ctx, op.Reconciler.Sync)
}

func uploadWarnings(c *coupon.Coupon, r coupon.Report) []string {
	state := c.StateAt(time.Now(), r.Added)
	switch {
	case r.Added == 0 && r.Expired > 0:
		return []string{"No code is left to sell, so there is no new batch."}
	case r.Added == 0:
		return []string{"Every code is stored already, so there is no new batch."}
	case !r.Online:
		return []string{"The batch is offline. Nobody can claim from it until it is put online."}
	case state == coupon.Open:
		return []string{"This batch can be claimed right now. Set the coupon's starts_at, or pause it, if it should wait."}
	case state == coupon.Ended:
		return []string{"The sale has ended, so nobody can claim from this batch. Move the coupon's ends_at to reopen it."}
	}
	return nil
}

// GenerateOnline puts that many new codes on sale and returns them, with their
// batch. It makes the coupon if there is none.
func (o *Operator) GenerateOnline(ctx context.Context, who auth.Actor, id string, count int) (batch int64, codes []string, err error) {
	definition := coupon.Defaults()
	definition.Name = id
	if _, err := o.Create(ctx, who, id, definition); err != nil && problem.ReasonOf(err) != problem.AlreadyExists {
		return 0, nil, err
	}
	body := strings.NewReader(fmt.Sprintf(`{"generate": {"count": %d}}`, count))
	report, err := o.Upload(ctx, who, id, Upload{Body: body, Online: true})
	if err != nil {
		return 0, nil, err
	}
	b, err := coupon.GetBatch(ctx, o.DB, id, *report.ID)
	if err != nil {
		return 0, nil, err
	}
	codes, err = coupon.CodesOf(ctx, o.DB, id, []stock.Span{b.Span()})
	return b.ID, codes, err
}
