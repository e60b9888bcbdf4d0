// Package doctor looks at a live installation: once, to say what to change, and
// at every scrape, for the metrics that belong to no single process.
//
// It writes nothing but a key that expires, and sends no command that could stall
// a sale. What a server blocks and Doorbuster does not need goes unjudged.
package doctor

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/jackc/pgx/v5/pgxpool"

	"doorbuster/internal/store"
)

const examineTimeout = time.Minute

// Status is the verdict of a check.
type Status string

// The verdicts.
const (
	Pass    Status = "ok"
	Warn    Status = "warning" // it works, at a risk
	Fail    Status = "failure" // a sale would suffer now
	Unknown Status = "unknown" // the server would not tell
)

// Check is one thing that was looked at.
type Check struct {
	Name   string `json:"name"`
	Server string `json:"server,omitzero"` // a primary's address, on Cluster
	Status Status `json:"status"`
	Detail string `json:"detail"`
	Advice string `json:"advice,omitzero"`
}

func verdict(status Status, format string, args ...any) Check {
	return Check{Status: status, Detail: fmt.Sprintf(format, args...)}
}

func (c Check) advise(advice string) Check {
	c.Advice = advice
	return c
}

func (c Check) named(name string) Check {
	c.Name = name
	return c
}

// Report is the result of an examination.
type Report struct {
	OK     bool    `json:"ok"` // no check failed
	Checks []Check `json:"checks" nullable:"false"`
}

// Installation is what is examined.
type Installation struct {
	DB           *pgxpool.Pool
	Redis        *store.Redis
	WebhookWait  WebhookWait
	ReadMail     ReadMail
	TryMail      func(context.Context) error // nil unless mail is set up
	TryLogin     func(context.Context) error // nil unless the company's login is set up
	Mode         store.RedisMode
	LockReplicas int      // that a lock waits for
	Unknown      []string // complaints about variables that nothing reads
}

// Examine runs every check that the servers which answer allow.
func (in Installation) Examine(ctx context.Context) Report {
	ctx, cancel := context.WithTimeout(ctx, examineTimeout)
	defer cancel()
	checks, dbAnswers := in.examinePostgres(ctx)
	primaries, err := readPrimaries(ctx, in.Redis)
	if err != nil {
		checks = append(checks, verdict(Fail, "%v", err).named("redis").advise("check DOORBUSTER_REDIS_URL and _MODE, and that Redis runs"))
	} else {
		checks = append(checks, in.examineRedis(ctx, primaries)...)
		checks = append(checks, in.checkScripts(ctx).named("scripts"), in.checkOwner(ctx).named("installation"))
		if checks[len(checks)-1].Status == Pass { // another installation's marks say nothing of this database
			checks = append(checks, in.checkHistory(ctx).named("history"))
		}
		checks = append(checks, in.examineFleet(ctx, primaries, dbAnswers)...)
	}
	checks = append(checks, in.checkMailServer(ctx).named("mail_server"), in.checkLogin(ctx).named("staff_login"))
	checks = append(checks, checkZones().named("time_zones"), in.checkVariables().named("settings"))
	return Report{OK: !slices.ContainsFunc(checks, func(c Check) bool { return c.Status == Fail }), Checks: checks}
}

func mebibytes(bytes int64) string { return fmt.Sprintf("%.1f MiB", float64(bytes)/(1<<20)) }
