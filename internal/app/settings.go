// Package app reads the settings, wires the packages into the API and the
// worker, and starts and stops them in order.
package app

import (
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/netip"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"doorbuster/internal/auth"
	"doorbuster/internal/auth/ratelimit"
	"doorbuster/internal/discover"
	"doorbuster/internal/notify/webhook"
	"doorbuster/internal/store"
)

const (
	envPrefix        = "DOORBUSTER"
	maxCheckInPoints = 1_000_000
)

// Settings come from variables named DOORBUSTER_ and the field's words.
type Settings struct {
	DatabaseURL       string          `split_words:"true"`
	DatabaseDirectURL string          `split_words:"true"`
	RedisURL          string          `split_words:"true"`
	RedisMode         store.RedisMode `split_words:"true" default:"standalone"`
	RedisCertFile     string          `split_words:"true"`
	RedisKeyFile      string          `split_words:"true"`
	RedisCAFile       string          `split_words:"true"`
	Migrate           bool            `default:"true"`
	StartupWait       time.Duration   `split_words:"true" default:"1m"`
	HTTPAddr          string          `split_words:"true" default:"127.0.0.1:8080"`
	MetricsAddr       string          `split_words:"true"`
	LogLevel          slog.Level      `split_words:"true" default:"info"`
	LogFormat         string          `split_words:"true" default:"text"`
	Retention         Days
	CodeKey           []string `split_words:"true"`

	AdminKey         []string `split_words:"true"`
	ServiceKey       []string `split_words:"true"`
	JWTSecret        string   `split_words:"true"`
	JwksURL          string   `split_words:"true"`
	JWTIssuer        string   `split_words:"true"`
	JWTAudience      string   `split_words:"true"`
	JWTAudienceClaim string   `split_words:"true" default:"aud"`
	JWTUserClaim     string   `split_words:"true" default:"sub"`
	CORSOrigins      []string `split_words:"true"`
	TrustedProxies   []Proxy  `split_words:"true"`

	UserRate       ratelimit.Rate `split_words:"true" default:"200/5s"`
	AddressRate    ratelimit.Rate `split_words:"true" default:"30000/m"`
	WrongKeyRate   ratelimit.Rate `split_words:"true" default:"100/m"`
	MaxInFlight    int64          `split_words:"true" default:"4096"`
	MaxConnections int            `split_words:"true" default:"30000"`
	ShutdownDelay  time.Duration  `split_words:"true"`

	QueueLimit int `split_words:"true" default:"1000000"`

	LockRedisUrls []string      `split_words:"true"` // envconfig would split URLs in two
	LockLease     time.Duration `split_words:"true" default:"30s"`
	LockWait      time.Duration `split_words:"true" default:"10s"`
	LockReplicas  int           `split_words:"true"`

	MaxStreams          int           `split_words:"true" default:"10000"`
	WebhookAllowPrivate bool          `split_words:"true"`
	WebhookTimeout      time.Duration `split_words:"true" default:"10s"`

	TimeZone      string `split_words:"true" default:"UTC"`
	CheckInPoints int64  `split_words:"true"`

	ShopSettings
	GuestSettings
	MailSettings
	OIDCSettings

	// Demo offers a sign-in that anybody can use. No variable sets it.
	Demo bool `ignored:"true"`
}

// Proxy is a range of addresses, or one address.
type Proxy struct{ netip.Prefix }

// UnmarshalText implements encoding.TextUnmarshaler.
func (p *Proxy) UnmarshalText(text []byte) error {
	trimmed := strings.TrimSpace(string(text))
	if addr, err := netip.ParseAddr(trimmed); err == nil {
		p.Prefix = netip.PrefixFrom(addr, addr.BitLen())
		return nil
	}
	if p.Prefix.UnmarshalText([]byte(trimmed)) != nil || !p.IsValid() {
		return errors.New("write ranges like 10.0.0.0/8, with commas between them")
	}
	return nil
}

// Days is a duration that may also be written like 90d.
type Days time.Duration

// UnmarshalText implements encoding.TextUnmarshaler.
func (d *Days) UnmarshalText(text []byte) error {
	const day, century = 24 * time.Hour, 36_500
	span, err := time.ParseDuration(string(text))
	if days, inDays := strings.CutSuffix(string(text), "d"); inDays {
		var n int
		n, err = strconv.Atoi(days)
		span = time.Duration(min(n, century)) * day
	}
	if err != nil || span < 0 {
		return errors.New("write it like 90d or 720h")
	}
	*d = Days(span)
	return nil
}

func (s *Settings) login() auth.Config {
	return auth.Config{
		AdminKeys: s.AdminKey, ServiceKeys: s.ServiceKey, JWTSecret: s.JWTSecret, JWKSURL: s.JwksURL,
		Issuer: s.JWTIssuer, Audience: s.JWTAudience, UserClaim: s.JWTUserClaim, AudienceClaim: s.JWTAudienceClaim,
	}
}

func (s *Settings) webhookTargets() webhook.Targets {
	return webhook.Targets{AllowPrivate: s.WebhookAllowPrivate, Lookup: net.DefaultResolver.LookupNetIP}
}

// calendar has no zone unless TimeZone names one.
func (s *Settings) calendar() discover.Calendar {
	zone, _ := time.LoadLocation(s.TimeZone) // checkShared refuses an unknown one
	return discover.Calendar{Zone: zone, Now: time.Now}
}

// Logger returns the log that the settings ask for, on standard error.
func (s *Settings) Logger() *slog.Logger {
	options := &slog.HandlerOptions{Level: s.LogLevel}
	if s.LogFormat == "json" {
		return slog.New(slog.NewJSONHandler(os.Stderr, options))
	}
	return slog.New(slog.NewTextHandler(os.Stderr, options))
}

func (s *Settings) checkShared() error {
	zone := s.calendar().Zone
	_, mailErr := s.newMailer()
	return errors.Join(
		mailErr,
		s.ShopSettings.check(),
		s.GuestSettings.check(),
		require(s.DatabaseURL != "", "DATABASE_URL", "is not set; write it like postgres://user:password@host:5432/database"),
		require(s.RedisURL != "", "REDIS_URL", "is not set; write it like redis://:password@host:6379/0"),
		require(slices.Contains([]store.RedisMode{store.Standalone, store.Sentinel, store.Cluster}, s.RedisMode),
			"REDIS_MODE", "must be standalone, sentinel or cluster"),
		require(s.LogFormat == "text" || s.LogFormat == "json", "LOG_FORMAT", "must be text or json"),
		require(s.StartupWait > 0, "STARTUP_WAIT", "must be more than zero"),
		require(len(s.LockRedisUrls) == 0 || len(s.LockRedisUrls) >= 3, "LOCK_REDIS_URLS", "must name three servers or more"),
		require(s.LockLease >= 300*time.Millisecond, "LOCK_LEASE", "must be 300ms or more"),
		require(s.QueueLimit > 0, "QUEUE_LIMIT", "must be more than zero"),
		require(s.LockWait > 0, "LOCK_WAIT", "must be more than zero"),
		require(s.WebhookTimeout > 0, "WEBHOOK_TIMEOUT", "must be more than zero"),
		// Local could differ from one process to the next.
		require(zone != nil && zone != time.Local, "TIME_ZONE", "must name a time zone, like Europe/Berlin or UTC"),
		require(s.LockReplicas >= 0, "LOCK_REPLICAS", "must not be negative"),
		require((s.RedisCertFile == "") == (s.RedisKeyFile == ""), "REDIS_CERT_FILE", "goes together with "+envPrefix+"_REDIS_KEY_FILE"),
	)
}

var originPattern = regexp.MustCompile(`^(\*|https?://[^/\s]+)$`)

func (s *Settings) checkAPI() error {
	return errors.Join(
		s.checkShared(),
		s.staffLogin().Check(),
		require(len(s.AdminKey) > 0, "ADMIN_KEY", "is not set; `openssl rand -hex 24` makes one"),
		require(!slices.ContainsFunc(s.CORSOrigins, func(o string) bool { return !originPattern.MatchString(o) }),
			"CORS_ORIGINS", "must list origins like https://shop.example, without a path or a final slash"),
		require(s.MaxInFlight > 0, "MAX_IN_FLIGHT", "must be more than zero"),
		require(s.MaxConnections > 0, "MAX_CONNECTIONS", "must be more than zero"),
		require(s.MaxStreams > 0, "MAX_STREAMS", "must be more than zero"),
		require(s.CheckInPoints >= 0 && s.CheckInPoints <= maxCheckInPoints, "CHECK_IN_POINTS", fmt.Sprintf("must be from 0 to %d", maxCheckInPoints)),
		require(s.ShutdownDelay >= 0, "SHUTDOWN_DELAY", "must not be negative"),
		require(slices.Contains([]string{"", "aud", "client_id", "azp"}, s.JWTAudienceClaim), "JWT_AUDIENCE_CLAIM", "must be aud, client_id or azp"),
	)
}

func require(ok bool, name, complaint string) error {
	if ok {
		return nil
	}
	return blame(name, errors.New(complaint))
}

// blame names the variable that an error is due to.
func blame(name string, err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("%s_%s: %w", envPrefix, name, err)
}
