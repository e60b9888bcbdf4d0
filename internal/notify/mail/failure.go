package mail

import (
	"errors"
	"fmt"
	"strings"

	gomail "github.com/wneessen/go-mail"

	"doorbuster/internal/coupon"
)

// maxDetail is the most characters of a failure that are stored.
const maxDetail = 300

// The replies of SMTP that matter here.
const (
	replyClosing   = 421 // the server is ending the session
	replyPermanent = 500 // from here on, trying again will not help
	replySignIn    = 530 // the server wants a password, or TLS
)

// fault says what a failure means for a mail.
type fault int

const (
	serverFault fault = iota // the server takes no mail just now
	deferral                 // the server wants this mail later, as when it greylists
	refusal                  // the server will never take this mail
	silence                  // the server got the whole mail, and did not say whether it took it
)

// failure is why a mail was not sent.
type failure struct {
	fault fault
	text  string
}

func (f *failure) Error() string { return f.text }

// faultOf takes any error other than a failure, such as that of a connection, for the server's.
func faultOf(err error) fault {
	if f, ok := errors.AsType[*failure](err); ok {
		return f.fault
	}
	return serverFault
}

func classify(err error, late bool) *failure {
	cause, ok := errors.AsType[*gomail.SendError](err)
	if !ok {
		return &failure{serverFault, err.Error()}
	}
	f := &failure{fault: serverFault}
	f.text, _, _ = strings.Cut(cause.Error(), ", affected ") // the rest names the recipient
	if late {
		f.text = cause.Reason.String() + ": the server did not answer in time"
	}
	aboutMail := cause.Reason == gomail.ErrSMTPRcptTo || cause.Reason == gomail.ErrSMTPData || cause.Reason == gomail.ErrSMTPDataClose
	switch code := cause.ErrorCode(); {
	case code == 0 && cause.Reason == gomail.ErrSMTPDataClose:
		f.fault = silence
	case !aboutMail, code == 0, code == replyClosing, code == replySignIn:
	case code >= replyPermanent:
		f.fault = refusal
	default:
		f.fault = deferral
	}
	return f
}

// ofServer reports whether other mails would fare no better.
func (f fault) ofServer() bool { return f == serverFault || f == silence }

// describe returns an error's text in a form that may be stored. A server may quote a mail in its reply, so the letter's secrets
// and its recipient are taken out.
func describe(err error, letter Letter) string {
	if err == nil {
		return ""
	}
	secrets := []string{letter.Button.URL, letter.To}
	for _, code := range letter.Codes {
		secrets = append(secrets, code.Text, coupon.UseLink("{code}", code.Text))
		for _, detail := range code.Details {
			secrets = append(secrets, detail.Value)
		}
	}
	text := err.Error()
	for _, secret := range secrets {
		if secret != "" {
			text = strings.ReplaceAll(text, secret, "…")
		}
	}
	return fmt.Sprintf("%.*s", maxDetail, oneLine(strings.ToValidUTF8(text, "?")))
}
