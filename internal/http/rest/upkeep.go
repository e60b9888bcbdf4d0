package rest

import (
	"cmp"
	"context"

	"doorbuster/internal/admin/resume"
	"doorbuster/internal/fleet"
	"doorbuster/internal/kit/page"
	"doorbuster/internal/ledger"
	"doorbuster/internal/lock"
)

func (a *api) upkeepRoutes() {
	route(a, viewer.of(installation), op("list-instances", "GET /v1/admin/instances", "List the live APIs and workers"), a.listInstances)
	route(a, owner.of(installation), op("list-locks", "GET /v1/admin/locks", "List who has which lock"), a.listLocks)
	route(a, owner.of(installation), op("force-lock", "DELETE /v1/admin/locks/{name}", "Force a lock open"), a.forceLock)
	route(a, viewer.of(installation), op("list-dead-letters", "GET /v1/admin/dead-letters", "List the queue items that could not be recorded"), a.listDeadLetters)
	route(a, owner.of(installation), op("replay-dead-letter", "POST /v1/admin/dead-letters/{letter}/replay", "Record a dead letter after all"), a.replayDeadLetter)
	route(a, owner.of(installation), op("discard-dead-letter", "DELETE /v1/admin/dead-letters/{letter}", "Give up on a dead letter"), a.discardDeadLetter)
	route(a, resumingOwner.of(installation), op("resume", "POST /v1/admin/resume", "Go on after PostgreSQL has gone back in time, and say what was lost"), a.resume)
}

type resumeInput struct{ Body *resume.Options }

func (a *api) resume(ctx context.Context, in *resumeInput) (*reply[resume.Outcome], error) {
	return answer(a.Resumer.Resume(ctx, exchangeOf(ctx).Actor, *cmp.Or(in.Body, new(resume.Options))))
}
func (a *api) listInstances(ctx context.Context, in *page.Request) (*reply[page.Page[fleet.Instance]], error) {
	instances, err := a.Member.Peers(ctx)
	if err != nil {
		return nil, err
	}
	return answer(page.Slice(*in, instances, func(i fleet.Instance) string { return i.ID }))
}

func (a *api) listLocks(ctx context.Context, in *page.Request) (*reply[page.Page[lock.Info]], error) {
	grants, err := a.Upkeep.Locks(ctx)
	if err != nil {
		return nil, err
	}
	return answer(page.Slice(*in, grants, func(h lock.Info) string { return h.Name + " " + h.Owner + " " + string(h.Mode) }))
}

type lockPath struct {
	Name string `path:"name" doc:"The lock's name, such as coupon:spring."`
}

func (a *api) forceLock(ctx context.Context, in *lockPath) (*struct{}, error) {
	return &struct{}{}, a.Upkeep.ForceUnlock(ctx, exchangeOf(ctx).Actor, in.Name)
}

func (a *api) listDeadLetters(ctx context.Context, in *page.Request) (*reply[page.Page[ledger.DeadLetter]], error) {
	return answer(a.Upkeep.DeadLetters(ctx, *in))
}

type letterPath struct {
	Letter string `path:"letter"`
}

func (a *api) replayDeadLetter(ctx context.Context, in *letterPath) (*struct{}, error) {
	id, err := parseID("dead letter", in.Letter)
	if err != nil {
		return nil, err
	}
	return &struct{}{}, a.Upkeep.ReplayDeadLetter(ctx, exchangeOf(ctx).Actor, id)
}

func (a *api) discardDeadLetter(ctx context.Context, in *letterPath) (*struct{}, error) {
	id, err := parseID("dead letter", in.Letter)
	if err != nil {
		return nil, err
	}
	return &struct{}{}, a.Upkeep.DiscardDeadLetter(ctx, exchangeOf(ctx).Actor, id)
}
