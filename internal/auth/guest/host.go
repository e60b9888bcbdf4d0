package guest

import (
	"context"
	"crypto/rand"
	"fmt"
	"log/slog"
	"math/big"
	"net/netip"
	"regexp"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"

	"doorbuster/internal/auth"
	"doorbuster/internal/auth/ratelimit"
	"doorbuster/internal/kit/problem"
	"doorbuster/internal/store"
)

const (
	// PINLife is how long a mail's PIN and link are good.
	PINLife = 15 * time.Minute

	// maxSends bounds the sign-ins that wait for the mail server, and maxTransactions those that hold a connection to PostgreSQL.
	maxSends        = 32
	maxTransactions = 2
	// With two waits for a place, these add up to the 10 s in which a request is answered.
	placePatience = time.Second
	sendTimeout   = 7 * time.Second
	noteTimeout   = time.Second
)

var (
	errNoMail   = problem.New(problem.Unavailable, "guests cannot sign in, because the shop has not set DOORBUSTER_SMTP_URL")
	errDenied   = problem.New(problem.NotEligible, "the shop does not take addresses of this domain; use another address")
	errCrowded  = problem.New(problem.Overloaded, "too many guests are signing in just now; send the same request again in a moment")
	errNotTaken = problem.New(problem.Unavailable, "the mail could not be sent; check the address, and try again in a moment with a new proof")

	// private matches what a mail server's complaint may quote and no log may hold: addresses, PINs and links.
	private = regexp.MustCompile(`\S*@\S*|\d{8}|\S*pin=\S*`)
)

// Invitation is what the mail to a guest must say.
type Invitation struct {
	To, Language string
	Coupon       string // the id of the coupon to which the link leads
	PIN          string
	LinkPIN      string // a long PIN for the link, which cannot be guessed and so has no limit on tries
}

// Config names what a Host works with.
type Config struct {
	DB     *pgxpool.Pool
	Key    Key
	Tokens *Tokens
	Deny   DenyList
	Log    *slog.Logger
	// Send returns once the mail server has taken the mail. It is nil if mail is not set up.
	Send func(context.Context, Invitation) error
	// Language picks one of the shop's languages for a tag or an Accept-Language header.
	Language func(wanted string) string

	NetworkRate, TotalRate ratelimit.Rate // of mails
}

// Host mails guests their PINs, and gives them tokens for those.
type Host struct {
	Config
	sends, transactions places
}

// NewHost returns a host.
func NewHost(config Config) *Host {
	return &Host{Config: config, sends: make(places, maxSends), transactions: make(places, maxTransactions)}
}

// Challenge returns the work that a sign-in costs.
func (h *Host) Challenge() (Challenge, error) { return h.Key.challenge(time.Now()) }

// Request asks for a mail.
type Request struct {
	Email, Coupon, Proof, Language string

	From    netip.Addr
	Proxied bool // From is a proxy's address
}

// Sent says that the mail server has taken a mail.
type Sent struct {
	Email     string    `json:"email" doc:"The address in its normal form, to which the mail went."`
	ExpiresAt time.Time `json:"expires_at" doc:"Until then the PIN and the link are good."`
}

// signIn is a request that has passed every check that needs no database.
type signIn struct {
	Request
	mailbox            string
	challenge, network []byte
	block              []byte // nil for IPv4
}

// SignIn mails a PIN. It never looks at what is known of the address, so its answer cannot tell.
func (h *Host) SignIn(ctx context.Context, r Request) (none Sent, err error) {
	s, err := h.screen(r)
	if err != nil {
		return none, err
	}
	pin, err := rand.Int(rand.Reader, big.NewInt(100_000_000))
	if err != nil {
		return none, fmt.Errorf("draw a PIN: %w", err)
	}
	mail := Invitation{To: s.mailbox, Language: h.Language(r.Language), Coupon: r.Coupon, PIN: fmt.Sprintf("%08d", pin), LinkPIN: rand.Text()}
	if err := h.sends.take(ctx); err != nil {
		return none, err
	}
	defer h.sends.give()
	sent := Sent{Email: s.mailbox, ExpiresAt: time.Now().Add(PINLife).UTC().Truncate(time.Second)}
	if err := h.transact(ctx, func(tx pgx.Tx) error { return h.record(ctx, tx, s, mail) }); err != nil {
		return none, err
	}
	// A caller who hangs up must not make a mail count as failed that went out.
	return sent, h.send(context.WithoutCancel(ctx), s, mail)
}

func (h *Host) screen(r Request) (s signIn, err error) {
	s = signIn{Request: r, network: h.Key.derive("network", ratelimit.AddressKey(r.From))}
	if r.From.Is6() {
		s.block = h.Key.derive("block", netip.PrefixFrom(r.From, blockBits).Masked().String())
	}
	if s.mailbox, err = auth.Mailbox(r.Email); err != nil {
		return s, err
	}
	if s.challenge, err = h.Key.checkProof(r.Proof, time.Now()); err != nil {
		return s, err
	}
	switch {
	case h.Deny.has(s.mailbox) || h.Deny.has(r.Email):
		return s, errDenied
	case h.Send == nil:
		return s, errNoMail
	}
	return s, nil
}

// record spends the proof, if the limits leave room for the mail.
func (h *Host) record(ctx context.Context, tx pgx.Tx, s signIn, mail Invitation) error {
	if err := takeTurn(ctx, tx); err != nil {
		return err
	}
	var spent bool
	if err := tx.QueryRow(ctx, `SELECT EXISTS (SELECT FROM guest_sign_ins WHERE proof = $1)`, s.challenge).Scan(&spent); err != nil {
		return fmt.Errorf("look for a proof: %w", err)
	}
	if spent {
		return errOldProof
	}
	if err := h.checkLimits(ctx, tx, s); err != nil {
		return err
	}
	_, err := tx.Exec(ctx, `INSERT INTO guest_sign_ins (proof, mailbox, network, block, pin, link, language)
		VALUES ($1, erasure_digest($2), $3, $4, $5, $6, $7)`,
		s.challenge, s.mailbox, s.network, s.block, h.Key.derive("pin", s.mailbox, mail.PIN), h.Key.derive("pin", s.mailbox, mail.LinkPIN), mail.Language)
	if err != nil {
		return fmt.Errorf("record a guest's sign-in: %w", err)
	}
	return nil
}

// send gives one answer for every failure, so that it does not pass on which mailboxes the mail server knows.
// The PIN stays good, since a server that fell silent may have delivered the mail.
func (h *Host) send(ctx context.Context, s signIn, mail Invitation) error {
	sending, cancel := context.WithTimeout(ctx, sendTimeout)
	defer cancel()
	err := h.Send(sending, mail)
	if err == nil {
		return nil
	}
	h.Log.Warn("a guest's sign-in mail was not sent", "error", private.ReplaceAllString(err.Error(), "…"))
	noting, cancel := context.WithTimeout(ctx, noteTimeout)
	defer cancel()
	if _, err := h.DB.Exec(noting, `UPDATE guest_sign_ins SET failed = true WHERE proof = $1`, s.challenge); err != nil {
		h.Log.Warn("a mail that was not sent still counts toward the limits", "error", err)
	}
	return errNotTaken
}

// transact keeps a crowd of strangers from taking the connections that a sale needs.
func (h *Host) transact(ctx context.Context, fn func(pgx.Tx) error) error {
	if err := h.transactions.take(ctx); err != nil {
		return err
	}
	defer h.transactions.give()
	return store.Tx(ctx, h.DB, fn)
}

// places bounds how many do something at once.
type places chan struct{}

func (p places) take(ctx context.Context) error {
	select {
	case p <- struct{}{}:
		return nil
	case <-time.After(placePatience):
		return errCrowded
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (p places) give() { <-p }
