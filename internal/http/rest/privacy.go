package rest

import (
	"context"

	"doorbuster/internal/privacy"
)

func (a *api) privacyRoutes() {
	route(a, helper.of(installation), op("export-user", "GET /v1/admin/users/{user}/export", "Read all that is stored about a user"), a.exportUser)
	route(a, owner.of(installation), op("erase-user", "DELETE /v1/admin/users/{user}", "Remove a user's id from everything that is stored"), a.eraseUser)
}

type userPath struct {
	User string `path:"user"`
}

func (a *api) exportUser(ctx context.Context, in *userPath) (*reply[privacy.Export], error) {
	return answer(a.Privacy.Export(ctx, exchangeOf(ctx).Actor, in.User))
}

func (a *api) eraseUser(ctx context.Context, in *userPath) (*reply[privacy.Erasure], error) {
	return answer(a.Privacy.Erase(ctx, exchangeOf(ctx).Actor, in.User))
}
