// Package mail writes to shoppers, in the shop's name and in their language. Whatever a shop or a
// shopper has typed stays text, in the headers and in the HTML.
//
// It owns the outbox. The feed fills that with rows that only name a claim or an entry, and couriers put each into words as they send it.
package mail

import (
	"context"
	netmail "net/mail"
	"time"

	"github.com/jackc/pgx/v5/pgxpool"

	"doorbuster/internal/notify/words"
)

// Mailer renders letters and hands them to the server. It is safe for concurrent use.
type Mailer struct {
	Server Server
	From   netmail.Address
	Words  *words.Words
	Zone   *time.Location // in which times are told
	DB     *pgxpool.Pool  // if set, health hears of a server that fails

	Name      string // the shop's
	Logo      string // a link, a path on the public host, or empty
	Color     string // like #1a7f64, or empty
	PayURL    string // a link or a path with {claim} and {coupon}, or empty
	PublicURL string // where shoppers reach the API, without a final slash
}

// In returns the phrases that best fit a language, or a list of languages as in Accept-Language.
func (m *Mailer) In(language string) words.Phrases { return m.Words.In(m.Words.Choose(language)) }

// Send sends one letter now, on a connection of its own. [Refused] tells whether another try is pointless.
func (m *Mailer) Send(ctx context.Context, letter Letter) (err error) {
	message, err := m.render(letter)
	if err != nil {
		return err
	}
	defer func() { m.note(ctx, err, letter) }()
	c, err := m.Server.connect(ctx)
	if err != nil {
		return err
	}
	defer c.close()
	return c.send(ctx, message)
}

// Try connects to the server and signs in, and sends nothing.
func (m *Mailer) Try(ctx context.Context) error {
	c, err := m.Server.connect(ctx)
	if err == nil {
		c.close()
	}
	return err
}
