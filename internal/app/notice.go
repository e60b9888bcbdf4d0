package app

import "context"

func (p *process) serveNotices(_ context.Context, _ *wiring) error { return nil }

func (p *process) workNotices(_ context.Context) error { return nil }

// NoticeSettings steer event streams and webhooks.
type NoticeSettings struct{}
