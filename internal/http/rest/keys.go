package rest

import (
	"context"

	"doorbuster/internal/admin"
	"doorbuster/internal/auth"
	"doorbuster/internal/kit/page"
)

func (a *api) keyRoutes() {
	route(a, owner, creating(op("issue-key", "POST /v1/admin/keys", "Issue a named key")), a.issueKey)
	route(a, owner, op("list-keys", "GET /v1/admin/keys", "List the issued keys"), a.listKeys)
	route(a, owner, op("revoke-key", "DELETE /v1/admin/keys/{key}", "Revoke a key"), a.revokeKey)
}

type issueKeyInput struct {
	Body struct {
		Name string    `json:"name" doc:"Who holds it; the action log shows this."`
		Role auth.Role `json:"role" enum:"viewer,support,editor,till"`
	}
}

func (a *api) issueKey(ctx context.Context, in *issueKeyInput) (*reply[admin.Key], error) {
	return answer(a.Keys.Issue(ctx, exchangeOf(ctx).Actor, auth.Actor{Name: in.Body.Name, Role: in.Body.Role}))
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
