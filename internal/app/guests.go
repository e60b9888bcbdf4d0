package app

import (
	"context"

	"doorbuster/internal/auth/guest"
	"doorbuster/internal/auth/ratelimit"
)

// GuestSettings say who may sign in by mail, and how often.
type GuestSettings struct {
	GuestDenyFile    string         `split_words:"true"`
	GuestNetworkRate ratelimit.Rate `split_words:"true" default:"60/h"`
	GuestMailRate    ratelimit.Rate `split_words:"true" default:"20000/h"`
}

func (s GuestSettings) check() error {
	_, err := guest.ReadDenyList(s.GuestDenyFile)
	return blame("GUEST_DENY_FILE", err)
}

// newGuestHost also serves an installation without mail, where tokens that were issued earlier stay good.
func (p *process) newGuestHost(ctx context.Context) (host *guest.Host, err error) {
	config := guest.Config{DB: p.db, Log: p.log, NetworkRate: p.settings.GuestNetworkRate, TotalRate: p.settings.GuestMailRate}
	if config.Deny, err = guest.ReadDenyList(p.settings.GuestDenyFile); err != nil {
		return nil, blame("GUEST_DENY_FILE", err)
	}
	if config.Key, err = guest.LoadKey(ctx, p.db); err != nil {
		return nil, err
	}
	if config.Tokens, err = guest.LoadTokens(ctx, p.db, config.Key); err != nil {
		return nil, err
	}
	if p.mailer != nil {
		config.Send = p.mailer.SendSignIn
		config.Language = func(wanted string) string { return p.mailer.Words.Choose(wanted).String() }
	}
	return guest.NewHost(config), nil
}
