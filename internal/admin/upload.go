package admin

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"strconv"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"

	"doorbuster/internal/admin/actionlog"
	"doorbuster/internal/auth"
	"doorbuster/internal/coupon"
	"doorbuster/internal/kit/problem"
	"doorbuster/internal/lock"
	"doorbuster/internal/store/once"
)

// Upload is the body of a batch, and what to do with it.
type Upload struct {
	File
	Name    string // of the file
	Key     string // the idempotency key, if any
	Besides coupon.Besides
	Online  bool
}

// Upload adds a batch: all its new codes, or none.
func (bs Batches) Upload(ctx context.Context, who auth.Actor, id string, u Upload) (report coupon.Report, repeat bool, err error) {
	done, err := bs.uploads.await(ctx)
	if err != nil {
		return report, false, err
	}
	defer done()
	err = bs.run(ctx, actionlog.By(who, "batch.upload", id, ""), lock.Read, func(ctx context.Context, op operation) error {
		report, repeat, err = op.upload(ctx, who, u)
		return err
	})
	return report, repeat, err
}

func (op operation) upload(ctx context.Context, who auth.Actor, u Upload) (report coupon.Report, repeat bool, err error) {
	c, err := coupon.Get(ctx, op.DB, op.action.Coupon)
	if err == nil {
		err = c.RequireActive()
	}
	if err != nil {
		return report, false, err
	}
	digest := sha256.New()
	body := io.TeeReader(u.Body, digest)
	staged, err := coupon.Stage(ctx, op.DB, c, body, coupon.Reading{Options: u.Options, Besides: u.Besides, Encoding: u.Encoding})
	if err != nil {
		return report, false, err
	}
	defer staged.Close()
	if _, err := io.Copy(io.Discard, body); err != nil {
		return report, false, err
	}
	staged.Name, staged.Scope, staged.Discreet = u.Name, who.Coupons, !who.MayReadCodes() || who.Coupons.Narrow()
	if u.DryRun {
		report, err = op.dryRun(ctx, staged, u.Online)
	} else {
		// An editor's repeat must not fetch the report that the owner was given.
		request := once.For(u.Key, op.action.Action, c.ID).Asking(string(digest.Sum(nil)), u.parameters(), strconv.FormatBool(staged.Discreet && !staged.Generated()))
		report, repeat, err = op.publish(ctx, staged, u.Online, request)
	}
	if err != nil {
		return report, false, op.logDoubt(ctx, err)
	}
	if staged.Generated() && !who.MayReadCodes() {
		report.Sample, report.SampleRows = []string{}, []coupon.Card{}
	}
	hideOtherCoupons(who.Coupons, &report)
	adviseOnUpload(&report, &c)
	if repeat && who.MayReadCodes() && len(report.Sample) > 0 { // the first answer has the upload's own record
		err = actionlog.Record(ctx, op.DB, actionlog.By(who, viewAction, c.ID, "the report of an upload, again"))
	}
	return report, repeat, err
}

// parameters returns the options in which a repeated upload must match the first one, besides the body.
func (u Upload) parameters() string {
	header := "unknown"
	if u.Header != nil {
		header = strconv.FormatBool(*u.Header)
	}
	return fmt.Sprintf("%q %q %t", []string{u.Column, header, u.Encoding}, u.Besides, u.Online)
}

// logDoubt returns refusal, after recording it in the action log if it is one that ?accept= can overrule, or could with a wider key.
// Such a refusal can reveal that a guessed code is stored, so the log must show the attempt.
func (op operation) logDoubt(ctx context.Context, refusal error) error {
	doubt, ok := errors.AsType[*problem.Error](refusal)
	if !ok || doubt.Values == nil || doubt.Field != "accept" && doubt.Reason != problem.Forbidden {
		return refusal
	}
	op.action.Action = "batch.refused"
	err := op.commit(ctx, func(pgx.Tx) (string, error) { return fmt.Sprintf("%s: %d", doubt.Code, doubt.Values.Count), nil })
	if err != nil {
		return err
	}
	return refusal
}

// dryRun reports what an upload would store. It is recorded in the action log, because its counts reveal whether
// guessed codes are stored.
func (op operation) dryRun(ctx context.Context, staged *coupon.Upload, online bool) (coupon.Report, error) {
	r, err := staged.DryRun(ctx, online)
	if err != nil {
		return r, err
	}
	op.action.Action = "batch.dry_run"
	return r, op.commit(ctx, func(pgx.Tx) (string, error) {
		return fmt.Sprintf("%d new, %d duplicates, %d expired", r.Added, r.Duplicates, r.Expired), nil
	})
}

func (op operation) publish(ctx context.Context, staged *coupon.Upload, online bool, request once.Request) (coupon.Report, bool, error) {
	report, repeat, err := once.Do(ctx, op.DB, request, func() (coupon.Report, error) {
		return staged.Publish(ctx, online, func(tx pgx.Tx, r coupon.Report) error {
			if err := once.Note(ctx, tx, request, r); err != nil {
				return err
			}
			if r.ID == nil {
				return op.seal(ctx, tx, fmt.Sprintf("nothing new, %d skipped", r.Duplicates+r.Expired))
			}
			state := map[bool]string{true: "online", false: "offline"}[r.Online]
			return op.seal(ctx, tx, fmt.Sprintf("batch %d: %d added, %d skipped, %s", *r.ID, r.Added, r.Duplicates+r.Expired, state))
		})
	})
	if err != nil {
		return report, false, err
	}
	// Sync even if nothing is new, because this may repeat an upload that was committed but never reached Redis.
	return report, repeat, op.enforce(ctx, op.Reconciler.Sync)
}

func adviseOnUpload(r *coupon.Report, c *coupon.Coupon) {
	switch state := c.StateAt(time.Now(), r.Added); {
	case r.Added == 0 && r.Expired > 0:
		r.Warn("nothing_new", "", "No code is left to sell, so there is no new batch.")
	case r.Added == 0:
		r.Warn("nothing_new", "", "Every code is stored already, so there is no new batch.")
	case !r.Online:
		r.Warn("batch_offline", "online", "The batch is offline. Nobody can claim from it until it is put online.")
	case state == coupon.Open, c.OpenEarly(time.Now()):
		r.Warn("open_now", "online", "This batch can be claimed right now. Set the coupon's {starts_at}, or pause it, if it should wait.")
	case state == coupon.Ended:
		r.Warn("sale_ended", "", "The sale has ended, so nobody can claim from this batch. Move the coupon's {ends_at} to reopen it.")
	}
}

// GenerateOnline puts that many new codes on sale and returns them, with their
// batch. It makes the coupon if there is none.
func (bs Batches) GenerateOnline(ctx context.Context, who auth.Actor, id string, count int) (batch int64, codes []string, err error) {
	definition := coupon.Defaults()
	definition.Name = id
	if _, _, err := NewCoupons(bs.Config).Create(ctx, who, "", id, definition); err != nil && problem.ReasonOf(err) != problem.AlreadyExists {
		return 0, nil, err
	}
	body := strings.NewReader(fmt.Sprintf(`{"generate": {"count": %d}}`, count))
	report, _, err := bs.Upload(ctx, who, id, Upload{File: File{Body: body}, Online: true})
	if err != nil {
		return 0, nil, err
	}
	b, err := coupon.GetBatch(ctx, bs.DB, id, *report.ID)
	if err != nil {
		return 0, nil, err
	}
	if err := actionlog.Record(ctx, bs.DB, actionlog.By(who, "codes.export", id, fmt.Sprintf("batch %d as it was generated", b.ID))); err != nil {
		return 0, nil, err
	}
	codes, err = coupon.CodesOf(ctx, bs.DB, b)
	return b.ID, codes, err
}
