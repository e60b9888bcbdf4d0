package app

import (
	"context"
	"slices"
	"time"

	"doorbuster/internal/admin/job"
	"doorbuster/internal/auth/guest"
	"doorbuster/internal/discover"
	"doorbuster/internal/kit/loop"
	"doorbuster/internal/ledger"
	"doorbuster/internal/ledger/era"
	"doorbuster/internal/ledger/feed"
	"doorbuster/internal/ledger/points"
	"doorbuster/internal/notify"
	"doorbuster/internal/notify/mail"
	"doorbuster/internal/privacy"
	"doorbuster/internal/sale/order"
	"doorbuster/internal/stock"
	"doorbuster/internal/store/once"
)

// This file is the table of background work. The architecture page shows it, and a test keeps the two the same.

const (
	// onlyWhenWoken is the time between the passes of a loop that something else wakes.
	onlyWhenWoken = time.Hour
	// noticePause lets work gather between passes. A rush wakes the feed's readers
	// hundreds of times a second, and the claims need the CPU.
	noticePause = 100 * time.Millisecond
)

// lookout is the one loop that both programs have, and that goes on while the installation is stopped.
func (p *process) lookout(ownRedis loop.Pass) loop.Loop {
	return loop.Chores("lookout",
		loop.Chore{Name: "own Redis", Every: time.Second, Pass: ownRedis},
		loop.Chore{Name: "watch eras", Every: era.WatchEvery, Pass: p.eras.Pass},
	)
}

func (p *process) keyWatch() loop.Loop {
	return loop.Loop{Name: "watch keys", Every: time.Second, Pass: p.watchKeys}
}

func (p *process) apiLoops(s *apiServices) []loop.Loop {
	return []loop.Loop{
		p.keyWatch(),
		{Name: "follow the feed", Every: 500 * time.Millisecond, Wake: p.watch(feed.Channel), Pass: unhurried(s.tail.Pass)},
		{Name: "check refusals", Every: time.Second, Pass: s.sweeper.CheckRefused},
		{Name: "learn who was erased", Every: time.Second, Pass: s.gate.LearnErasures},
		{Name: "learn of sign-outs", Every: guest.RefreshEvery, Pass: s.guests.Tokens.Refresh},
		{Name: "load missed audiences", Every: time.Minute, Wake: s.gate.ListMissed(), Pass: s.mirror.Sweep},
		{Name: "filter codes", Every: order.FilterEvery, Pass: s.filter.Pass},
		{Name: "lapse reservations", Every: order.ExpireEvery, Pass: order.NewLapser(p.db, p.rdb, p.log).Pass},
		{Name: "flush traffic", Every: time.Second, Pass: s.discovery.Counter.Flush},
	}
}

func (p *process) workerLoops(s *workerServices) []loop.Loop {
	calendar := p.settings.calendar()
	return append(slices.Concat(p.drainLoops(s.drainer), p.mailLoops()),
		loop.Chores("sweep",
			loop.Chore{Name: "find unsound coupons", Every: time.Second, Pass: s.sweeper.FindUnsound},
			loop.Chore{Name: "find stalled ops", Every: time.Second, Pass: s.sweeper.FindStalled},
		),
		loop.Loop{Name: "serve lines", Every: time.Second, Pass: s.lines.Pass},
		loop.Loop{Name: "run jobs", Every: job.RunEvery, Pass: s.jobs.Pass},
		loop.Loop{Name: "expire holds", Every: order.ExpireEvery, Pass: order.NewExpirer(p.db, p.rdb, p.log).Pass},
		loop.Loop{Name: "load audiences", Every: 2 * time.Second, Pass: s.mirror.SweepCurrent},
		loop.Loop{Name: "write notices", Every: time.Second, Wake: p.watch(feed.Channel), Pass: unhurried(notify.NewNotifier(p.db, p.rdb).Pass)},
		loop.Loop{Name: "record claim events", Every: time.Second, Wake: p.watch(feed.Channel), Pass: unhurried(s.recorder.RecordClaims)},
		loop.Loop{Name: "record stock events", Every: time.Second, Wake: s.recorder.StockDue(), Pass: unhurried(s.recorder.WatchStock)},
		loop.Loop{Name: "send deliveries", Every: time.Second, Wake: s.sender.Due(), Pass: s.sender.Pass},
		loop.Chores("discovery", // nothing wakes it, since during a rush that would take CPU from the sale
			loop.Chore{Name: "score trending", Every: 2 * time.Second, Pass: discover.Scorer{DB: p.db, Redis: p.rdb, Calendar: calendar}.Pass},
			loop.Chore{Name: "remind of wishes", Every: 2 * time.Second, Pass: discover.Reminder{DB: p.db, Redis: p.rdb, Calendar: calendar, Gate: s.gate}.Pass},
		),
		p.keyWatch(),
		p.janitor(s),
	)
}

// janitor has the clean-ups for which nobody waits.
func (p *process) janitor(s *workerServices) loop.Loop {
	chores := []loop.Chore{
		{Name: "finish imports", Every: 5 * time.Second, Pass: func(ctx context.Context) (bool, error) { return points.CreditImports(ctx, p.db) }},
		{Name: "fold counts", Every: time.Minute, Pass: func(ctx context.Context) (bool, error) { return ledger.FoldCounts(ctx, p.db) }},
		{Name: "prune barriers", Every: time.Minute, Pass: func(ctx context.Context) (bool, error) { return false, ledger.PruneBarriers(ctx, p.db) }},
		{Name: "prune the feed", Every: time.Minute, Pass: func(ctx context.Context) (bool, error) { return feed.Prune(ctx, p.db) }},
		{Name: "prune deliveries", Every: time.Minute, Pass: s.sender.Prune},
		{Name: "move past traffic", Every: time.Minute, Pass: discover.Traffic{DB: p.db, Redis: p.rdb, Calendar: p.settings.calendar()}.MovePast},
		{Name: "prune requests", Every: time.Hour, Pass: func(ctx context.Context) (bool, error) { return once.Prune(ctx, p.db) }},
		{Name: "prune jobs", Every: time.Hour, Pass: func(ctx context.Context) (bool, error) { return job.Prune(ctx, p.db) }},
		{Name: "prune guests", Every: time.Hour, Pass: guest.Pruner{DB: p.db, Retention: time.Duration(p.settings.Retention)}.Pass},
		{Name: "prune notices", Every: time.Hour, Pass: notify.NewInbox(p.db).Prune},
	}
	if age := time.Duration(p.settings.Retention); age > 0 {
		every := min(max(age, time.Second), time.Hour)
		chores = append(chores, loop.Chore{Name: "apply the retention", Every: every, Pass: privacy.Retention{DB: p.db, Age: age}.Pass})
	}
	return loop.Chores("janitor", chores...)
}

// drainLoops are one for each lane, which sleeps until a hint names it, and one that stands in for lost hints.
func (p *process) drainLoops(drainer *ledger.Drainer) (loops []loop.Loop) {
	wakes := make(map[string]loop.Signal, stock.Lanes) // by queue
	for lane := range stock.Lane(stock.Lanes) {
		wakes[lane.Queue()] = loop.NewSignal()
		loops = append(loops, loop.Loop{
			Name: "drain " + lane.Queue(), Every: onlyWhenWoken, Wake: wakes[lane.Queue()],
			Pass: func(ctx context.Context) (bool, error) { return drainer.Pass(ctx, lane) },
		})
	}
	p.hub.Hear(stock.QueueChannel, func(queue string) { wakes[queue].Raise() })
	return append(loops, loop.Loop{
		Name: "watch the queues", Every: time.Second, Wake: p.watch(stock.QueueChannel), // signalled on reconnecting
		Pass: func(ctx context.Context) (bool, error) {
			lanes, err := stock.NewQueues(p.rdb).Filled(ctx)
			for _, lane := range lanes {
				wakes[lane.Queue()].Raise()
			}
			return false, err
		},
	})
}

// mailLoops fill the outbox even in a worker that has no mail server, since a reader that stood still would keep the feed from being pruned.
func (p *process) mailLoops() []loop.Loop {
	loops := []loop.Loop{{Name: "record mails", Every: time.Second, Pass: mail.Outbox{DB: p.db}.Record}} // nothing wakes it, so a rush comes in large pages
	if p.mailer == nil {
		return loops
	}
	for range mail.Couriers {
		courier := closing(p, mail.NewCourier(p.db, p.mailer, p.settings.MailRate))
		loops = append(loops, loop.Loop{Name: "send mails", Every: time.Second, Pass: courier.Pass})
	}
	return append(loops, loop.Loop{Name: "watch the mail server", Every: 5 * time.Second, Pass: p.mailer.Watch})
}

// unhurried adds a pause to each pass that has caught up.
func unhurried(pass loop.Pass) loop.Pass {
	return func(ctx context.Context) (more bool, err error) {
		more, err = pass(ctx)
		if !more {
			loop.Sleep(ctx, noticePause)
		}
		return more, err
	}
}
