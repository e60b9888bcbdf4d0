package mail

import (
	"errors"
	"strings"

	gomail "github.com/wneessen/go-mail"
)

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

// Refused reports whether err says that this mail will never be taken, so that another try is pointless.
func Refused(err error) bool { return faultOf(err) == refusal }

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
