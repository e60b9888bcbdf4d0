package app

import (
	"doorbuster/internal/auth/ratelimit"
	"doorbuster/internal/auth/sso"
)

// OIDCSettings let staff sign in with the company's login. All but the claim are set together, or not at all.
type OIDCSettings struct {
	OIDCIssuer       string `split_words:"true"`
	OIDCClientID     string `split_words:"true"`
	OIDCClientSecret string `split_words:"true"`
	OIDCRoles        string `split_words:"true"`
	OIDCRolesClaim   string `split_words:"true" default:"groups"`
}

func (s OIDCSettings) staffLogin() sso.Config {
	return sso.Config{Issuer: s.OIDCIssuer, ClientID: s.OIDCClientID, ClientSecret: s.OIDCClientSecret, Roles: s.OIDCRoles, RolesClaim: s.OIDCRolesClaim}
}

// newStaffLogin returns nil if the company's login is not set up.
func (p *process) newStaffLogin() (login *sso.Login, err error) {
	if config := p.settings.staffLogin(); config.IsSet() {
		failures := closing(p, ratelimit.New(ratelimit.Config{Redis: p.rdb, Name: "login", Log: p.log}))
		login, err = sso.New(config, failures, p.settings.WrongKeyRate, p.log)
	}
	return login, err
}
