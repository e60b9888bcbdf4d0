package app

import (
	"context"
	"net"
	"time"

	"doorbuster/internal/http/rest"
	"doorbuster/internal/kit/loop"
	"doorbuster/internal/ledger/feed"
	"doorbuster/internal/notify"
	"doorbuster/internal/notify/webhook"
	"doorbuster/internal/sale/catalog"
	"doorbuster/internal/store"
)

// noticePause lets work gather between passes. A rush wakes the feed's readers
// hundreds of times a second, and the claims need the CPU.
const noticePause = 100 * time.Millisecond

// NoticeSettings steer event streams and webhooks.
type NoticeSettings struct {
	MaxStreams          int           `split_words:"true" default:"10000"`
	WebhookAllowPrivate bool          `split_words:"true"`
	WebhookTimeout      time.Duration `split_words:"true" default:"10s"`
}

func (s NoticeSettings) webhookTargets() webhook.Targets {
	return webhook.Targets{AllowPrivate: s.WebhookAllowPrivate, Lookup: net.DefaultResolver.LookupNetIP}
}

func (p *process) serveNotices(ctx context.Context, w *wiring) error {
	if err := require(p.settings.MaxStreams > 0, "MAX_STREAMS", "must be more than zero"); err != nil {
		return err
	}
	tickets, err := fromPostgres(ctx, p, func(ctx context.Context) (notify.Tickets, error) { return notify.LoadTickets(ctx, p.db) })
	if err != nil {
		return err
	}
	streams, err := fromPostgres(ctx, p, func(ctx context.Context) (*notify.Streams, error) {
		return notify.NewStreams(ctx, p.db, p.settings.MaxStreams)
	})
	if err != nil {
		return err
	}
	context.AfterFunc(ctx, streams.Stop) // or the server would wait for them
	w.listeners = append(w.listeners, streams.Hear)
	w.Rest.Notices = rest.Notices{
		Inbox: notify.NewInbox(p.db), Streams: streams, Tickets: tickets,
		Webhooks: webhook.NewRegistry(p.db, p.settings.webhookTargets()),
	}
	return nil
}

func (p *process) workNotices(_ context.Context) error {
	if err := require(p.settings.WebhookTimeout > 0, "WEBHOOK_TIMEOUT", "must be more than zero"); err != nil {
		return err
	}
	sender := webhook.NewSender(p.db, p.settings.webhookTargets(), p.settings.WebhookTimeout, p.log)
	p.onStop(sender.Wait)
	sender.Trace(store.Traces{Redis: p.rdb})
	recorder := webhook.NewRecorder(p.db, catalog.New(p.db, p.rdb), sender)
	p.repeat(
		loop.Loop{Name: "write notices", Every: time.Second, Wake: p.watch(feed.Channel), Pass: unhurried(notify.NewNotifier(p.db, p.rdb).Pass)},
		loop.Loop{Name: "prune notices", Every: time.Hour, Pass: notify.NewInbox(p.db).Prune},
		loop.Loop{Name: "record claim events", Every: time.Second, Wake: p.watch(feed.Channel), Pass: unhurried(recorder.RecordClaims)},
		loop.Loop{Name: "record stock events", Every: time.Second, Wake: recorder.StockDue(), Pass: unhurried(recorder.WatchStock)},
		loop.Loop{Name: "send deliveries", Every: time.Second, Wake: sender.Due(), Pass: sender.Pass},
		loop.Loop{Name: "prune deliveries", Every: time.Minute, Pass: sender.Prune},
	)
	return nil
}

// unhurried adds a pause to each pass that has caught up.
func unhurried(pass func(context.Context) (bool, error)) func(context.Context) (bool, error) {
	return func(ctx context.Context) (more bool, err error) {
		more, err = pass(ctx)
		if !more {
			loop.Sleep(ctx, noticePause)
		}
		return more, err
	}
}
