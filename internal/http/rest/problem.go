package rest

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"maps"
	"math"
	"net/http"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	"github.com/danielgtaylor/huma/v2"
	"github.com/danielgtaylor/huma/v2/validation"
	"golang.org/x/time/rate"

	"doorbuster/internal/kit/problem"
	"doorbuster/internal/ledger/era"
)

const (
	problemType = "application/problem+json"
	// RequestIDHeader is in the form that net/http keeps it in.
	RequestIDHeader = "X-Request-Id"
	timeExample     = "write times with an offset, like 2027-03-01T10:00:00+01:00 or 2027-03-01T09:00:00Z"
)

// statuses maps each reason to its status. The rest are conflicts.
var statuses = map[problem.Reason]int{
	problem.Invalid:         http.StatusUnprocessableEntity,
	problem.Unauthenticated: http.StatusUnauthorized,
	problem.Forbidden:       http.StatusForbidden,
	problem.NotEligible:     http.StatusForbidden,
	problem.NotFound:        http.StatusNotFound,
	problem.Stale:           http.StatusPreconditionFailed,
	problem.TooLarge:        http.StatusRequestEntityTooLarge,
	problem.RateLimited:     http.StatusTooManyRequests,
	problem.Overloaded:      http.StatusServiceUnavailable,
	problem.Unavailable:     http.StatusServiceUnavailable,
}

var errFault = problem.New(problem.Unavailable, "a server behind the API failed, and the outcome may be unknown; send the same request again")

// faultLog keeps an outage in the middle of a rush from flooding the log.
var faultLog = rate.Sometimes{First: 10, Interval: time.Second}

// Problem is a refusal as RFC 9457 lays it out.
type Problem struct { //nolint:errname // named as the RFC names it
	Title  string         `json:"title"`
	Status int            `json:"status"`
	Reason problem.Reason `json:"reason" doc:"The stable cause, for programs."`
	Detail string         `json:"detail" doc:"What went wrong and what to do, for people."`

	Field      string `json:"field,omitzero" doc:"The field or parameter that is at fault."`
	Remaining  int64  `json:"remaining,omitzero" doc:"With too_few_left: how many units are on sale."`
	PointsCost *int64 `json:"points_cost,omitzero" doc:"With price_changed: what a unit costs now."`

	// Only staff get these. Elsewhere a body's code is a coupon's, and a program could take a refusal's for one.
	Code   string           `json:"code,omitzero" doc:"On admin routes: a finer cause, or else the reason."`
	Parts  problem.Sentence `json:"parts,omitzero" nullable:"false" doc:"On admin routes: the detail, with the names of inputs apart from its words."`
	Values *problem.Values  `json:"values,omitzero" doc:"On uploads: what the detail says, as data."`

	refusal *problem.Error
}

// NewProblem returns the answer for a refusal.
func NewProblem(e *problem.Error) *Problem {
	status := cmp.Or(statuses[e.Reason], http.StatusConflict)
	return &Problem{
		Title: http.StatusText(status), Status: status, Reason: e.Reason, Detail: e.Detail,
		Field: e.Field, Remaining: e.Remaining, PointsCost: e.PointsCost, refusal: e,
	}
}

// ForStaff adds all that the refusal says as data.
func (p *Problem) ForStaff() *Problem {
	e := p.refusal
	p.Code, p.Parts, p.Values = cmp.Or(e.Code, string(e.Reason)), e.Sentence, e.Values
	return p
}

// explainToStaff is ForStaff for whatever huma answers on an admin route.
func explainToStaff(hc huma.Context, _ string, body any) (any, error) {
	if p, refused := body.(*Problem); refused && isAdminPath(hc.Operation().Path) {
		return p.ForStaff(), nil
	}
	return body, nil
}

func isAdminPath(path string) bool { return strings.HasPrefix(path, "/v1/admin/") }

// WithStatus gives the problem another status than its reason's usual one.
func (p *Problem) WithStatus(status int) *Problem {
	p.Status, p.Title = status, http.StatusText(status)
	return p
}

func (p *Problem) Error() string { return p.Detail }

// GetStatus implements huma.StatusError.
func (p *Problem) GetStatus() int { return p.Status }

// ContentType implements huma.ContentTypeFilter.
func (p *Problem) ContentType(string) string { return problemType }

// GetHeaders implements huma.HeadersError.
func (p *Problem) GetHeaders() http.Header {
	switch p.Status {
	case http.StatusUnauthorized:
		return http.Header{"Www-Authenticate": {"Bearer"}}
	case http.StatusTooManyRequests, http.StatusServiceUnavailable:
		return http.Header{"Retry-After": {wholeSeconds(p.refusal.RetryAfter)}}
	}
	return nil
}

// encoded is a problem ready to be sent.
type encoded struct {
	Problem
	header http.Header
	body   []byte
}

// lastEncoded spares a crowd, which all gets the same refusal, its encoding.
var lastEncoded atomic.Pointer[encoded]

// Write sends the problem as the answer.
func (p *Problem) Write(w http.ResponseWriter) {
	e := lastEncoded.Load()
	if e == nil || e.refusal != p.refusal || e.Status != p.Status || e.Code != p.Code {
		body, _ := json.Marshal(p) //nolint:errchkjson // strings and numbers
		e = &encoded{Problem: *p, body: append(body, '\n')}
		e.header = http.Header{"Content-Type": {problemType}, "Content-Length": {strconv.Itoa(len(e.body))}} // so that it is whole once flushed
		maps.Copy(e.header, p.GetHeaders())
		lastEncoded.Store(e)
	}
	maps.Copy(w.Header(), e.header)
	w.WriteHeader(p.Status)
	_, _ = w.Write(e.body) // the caller has gone
}

func wholeSeconds(d time.Duration) string { return strconv.Itoa(max(1, int(math.Ceil(d.Seconds())))) }

// explain turns any error into an answer. A fault's own text goes to the log only.
func (a *api) explain(w http.ResponseWriter, err error) *Problem {
	if p, ok := errors.AsType[*Problem](err); ok {
		return p
	}
	if refusal, ok := errors.AsType[*problem.Error](err); ok {
		return NewProblem(refusal)
	}
	if era.IsRefusal(err) {
		return NewProblem(era.ErrUnchecked)
	}
	if !errors.Is(err, context.Canceled) {
		faultLog.Do(func() { a.Log.Error("a request failed", "request_id", w.Header().Get(RequestIDHeader), "error", err) })
	}
	return NewProblem(errFault)
}

// refuse answers with err.
func (a *api) refuse(w http.ResponseWriter, r *http.Request, err error) {
	p := a.explain(w, err)
	if isAdminPath(r.URL.Path) {
		p = p.ForStaff()
	}
	p.Write(w)
	if errors.Is(err, errOverloaded) {
		a.Guard.rest(w, r)
	}
}

func init() {
	huma.NewError = inputProblem // huma's way to replace its error format
}

// inputProblem words what huma finds wrong with a request.
func inputProblem(status int, message string, causes ...error) huma.StatusError {
	switch {
	case status == http.StatusRequestEntityTooLarge:
		return NewProblem(jsonLimit.refusal)
	case status >= http.StatusInternalServerError:
		return NewProblem(errFault)
	}
	p := NewProblem(problem.New(problem.Invalid, "%s", describeCauses(message, causes)))
	if status != http.StatusUnprocessableEntity {
		return p.WithStatus(http.StatusBadRequest)
	}
	return p
}

// describeCauses lists huma's findings, or returns its message if it has none.
func describeCauses(message string, causes []error) problem.Sentence {
	s, separator, aboutTime := problem.Sentence{}, "", false
	for _, cause := range causes {
		if d, ok := errors.AsType[*huma.ErrorDetail](cause); ok {
			s, separator = problem.Say("%s%s%s", s, separator, describeCause(d)), "; "
			aboutTime = aboutTime || strings.Contains(d.Message, "date/time") || strings.Contains(d.Message, "date-time")
		}
	}
	switch {
	case len(s) == 0:
		return problem.Say("%s", message)
	case aboutTime:
		return problem.Say("%s; %s, and in a URL write + as %%2B", s, timeExample)
	default:
		return s
	}
}

func describeCause(d *huma.ErrorDetail) problem.Sentence {
	name, inBody := strings.CutPrefix(d.Location, "body.")
	switch {
	case d.Message == validation.MsgUnexpectedProperty:
		return problem.Say("%s: unknown field", name)
	case inBody:
		field, _, _ := strings.Cut(name, "[")
		return problem.Say("%s: %s", problem.Sentence{{Text: name, Input: field}}, d.Message)
	default:
		return problem.Say("%s: %s", name, d.Message)
	}
}
