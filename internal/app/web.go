package app

import "context"

func (p *process) serveWeb(_ context.Context, _ *wiring) error { return nil }
