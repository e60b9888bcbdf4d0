package app

import "context"

func (p *process) serveAudits(_ context.Context, _ *wiring) error { return nil }

func (p *process) workAudits(_ context.Context) error { return nil }
