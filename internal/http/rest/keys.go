package rest

import (
	"context"

	"doorbuster/internal/admin"
	"doorbuster/internal/kit/page"
)

func (a *api) keyRoutes() {
	route(a, owner.of(installation), creatingOnce[admin.Key](a, op("issue-key", "POST /v1/admin/keys", "Issue a named key")), a.issueKey)
	route(a, owner.of(installation), op("list-keys", "GET /v1/admin/keys", "List the issued keys"), a.listKeys)
	route(a, owner.of(installation), op("revoke-key", "DELETE /v1/admin/keys/{key}", "Revoke a key"), a.revokeKey)
}

type issueKeyInput struct {
	Repeatable
	Body admin.KeyTerms
}

func (a *api) issueKey(ctx context.Context, in *issueKeyInput) (*made[admin.Key], error) {
	return answerOnce(a.Keys.Issue(ctx, exchangeOf(ctx).Actor, in.Body, privateWith(ctx, in.Repeatable, in.Body)))
}

func (a *api) listKeys(ctx context.Context, in *page.Request) (*reply[page.Page[admin.Key]], error) {
	return answer(a.Keys.List(ctx, *in))
}

type keyPath struct {
	Key string `path:"key" doc:"The key's id."`
}

func (a *api) revokeKey(ctx context.Context, in *keyPath) (*reply[admin.Key], error) {
	id, err := parseID("key", in.Key)
	if err != nil {
		return nil, err
	}
	return answer(a.Keys.Revoke(ctx, exchangeOf(ctx).Actor, id))
}
