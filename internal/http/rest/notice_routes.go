package rest

import (
	"context"
	"time"

	"doorbuster/internal/kit/page"
	"doorbuster/internal/notify"
)

func (a *api) noticeRoutes() {
	route(a, user, op("list-my-notices", "GET /v1/me/inbox", "List the user's notices, newest first"), a.listMyNotices)
	route(a, user, op("mark-notices-read", "POST /v1/me/inbox/read", "Mark notices as read"), a.markNoticesRead)
	route(a, userOrGuest, creating(op("issue-ticket", "POST /v1/me/events/tickets", "Get a ticket with which a browser opens the event stream")), a.issueTicket)
	a.eventRoute()
	a.webhookRoutes()
}

func (a *api) listMyNotices(ctx context.Context, in *page.Request) (*reply[notify.InboxPage], error) {
	return answer(a.Inbox.List(ctx, exchangeOf(ctx).User, *in))
}

type markReadInput struct {
	Body *struct {
		IDs []string `json:"ids,omitempty" maxItems:"1000" doc:"Leave it out to mark all."`
	}
}

func (a *api) markNoticesRead(ctx context.Context, in *markReadInput) (*reply[notify.Tally], error) {
	var ids []int64
	if in.Body != nil && in.Body.IDs != nil {
		ids = make([]int64, len(in.Body.IDs))
		for i, text := range in.Body.IDs {
			id, err := parseID("notice", text)
			if err != nil {
				return nil, err
			}
			ids[i] = id
		}
	}
	return answer(a.Inbox.MarkRead(ctx, exchangeOf(ctx).User, ids))
}

func (a *api) issueTicket(ctx context.Context, _ *struct{}) (*reply[notify.Ticket], error) {
	if x := exchangeOf(ctx); x.Guest {
		ticket, err := a.Guard.Guests.Ticket(x.User)
		return answer(notify.Ticket{Ticket: ticket.Token, ExpiresAt: ticket.ExpiresAt}, err)
	}
	return answer(a.Tickets.Issue(exchangeOf(ctx).User, time.Now()))
}
