package doctor

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"doorbuster/internal/fleet"
	"doorbuster/internal/ledger/era"
	"doorbuster/internal/store"
)

const healthTimeout = 2 * time.Second

// Trouble is a part that keeps a sale from running as it should.
type Trouble struct {
	Code   string `json:"code" enum:"redis_down,postgres_down,stopped,replaying,no_worker,worker_behind,feed_behind,mail_down"`
	Detail string `json:"detail" doc:"The part, and what it means for the sale."`
}

// Health is what is wrong just now. It is cheap enough for every open console to keep asking.
type Health struct {
	Troubles []Trouble `json:"troubles" nullable:"false"`
}

// plainly words the troubles whose details count or name what other coupons do.
var plainly = map[string]string{
	"worker_behind": "The worker is behind. Shoppers wait for their codes.",
	"feed_behind":   "Webhooks, mails, notices or the trending charts are held up.",
	"mail_down":     "Mail is not going out. Sales go on, but new guests may be unable to sign in.",
}

// Conceal leaves of each trouble only what it means for a sale.
func (h *Health) Conceal() {
	for i, t := range h.Troubles {
		h.Troubles[i].Detail = cmp.Or(plainly[t.Code], t.Detail)
	}
}

// Health asks each part once.
func (in Installation) Health(ctx context.Context) Health {
	ctx, cancel := context.WithTimeout(ctx, healthTimeout)
	defer cancel()
	pinged := make(chan error, 1)
	var readers Check
	var mail MailState
	var status era.Status
	go func() {
		var err error
		status, err = era.ReadStatus(ctx, in.DB)
		if err == nil {
			readers = checkFeed(ctx, in.DB)
			mail, _ = in.ReadMail(ctx, in.DB) // what cannot be read is no trouble of the mail server
		}
		pinged <- err
	}()
	backlogs, queueErr := readBacklogs(ctx, in.Redis)
	instances, fleetErr := fleet.List(ctx, in.Redis)

	troubles := []Trouble{}
	if <-pinged != nil {
		troubles = append(troubles, Trouble{store.ErrPostgresDown.Code, store.ErrPostgresDown.Detail})
	}
	if refusal := status.Refusal(); refusal != nil {
		return Health{[]Trouble{{refusal.Code, refusal.Detail}}} // the queues and the feed stand still because of that
	}
	switch all := total(backlogs); {
	case queueErr != nil || fleetErr != nil:
		troubles = append(troubles, Trouble{store.ErrRedisDown.Code, store.ErrRedisDown.Detail})
	case countRole(instances, fleet.Worker) == 0:
		troubles = append(troubles, Trouble{"no_worker", "No worker is running. Sales go on, a little slower. " +
			"Until one starts, no unpaid order expires, no line moves and no webhook or mail is sent."})
	case all.age >= behind && len(troubles) == 0:
		troubles = append(troubles, Trouble{"worker_behind", fmt.Sprintf("The worker is behind by %s. Claims that wait to be recorded: %d. "+
			"Shoppers wait for their codes.", all.age.Round(time.Second), all.claims)})
	}
	if readers.Status == Fail {
		troubles = append(troubles, Trouble{"feed_behind", "Webhooks, mails, notices or the trending charts are held up: " + readers.Detail + "."})
	}
	if mail.Trouble != "" {
		troubles = append(troubles, Trouble{"mail_down", "Mail is not going out: " + mail.Trouble + ". Sales go on, but new guests may be unable to sign in."})
	}
	return Health{troubles}
}
