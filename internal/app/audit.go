package app

import (
	"context"

	"doorbuster/internal/audit"
)

func (p *process) serveAudits(_ context.Context, w *wiring) error {
	w.Rest.Audits.Auditor = audit.New(p.db, p.rdb, p.drainer, p.mender.Ask)
	return nil
}

func (p *process) workAudits(_ context.Context) error { return nil }
