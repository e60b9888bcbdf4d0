// Package rig sets up whole installations for tests, and calls them as their
// users would.
package rig

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"net/http"
	"testing"

	"doorbuster/internal/app"
	"doorbuster/internal/testbed"
)

// The credentials of every site.
const (
	AdminKey   = "admin-key-of-the-test-rig"
	ServiceKey = "service-key-of-the-test-rig"
	JWTSecret  = "secret-that-signs-the-tokens-of-the-test-rig"
)

// smallPool saves time: setting up connections is most of a short test's work for
// PostgreSQL. The fault tests run with the default pool.
const smallPool = "&pool_max_conns=4"

// Site is a Redis and a database, with no program running yet.
type Site struct {
	t     testing.TB
	Redis *testbed.RedisServer
	DB    *testbed.Database
	// Env is given to every program that is started as a process, as NAME=value.
	Env []string

	release   string              // the commit that processes are built from; empty for this checkout
	smtp      *testbed.SMTPServer // nil until Mail is called
	codeKeys  []string            // nil until UseKeys is called
	publicURL string              // of the last API that was served
}

// New returns a site with a Redis and a database of its own.
func New(t testing.TB) *Site {
	t.Helper()
	s := &Site{t: t, Redis: testbed.Redis(t), DB: testbed.Postgres(t)}
	s.DB.URL += smallPool
	s.Env = []string{"DOORBUSTER_REDIS_URL=" + s.Redis.URL, "DOORBUSTER_DATABASE_URL=" + s.DB.URL}
	return s
}

// Use makes the programs that start from now on use another database.
func (s *Site) Use(db *testbed.Database) {
	s.DB = db
	s.Env = append(s.Env, "DOORBUSTER_DATABASE_URL="+db.URL)
}

// On returns a site on servers that the test has set up and names in env.
func On(t testing.TB, env ...string) *Site { return &Site{t: t, Env: env} }

// MailFrom is the sender of a site's mail.
const MailFrom = "deals@shop.example"

// Mail starts a mail server, which the programs that start from now on use.
func (s *Site) Mail() *testbed.SMTPServer {
	s.smtp = testbed.SMTP(s.t)
	s.Env = append(s.Env, "DOORBUSTER_SMTP_URL="+s.smtp.URL, "DOORBUSTER_MAIL_FROM="+MailFrom, "DOORBUSTER_PUBLIC_URL=https://deals.shop.example")
	return s.smtp
}

// Adjustment changes the settings of a program that a test starts.
type Adjustment = func(*app.Settings)

// AllowLocalWebhooks lets a program post to a server of the test's.
func AllowLocalWebhooks(s *app.Settings) { s.WebhookAllowPrivate = true }

// Serve runs an API inside the test's process, where the race detector sees it.
func (s *Site) Serve(adjust ...Adjustment) *API {
	s.t.Helper()
	s.publicURL = ""
	settings := s.settings(adjust)
	s.publicURL = settings.PublicURL
	s.run(app.RunAPI, settings)
	api := newAPI(s.t, "http://"+settings.HTTPAddr)
	testbed.Eventually(s.t, "the API is ready", func() bool { return api.Anybody().Get("/readyz").Status == http.StatusOK })
	return api
}

// Work runs a worker inside the test's process, until stop is called or the test ends.
func (s *Site) Work(adjust ...Adjustment) (stop func()) {
	return s.run(app.RunWorker, s.settings(adjust))
}

func (s *Site) settings(adjust []Adjustment) app.Settings {
	settings, err := app.ReadSettings()
	if err != nil {
		s.t.Fatal(err)
	}
	settings.DatabaseURL, settings.RedisURL, settings.HTTPAddr = s.DB.URL, s.Redis.URL, testbed.FreeAddr(s.t)
	settings.AdminKey, settings.ServiceKey, settings.JWTSecret = []string{AdminKey}, []string{ServiceKey}, JWTSecret
	if s.smtp != nil {
		settings.SmtpURL, settings.MailFrom, settings.PublicURL = s.smtp.URL, MailFrom, cmp.Or(s.publicURL, "http://"+settings.HTTPAddr)
	}
	if s.codeKeys != nil {
		settings.CodeKey = s.codeKeys
	}
	for _, change := range adjust {
		change(&settings)
	}
	return settings
}

func (s *Site) run(program func(context.Context, app.Settings, *slog.Logger) error, settings app.Settings) (stop func()) {
	ctx, cancel := context.WithCancel(context.Background())
	done := make(chan struct{})
	go func() {
		defer close(done)
		if err := program(ctx, settings, testbed.Logger(s.t)); err != nil && !errors.Is(err, context.Canceled) && ctx.Err() == nil {
			s.t.Errorf("a program failed: %v", err)
		}
	}()
	stop = func() {
		cancel()
		<-done
	}
	s.t.Cleanup(stop)
	return stop
}
