package app

import (
	"context"

	"doorbuster/internal/admin/audit"
	"doorbuster/internal/admin/doctor"
	"doorbuster/internal/store"
)

func (p *process) serveAudits(_ context.Context, w *wiring) error {
	w.Rest.Audits.Auditor = audit.New(p.db, p.rdb, p.drainer, p.repairer.Ask)
	return nil
}

func (p *process) vitals() doctor.Vitals { return doctor.Vitals{DB: p.db, Redis: p.rdb} }

// Examine has the doctor look at the servers that the settings name. Unlike a
// program's start it neither waits for them nor migrates.
func Examine(ctx context.Context, settings Settings) (doctor.Report, error) {
	if err := settings.checkShared(); err != nil {
		return doctor.Report{}, err
	}
	db, err := store.OpenPostgres(ctx, settings.DatabaseURL)
	if err != nil {
		return doctor.Report{}, blame("DATABASE_URL", err)
	}
	defer db.Close()
	rdb, err := settings.openRedis()
	if err != nil {
		return doctor.Report{}, err
	}
	defer rdb.Close()
	in := doctor.Installation{DB: db, Redis: rdb, Mode: settings.RedisMode, WaitReplicas: settings.WaitReplicas}
	if len(settings.LockRedisUrls) == 0 {
		in.WaitReplicas = max(in.WaitReplicas, settings.LockReplicas)
	}
	return in.Examine(ctx), nil
}
