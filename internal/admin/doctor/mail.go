package doctor

import (
	"context"
	"time"

	"doorbuster/internal/store"
)

// mailPatience is how long the doctor waits for the mail server.
const mailPatience = 10 * time.Second

// MailState is how mail stands.
type MailState struct {
	Waiting int    // mails in the outbox, counted up to a bound
	Trouble string // why mail does not go out; empty if it does
}

// ReadMail returns how mail stands.
type ReadMail func(context.Context, store.Querier) (MailState, error)

// checkMailServer connects and signs in, and sends nothing.
func (in Installation) checkMailServer(ctx context.Context) Check {
	if in.TryMail == nil {
		return verdict(Pass, "none is set up, so no coupon can take guests or send mail")
	}
	ctx, cancel := context.WithTimeout(ctx, mailPatience)
	defer cancel()
	if err := in.TryMail(ctx); err != nil {
		return verdict(Fail, "%v", err).advise("check DOORBUSTER_SMTP_URL: smtps:// is for port 465, and smtp:// for a port with STARTTLS")
	}
	return verdict(Pass, "it answers, and lets Doorbuster in")
}

func (in Installation) checkOutbox(ctx context.Context) Check {
	state, err := in.ReadMail(ctx, in.DB)
	switch {
	case err != nil:
		return verdict(Unknown, "%v", err)
	case state.Trouble != "":
		return verdict(Warn, "%s; mails that wait: %d", state.Trouble, state.Waiting).
			advise("see that the workers have the mail settings, and that the server takes mail from DOORBUSTER_MAIL_FROM")
	}
	return verdict(Pass, "mails that wait: %d", state.Waiting)
}
