package app

import (
	"context"
	"time"

	"doorbuster/internal/admin/report"
	"doorbuster/internal/admin/resume"
	"doorbuster/internal/kit/loop"
	"doorbuster/internal/sale/audience"
)

// serveRecords lets the API load a list that a claim finds missing, so that a
// sale recovers without a worker.
func (p *process) serveRecords(_ context.Context, w *wiring) error {
	mirror := audience.NewMirror(p.db, p.rdb, p.locker)
	w.Rest.Records.Reporter = report.New(p.db)
	w.Rest.Records.Lists = w.Rest.Operator.Lists(mirror)
	w.Rest.Resumer = &resume.Resumer{DB: p.db, Redis: p.rdb, Watch: p.eras, Drainer: p.drainer, Reconciler: p.reconciler, Mirror: mirror, Log: p.log}
	p.repeat(loop.Loop{Name: "load audiences", Every: time.Minute, Wake: w.Rest.Claimer.Gate.ListMissed(), Pass: mirror.Sweep})
	return nil
}

func (p *process) workRecords(_ context.Context) error {
	mirror := audience.NewMirror(p.db, p.rdb, p.locker)
	p.repeat(loop.Loop{Name: "load audiences", Every: 2 * time.Second, Pass: mirror.SweepCurrent})
	return nil
}
