package app

import (
	"context"
	"time"

	"doorbuster/internal/auth"
	"doorbuster/internal/auth/session"
	"doorbuster/internal/http/web"
)

const demoTokenLife = 12 * time.Hour

func (p *process) serveWeb(_ context.Context, w *wiring) error {
	w.Pages = &web.Pages{Sessions: session.NewStore(p.rdb), Verify: w.Rest.Guard.Verify, Log: p.log}
	if s := &p.settings; s.Demo && s.JWTSecret != "" {
		w.Pages.DemoToken = func(user string) (string, error) {
			return auth.SignToken(s.JWTSecret, user, demoTokenLife, s.JWTIssuer, s.JWTAudience)
		}
	}
	return nil
}
