package app

import (
	"context"
	"time"

	"doorbuster/internal/kit/loop"
	"doorbuster/internal/privacy"
	"doorbuster/internal/sale/audience"
)

func (p *process) servePrivacy(_ context.Context, w *wiring) error {
	w.Rest.Privacy = &privacy.Officer{DB: p.db, Redis: p.rdb, Desk: w.Rest.Desk, Lists: audience.NewMirror(p.db, p.rdb, p.locker)}
	return nil
}

func (p *process) workPrivacy(context.Context) error {
	if age := time.Duration(p.settings.Retention); age > 0 {
		p.repeat(loop.Loop{Name: "erase what is past the retention", Every: min(max(age, time.Second), time.Hour), Pass: privacy.Retention{DB: p.db, Age: age}.Pass})
	}
	return nil
}
