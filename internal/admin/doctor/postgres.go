package doctor

import (
	"context"
	"fmt"
	"time"

	"doorbuster/internal/admin/upgrade"
	"doorbuster/internal/ledger"
	"doorbuster/internal/store"
)

func (in Installation) examinePostgres(ctx context.Context) (checks []Check, answers bool) {
	var version, fsync string
	var standby bool
	err := in.DB.QueryRow(ctx, `SELECT current_setting('server_version'), current_setting('fsync'), pg_is_in_recovery()`).Scan(&version, &fsync, &standby)
	server := verdict(Pass, "PostgreSQL %s", version)
	switch {
	case err != nil:
		return []Check{verdict(Fail, "%v", err).named("postgres").advise("check DOORBUSTER_DATABASE_URL, and that PostgreSQL runs")}, false
	case standby:
		server = verdict(Fail, "this is a standby, which takes no writes").advise("point DOORBUSTER_DATABASE_URL at the primary")
	case fsync == "off":
		server = verdict(Warn, "fsync is off, so a crash can lose confirmed claims").advise("turn it on")
	}
	checks = []Check{server.named("postgres"), in.checkSchema(ctx).named("schema")}
	if checks[1].Status == Fail {
		return checks, true
	}
	checks = append(checks, in.checkStandbys(ctx).named("standbys"), in.checkGrants(ctx).named("grants"), in.checkEncryption(ctx).named("encryption"))
	work, err := readUnfinished(ctx, in.DB)
	if err != nil {
		return append(checks, verdict(Fail, "%v", err).named("ops").advise("connect as the user that Doorbuster runs as")), true
	}
	return append(checks, work.checkOps().named("ops"), work.checkDeadLetters().named("dead_letters"),
		checkFeed(ctx, in.DB).named("feed"), in.checkWebhooks(ctx).named("webhooks"), in.checkOutbox(ctx).named("mail")), true
}

func (in Installation) checkSchema(ctx context.Context) Check {
	version, dirty, err := store.SchemaVersion(ctx, in.DB)
	switch latest := store.LatestSchema(); {
	case err != nil:
		return verdict(Fail, "%v", err).advise("connect as the user that Doorbuster runs as")
	case dirty:
		return verdict(Fail, "migration %d is unfinished", version).advise("if no program is migrating now, run `doorbuster migrate`")
	case version < latest:
		return verdict(Fail, "version %d, and this build needs %d", version, latest).advise("run `doorbuster migrate`")
	case version > latest:
		return verdict(Fail, "version %d is newer than this build's %d", version, latest).advise("run the release that made it")
	}
	if err := upgrade.RequireDone(ctx, in.DB); err != nil {
		return verdict(Fail, "%v", err).advise("run `doorbuster migrate`")
	}
	return verdict(Pass, "version %d", version)
}

// unfinished is the work that waits in PostgreSQL.
type unfinished struct {
	ops         int64
	opsAge      time.Duration // of the oldest
	deadLetters int64
}

func readUnfinished(ctx context.Context, db store.Querier) (u unfinished, err error) {
	err = db.QueryRow(ctx, `SELECT count(*), coalesce(clock_timestamp() - min(created_at), '0') FROM shard_ops`).Scan(&u.ops, &u.opsAge)
	if err != nil {
		return u, fmt.Errorf("count outstanding ops: %w", err)
	}
	u.deadLetters, err = ledger.CountDeadLetters(ctx, db)
	return u, err
}

func (u unfinished) checkOps() Check {
	if u.ops == 0 {
		return verdict(Pass, "every change to live stock is in Redis")
	}
	c := verdict(lateness(u.opsAge), "changes to live stock not in Redis yet: %d, the oldest for %s", u.ops, u.opsAge.Round(time.Millisecond))
	if c.Status != Pass {
		c.Advice = "see that a worker runs and that Redis has memory; the worker's log names the coupon"
	}
	return c
}

func (u unfinished) checkDeadLetters() Check {
	if u.deadLetters == 0 {
		return verdict(Pass, "none")
	}
	return verdict(Warn, "queue items that could not be recorded: %d", u.deadLetters).
		advise("read their causes at /v1/admin/dead-letters, then replay or discard them")
}
