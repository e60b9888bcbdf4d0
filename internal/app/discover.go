package app

import "context"

func (p *process) serveDiscovery(_ context.Context, _ *wiring) error { return nil }

func (p *process) workDiscovery(_ context.Context) error { return nil }

// DiscoverySettings steer trending and check-ins.
type DiscoverySettings struct{}
