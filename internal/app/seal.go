package app

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5/pgxpool"

	"doorbuster/internal/admin/report"
	"doorbuster/internal/auth/guest"
	"doorbuster/internal/coupon"
	"doorbuster/internal/fleet"
	"doorbuster/internal/ledger/entry"
	"doorbuster/internal/notify"
	"doorbuster/internal/notify/webhook"
	"doorbuster/internal/store/crypt"
	"doorbuster/internal/store/once"
)

// sealedParts is all that a key protects, in the order in which it is moved to a new one.
var sealedParts = []crypt.Part{
	guest.KeyColumn, notify.TicketKeyColumn, report.AddressKeyColumn, webhook.URLColumn, webhook.SecretColumn, webhook.OldSecretColumn,
	entry.SecretColumn, once.AnswerColumn, coupon.SharedColumn, coupon.AllCodes{},
}

var errOthersLackKey = errors.New("restart them with the same " + envPrefix + "_CODE_KEY first. A program that has died is listed for five more seconds")

func (s *Settings) ring() (*crypt.Ring, error) {
	ring, err := crypt.NewRing(s.CodeKey)
	return ring, blame("CODE_KEY", err)
}

// CheckKeys refuses a database that is encrypted with a key which its connections lack.
func CheckKeys(ctx context.Context, db *pgxpool.Pool) error {
	err := crypt.Check(ctx, db)
	if errors.Is(err, crypt.ErrLacksKey) {
		return blame("CODE_KEY", err)
	}
	return err
}

// checkKeys waits for a server that does not answer, but not for a key.
func (p *process) checkKeys(ctx context.Context) error {
	var lack error
	err := p.await(ctx, "DATABASE_URL", func(ctx context.Context) error {
		err := CheckKeys(ctx, p.db)
		if errors.Is(err, crypt.ErrLacksKey) {
			lack, err = err, nil
		}
		return err
	})
	return errors.Join(err, lack)
}

// Seal moves all that is stored to the first of the settings' keys, and returns that key's id.
func Seal(ctx context.Context, settings Settings, log *slog.Logger, progress func(part string, moved, of int64)) (id string, err error) {
	err = errors.Join(settings.checkShared(),
		require(len(settings.CodeKey) > 0, "CODE_KEY", "is not set; `openssl rand -hex 32` makes one. Keep it safe, since a lost key is lost codes"))
	if err != nil {
		return "", err
	}
	p := &process{settings: settings, log: log}
	defer p.stop()
	if err := p.connect(ctx); err != nil {
		return "", err
	}
	if _, err := p.ownRedis(ctx); err != nil { // another installation's Redis would not list this one's programs
		return "", err
	}
	sealer := p.sealer()
	sealer.Progress = progress
	if err := sealer.Run(ctx); err != nil {
		return "", err
	}
	// The planner's statistics hold samples of the values as they were.
	if _, err := p.db.Exec(ctx, `ANALYZE codes, coupons, draws, webhooks`); err != nil {
		return "", fmt.Errorf("renew the statistics: %w", err)
	}
	state, err := crypt.Read(ctx, p.db)
	if err != nil {
		return "", err
	}
	return state.Current().ID(), nil
}

func (p *process) sealer() crypt.Sealer {
	return crypt.Sealer{DB: p.db, Parts: sealedParts, Ready: func(ctx context.Context, id string) error {
		instances, err := fleet.List(ctx, p.rdb)
		var lacking []string
		for _, in := range instances {
			if !slices.Contains(in.CodeKeys, id) {
				lacking = append(lacking, fmt.Sprintf("%s %s on %s", in.Role, in.ID, in.Host))
			}
		}
		if lacking == nil {
			return err
		}
		return fmt.Errorf("these programs run without the key %s, and could not read what it seals: %s; %w", id, strings.Join(lacking, ", "), errOthersLackKey)
	}}
}

// adoptKey begins to use a key on a database that has plain text, so that nothing new is stored in plain. A database without any
// code is sealed whole. The others need `doorbuster seal`, which may take too long for a start.
func (p *process) adoptKey(ctx context.Context) error {
	state, err := fromPostgres(ctx, p, func(ctx context.Context) (crypt.State, error) { return crypt.Read(ctx, p.db) })
	if err != nil || state.First().Plain() || !state.HasPlain() {
		return err
	}
	hasCodes, err := fromPostgres(ctx, p, func(ctx context.Context) (bool, error) { return coupon.HasCodes(ctx, p.db) })
	switch {
	case err != nil:
	case !hasCodes:
		err = p.sealer().Run(ctx)
	case state.Current().Plain():
		err = p.sealer().Switch(ctx)
	}
	if errors.Is(err, errOthersLackKey) {
		p.log.Warn("codes are still stored in plain text, new ones too; run `doorbuster seal` once every program has the key", "cause", err)
		return nil
	}
	if err == nil && hasCodes {
		p.log.Warn("the codes that were stored before the key was set are still in plain text; run `doorbuster seal`")
	}
	return err
}

// watchKeys lets the program learn that the last plain text has been sealed, or that the database now needs a key which it lacks.
func (p *process) watchKeys(ctx context.Context) (more bool, err error) {
	return false, CheckKeys(ctx, p.db)
}
