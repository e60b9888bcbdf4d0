package app

import (
	"errors"
	"regexp"
	"strings"

	"doorbuster/internal/auth/ratelimit"
	"doorbuster/internal/notify/mail"
	"doorbuster/internal/notify/words"
)

// MailSettings say how mail is sent. The first three are set together, or not at all.
type MailSettings struct {
	SmtpURL   string         `split_words:"true"` //nolint:revive,staticcheck // envconfig could not split SMTPURL
	MailFrom  string         `split_words:"true"`
	PublicURL string         `split_words:"true"`
	MailRate  ratelimit.Rate `split_words:"true" default:"10/s"`
}

var publicURLPattern = regexp.MustCompile(`^https?://([\w.-]+|\[[0-9a-fA-F:]+\])(:\d+)?(/[\w./~%-]*)?$`)

// newMailer returns nil if mail is not set up.
func (s *Settings) newMailer() (*mail.Mailer, error) {
	if s.SmtpURL == "" {
		return nil, require(s.MailFrom == "", "SMTP_URL", "is not set, though "+envPrefix+"_MAIL_FROM is; write it like smtps://user:password@host")
	}
	server, serverErr := mail.ParseServer(s.SmtpURL)
	from, fromErr := mail.ParseSender(s.MailFrom, s.ShopName)
	phrases, _ := words.Load(s.ShopWords) // checkShared refuses a bad folder
	mailer := &mail.Mailer{
		Server: server, From: from, Words: phrases, Zone: s.calendar().Zone,
		Name: s.ShopName, Logo: s.ShopLogo, Color: s.ShopColor, PayURL: s.ShopPayURL, PublicURL: strings.TrimRight(s.PublicURL, "/"),
	}
	return mailer, errors.Join(
		blame("SMTP_URL", serverErr),
		blame("MAIL_FROM", fromErr),
		require(publicURLPattern.MatchString(s.PublicURL), "PUBLIC_URL", "must say where shoppers reach the API, like https://deals.shop.example; mails link to it"),
	)
}
