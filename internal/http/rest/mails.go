package rest

import (
	"context"

	"doorbuster/internal/kit/page"
	"doorbuster/internal/notify/mail"
)

func (a *api) mailRoutes() {
	route(a, viewer.of(sifted), op("list-mails", "GET /v1/admin/users/{user}/mails", "List the mails to a user, newest first"), a.listMails)
	route(a, helper.of(pathMail), creatingOnce[mail.Mail](a, op("resend-mail", "POST /v1/admin/mails/{mail}/resend", "Send a mail again")), a.resendMail)
}

type listMailsInput struct {
	page.Request
	User string `path:"user"`
}

func (a *api) listMails(ctx context.Context, in *listMailsInput) (*reply[page.Page[mail.Mail]], error) {
	user, err := a.Privacy.Resolve(ctx, exchangeOf(ctx).Actor, in.User)
	if err != nil {
		return nil, err
	}
	return answer(a.Outbox.List(ctx, exchangeOf(ctx).Actor.Coupons, user, in.Request))
}

type resendMailInput struct {
	Repeatable
	Mail string `path:"mail" doc:"The mail's id."`
	Body struct{ Why }
}

func (a *api) resendMail(ctx context.Context, in *resendMailInput) (*made[mail.Mail], error) {
	id, err := parseID("mail", in.Mail)
	if err != nil {
		return nil, err
	}
	return answerOnce(a.Outbox.Resend(ctx, in.Body.request(ctx, in.Repeatable), id))
}
