package rest

import (
	"context"
	"fmt"
	"net/http"

	"github.com/danielgtaylor/huma/v2"

	"doorbuster/internal/admin/job"
	"doorbuster/internal/admin/support"
	"doorbuster/internal/auth"
	"doorbuster/internal/kit/page"
	"doorbuster/internal/kit/problem"
)

func (a *api) jobRoutes() {
	started := jsonResponse[job.Progress](a, "A job for the list, which the worker carries out")

	grant := creating(op("grant", "POST /v1/admin/coupons/{id}/grants", "Give a user a unit; from the role editor on, also each user of a list"))
	either := &huma.Schema{OneOf: []*huma.Schema{schemaOf[support.Case](a), schemaOf[job.Progress](a)}}
	grant.Responses = map[string]*huma.Response{
		"200": {Description: "The same again, or a dry run", Content: jsonContent(either)},
		"201": jsonResponse[support.Case](a, "The user's claim"),
		"202": started,
	}
	route(a, helper.of(pathCoupon), grant, a.grant)

	cancel := op("cancel-list", "POST /v1/admin/coupons/{id}/cancellations", "Cancel the claims and withdraw the entries of each user of a list")
	cancel.DefaultStatus = http.StatusAccepted
	cancel.Responses = map[string]*huma.Response{"200": jsonResponse[job.Progress](a, "The same again, or a dry run"), "202": started}
	route(a, editor.of(pathCoupon), cancel, a.cancelList)

	route(a, viewer.of(sifted), op("list-jobs", "GET /v1/admin/jobs", "List the grants and cancellations for lists"), a.listJobs)
	route(a, viewer.of(pathJob), op("get-job", "GET /v1/admin/jobs/{job}", "Read a job's progress, and whom it has passed over"), a.getJob)
	route(a, editor.of(pathJob), op("stop-job", "POST /v1/admin/jobs/{job}/stop", "Stop a job; what it has done stays"), a.stopJob)
}

// JobInput is what the requests for a job share.
type JobInput struct {
	Repeatable
	ID     string `path:"id" doc:"The coupon."`
	DryRun bool   `query:"dry_run" doc:"Say what the job would do, and store nothing. limit and cursor page through the users whom it would pass over."`
	page.Request
}

// jobAnswer is a job, or for a grant to one user a claim.
type jobAnswer struct {
	Status   int
	Location string `header:"Location" doc:"Of a job."`
	Body     any
}

func (a *api) startJob(ctx context.Context, in *JobInput, why Why, r job.Request) (*jobAnswer, error) {
	r.Request, r.Coupon = why.request(ctx, in.Repeatable), in.ID
	if in.DryRun {
		p, err := a.Jobs.Try(ctx, r, in.Request)
		return &jobAnswer{Status: http.StatusOK, Body: p}, err
	}
	p, repeat, err := a.Jobs.Start(ctx, r)
	out := &jobAnswer{Status: http.StatusAccepted, Location: fmt.Sprintf("%s/v1/admin/jobs/%d", a.prefixOf(exchangeOf(ctx).r), p.ID), Body: p}
	if repeat {
		out.Status = http.StatusOK
	}
	return out, err
}

type grantInput struct {
	JobInput
	Body struct {
		Why
		User string `json:"user_id,omitempty" doc:"Who gets a unit. Give this or audience."`
		List string `json:"audience,omitempty" doc:"The list whose users each get a unit."`
		Mail *bool  `json:"mail,omitempty" doc:"With audience: refuse the job unless the coupon's mail has this value."`
	}
}

func (a *api) grant(ctx context.Context, in *grantInput) (*jobAnswer, error) {
	switch body := &in.Body; {
	case body.List != "" && body.User != "":
		return nil, problem.New(problem.Invalid, "give either {user_id} or {audience}, and not both")
	case body.List != "":
		if err := editor.check(auth.Admin, exchangeOf(ctx).Actor.Role); err != nil {
			return nil, err
		}
		return a.startJob(ctx, &in.JobInput, body.Why, job.Request{Kind: job.Grant, List: body.List, Mail: body.Mail})
	case body.User == "":
		return nil, problem.New(problem.Invalid, "give {user_id} for one user, or {audience} for a list")
	case in.DryRun || body.Mail != nil:
		return nil, problem.New(problem.Invalid, "only a grant to a list takes ?dry_run= and {mail}")
	}
	granted, err := answerOnce(a.Desk.Grant(ctx, in.Body.request(ctx, in.Repeatable), in.ID, in.Body.User))
	return &jobAnswer{Status: granted.Status, Body: granted.Body}, err
}

type cancelListInput struct {
	JobInput
	Body struct {
		Why
		List string `json:"audience" doc:"The list of the users."`
	}
}

func (a *api) cancelList(ctx context.Context, in *cancelListInput) (*jobAnswer, error) {
	return a.startJob(ctx, &in.JobInput, in.Body.Why, job.Request{Kind: job.Cancellation, List: in.Body.List})
}

type listJobsInput struct {
	Coupon string `query:"coupon_id" doc:"Only this coupon's jobs."`
	page.Request
}

func (a *api) listJobs(ctx context.Context, in *listJobsInput) (*reply[page.Page[job.Job]], error) {
	return answer(a.Jobs.List(ctx, exchangeOf(ctx).Actor.Coupons, in.Coupon, in.Request))
}

type getJobInput struct {
	Job string `path:"job"`
	page.Request
}

func (a *api) getJob(ctx context.Context, in *getJobInput) (*reply[job.Progress], error) {
	id, err := parseID("job", in.Job)
	if err != nil {
		return nil, err
	}
	return answer(a.Jobs.Get(ctx, id, in.Request))
}

type jobPath struct {
	Job string `path:"job"`
}

func (a *api) stopJob(ctx context.Context, in *jobPath) (*reply[job.Progress], error) {
	id, err := parseID("job", in.Job)
	if err != nil {
		return nil, err
	}
	return answer(a.Jobs.Stop(ctx, exchangeOf(ctx).Actor, id))
}
