package rest

import (
	"context"
	"time"

	"doorbuster/internal/kit/page"
	"doorbuster/internal/notify/webhook"
)

func (a *api) webhookRoutes() {
	const all, one = "/v1/admin/webhooks", "/v1/admin/webhooks/{webhook}"
	route(a, owner.of(installation), creatingOnce[webhook.Webhook](a, op("create-webhook", "POST "+all, "Create a webhook")), a.createWebhook)
	route(a, owner.of(installation), op("list-webhooks", "GET "+all, "List the webhooks"), a.listWebhooks)
	route(a, owner.of(installation), op("get-webhook", "GET "+one, "Read a webhook"), a.getWebhook)
	route(a, owner.of(installation), op("edit-webhook", "PATCH "+one, "Edit a webhook"), a.editWebhook)
	route(a, owner.of(installation), op("delete-webhook", "DELETE "+one, "Delete a webhook with its deliveries"), a.deleteWebhook)
	route(a, owner.of(installation), op("list-deliveries", "GET "+one+"/deliveries", "List a webhook's deliveries, newest first"), a.listDeliveries)
	route(a, owner.of(installation), op("get-delivery", "GET "+one+"/deliveries/{delivery}", "Read a delivery with its body"), a.getDelivery)
	route(a, owner.of(installation), op("replay-delivery", "POST "+one+"/deliveries/{delivery}/replay", "Send a delivery again"), a.replayDelivery)
	route(a, owner.of(installation), op("replay-deliveries", "POST "+one+"/replay", "Send again what has failed, or all since a time"), a.replayDeliveries)
}

type createWebhookInput struct {
	Repeatable
	Body webhook.Fields
}

func (a *api) createWebhook(ctx context.Context, in *createWebhookInput) (*made[webhook.Webhook], error) {
	return answerOnce(a.Webhooks.Create(ctx, exchangeOf(ctx).Actor, in.Body, in.Key))
}

func (a *api) listWebhooks(ctx context.Context, in *page.Request) (*reply[page.Page[webhook.Webhook]], error) {
	return answer(a.Webhooks.List(ctx, *in))
}

type webhookPath struct {
	Webhook string `path:"webhook" doc:"The webhook's id."`
}

func (a *api) getWebhook(ctx context.Context, in *webhookPath) (*reply[webhook.Webhook], error) {
	id, err := parseID("webhook", in.Webhook)
	if err != nil {
		return nil, err
	}
	return answer(a.Webhooks.Get(ctx, id))
}

func (a *api) deleteWebhook(ctx context.Context, in *webhookPath) (*reply[webhook.Webhook], error) {
	id, err := parseID("webhook", in.Webhook)
	if err != nil {
		return nil, err
	}
	return answer(a.Webhooks.Delete(ctx, exchangeOf(ctx).Actor, id))
}

type editWebhookInput struct {
	Repeatable
	Webhook string `path:"webhook" doc:"The webhook's id."`
	Body    webhook.Fields
}

func (a *api) editWebhook(ctx context.Context, in *editWebhookInput) (*reply[webhook.Webhook], error) {
	id, err := parseID("webhook", in.Webhook)
	if err != nil {
		return nil, err
	}
	return answer(a.Webhooks.Edit(ctx, exchangeOf(ctx).Actor, id, in.Body, privateWith(ctx, in.Repeatable, in.Body)))
}

type listDeliveriesInput struct {
	page.Request
	Webhook string `path:"webhook" doc:"The webhook's id."`
	Status  string `query:"status" enum:"pending,delivered,failed"`
}

func (a *api) listDeliveries(ctx context.Context, in *listDeliveriesInput) (*reply[page.Page[webhook.Delivery]], error) {
	id, err := parseID("webhook", in.Webhook)
	if err != nil {
		return nil, err
	}
	return answer(a.Webhooks.Deliveries(ctx, id, in.Status, in.Request))
}

type deliveryPath struct {
	Webhook  string `path:"webhook" doc:"The webhook's id."`
	Delivery string `path:"delivery" doc:"The delivery's id."`
}

func (a *api) getDelivery(ctx context.Context, in *deliveryPath) (*reply[webhook.Delivery], error) {
	id, err := parseID("webhook", in.Webhook)
	if err != nil {
		return nil, err
	}
	delivery, err := parseID("delivery", in.Delivery)
	if err != nil {
		return nil, err
	}
	return answer(a.Webhooks.Delivery(ctx, id, delivery))
}

func (a *api) replayDelivery(ctx context.Context, in *deliveryPath) (*reply[webhook.Replayed], error) {
	id, err := parseID("webhook", in.Webhook)
	if err != nil {
		return nil, err
	}
	delivery, err := parseID("delivery", in.Delivery)
	if err != nil {
		return nil, err
	}
	return answer(a.Webhooks.Replay(ctx, exchangeOf(ctx).Actor, id, webhook.Selection{Delivery: delivery}))
}

type replayDeliveriesInput struct {
	Webhook string `path:"webhook" doc:"The webhook's id."`
	Body    *struct {
		Since time.Time `json:"since,omitzero" doc:"Replay all that were recorded from then on, delivered or not."`
	}
}

func (a *api) replayDeliveries(ctx context.Context, in *replayDeliveriesInput) (*reply[webhook.Replayed], error) {
	id, err := parseID("webhook", in.Webhook)
	if err != nil {
		return nil, err
	}
	var pick webhook.Selection
	if in.Body != nil {
		pick.Since = in.Body.Since
	}
	return answer(a.Webhooks.Replay(ctx, exchangeOf(ctx).Actor, id, pick))
}
