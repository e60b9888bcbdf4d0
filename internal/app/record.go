package app

import (
	"context"

	"doorbuster/internal/report"
)

func (p *process) serveRecords(_ context.Context, w *wiring) error {
	w.Rest.Records.Reporter = report.New(p.db, p.drainer)
	return nil
}

func (p *process) workRecords(_ context.Context) error { return nil }
