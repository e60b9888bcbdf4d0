package app

import (
	"context"

	"github.com/jackc/pgx/v5/pgxpool"

	"doorbuster/internal/admin/doctor"
	"doorbuster/internal/notify/mail"
	"doorbuster/internal/notify/webhook"
	"doorbuster/internal/store"
)

func (p *process) vitals() doctor.Vitals {
	return doctor.Vitals{DB: p.db, Redis: p.rdb, WebhookWait: webhook.LongestWait, ReadMail: mail.State}
}

// Examine has the doctor look at the servers that the settings name. Unlike a
// program's start it neither waits for them nor migrates.
func Examine(ctx context.Context, settings Settings) (doctor.Report, error) {
	if err := settings.checkShared(); err != nil {
		return doctor.Report{}, err
	}
	db, err := settings.openPostgres(ctx)
	if err != nil {
		return doctor.Report{}, err
	}
	defer db.Close()
	rdb, err := settings.openRedis()
	if err != nil {
		return doctor.Report{}, err
	}
	defer rdb.Close()
	return settings.installation(db, rdb).Examine(ctx), nil
}

func (s *Settings) installation(db *pgxpool.Pool, rdb *store.Redis) doctor.Installation {
	in := doctor.Installation{DB: db, Redis: rdb, WebhookWait: webhook.LongestWait, ReadMail: mail.State, Mode: s.RedisMode, Unknown: unknownVariables()}
	if len(s.LockRedisUrls) == 0 {
		in.LockReplicas = s.LockReplicas
	}
	if mailer, _ := s.newMailer(); mailer != nil { // checkShared has refused bad settings
		in.TryMail = mailer.Try
	}
	if login := s.staffLogin(); login.IsSet() {
		in.TryLogin = login.Try
	}
	return in
}
