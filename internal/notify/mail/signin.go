package mail

import (
	"context"
	"crypto/rand"
	"net/url"
	"time"

	"doorbuster/internal/auth/guest"
	"doorbuster/internal/kit/loop"
	"doorbuster/internal/notify/words"
)

// signInPause comes before the second try of a sign-in mail that the server has put off. The guest waits meanwhile.
const signInPause = time.Second

// SendSignIn mails a guest their PIN. The link has its secret in the fragment, which reaches no server, so opening it spends nothing.
func (m *Mailer) SendSignIn(ctx context.Context, in guest.Invitation) error {
	say, values := m.In(in.Language), words.Values{"shop": m.Name}
	link := m.PublicURL + "/shop?" + url.Values{"coupon": {in.Coupon}}.Encode() + "#" + url.Values{"guest": {in.To}, "pin": {in.LinkPIN}}.Encode()
	letter := Letter{
		ID: "sign-in." + rand.Text(), To: in.To, Language: in.Language,
		Subject:    say.Say("mail.sign_in.subject", values),
		Heading:    say.Say("mail.sign_in.heading", values),
		Paragraphs: []string{say.Say("mail.sign_in.text", values)},
		Codes:      []Code{{Text: in.PIN}},
		Button:     Link{Label: say.Say("mail.sign_in.button", values), URL: link},
		Notes:      []string{say.Say("mail.sign_in.note", values)},
	}
	err := m.Send(ctx, letter)
	if err != nil && faultOf(err) == deferral && loop.Sleep(ctx, signInPause) {
		return m.Send(ctx, letter)
	}
	return err
}
