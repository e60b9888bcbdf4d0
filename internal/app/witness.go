package app

import (
	"context"

	"doorbuster/internal/sale/witness"
	"doorbuster/internal/stock"
	"doorbuster/internal/store"
)

func (p *process) newWitness(ctx context.Context) (*witness.Witness, error) {
	db, err := store.DedicatedPool(ctx, p.db, 2)
	if err != nil {
		return nil, err
	}
	p.onStop(db.Close)
	w, err := witness.Join(ctx, witness.Config{
		ID: p.member.ID(), DB: db, Shards: stock.NewShards(p.rdb), Drainer: p.drainer, Repair: p.repairer.Ask, Strict: p.settings.StrictReveal,
	})
	if err != nil {
		return nil, err
	}
	p.onStop(func() {
		if err := w.Leave(context.WithoutCancel(ctx)); err != nil {
			p.log.Warn("the last claims are in Redis alone; keep it running until they are drained", "error", err)
		}
	})
	p.repeat(w.Reports(), w.Reviews(p.watch(witness.CallChannel)))
	return w, nil
}
