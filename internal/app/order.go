package app

import "context"

func (p *process) serveOrders(_ context.Context, _ *wiring) error { return nil }

func (p *process) workOrders(_ context.Context) error { return nil }
