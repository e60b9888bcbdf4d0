package app

import "context"

func (p *process) serveRecords(_ context.Context, _ *wiring) error { return nil }

func (p *process) workRecords(_ context.Context) error { return nil }
