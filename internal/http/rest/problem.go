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
	Title  string          `json:"title"`
	Status int             `json:"status"`
	Reason problem.Reason  `json:"reason" doc:"The stable cause, for programs."`
	Detail string          `json:"detail" doc:"What went wrong and what to do, for people."`
	Code   string          `json:"code,omitzero" doc:"On admin routes: a finer cause, or else the reason."`
	Field  string          `json:"field,omitzero" doc:"On admin routes: the field or parameter that is at fault."`
	Values *problem.Values `json:"values,omitzero" doc:"On uploads: what the detail says, as data."`

	retryAfter time.Duration
}

// NewProblem returns the answer for a refusal.
func NewProblem(e *problem.Error) *Problem {
	status := cmp.Or(statuses[e.Reason], http.StatusConflict)
	return &Problem{
		Title: http.StatusText(status), Status: status, Reason: e.Reason, Detail: e.Detail, Code: e.Code, Field: e.Field, Values: e.Values, retryAfter: e.RetryAfter,
	}
}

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
		return http.Header{"Retry-After": {wholeSeconds(p.retryAfter)}}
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
	if e == nil || e.Problem != *p {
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
	a.explain(w, err).Write(w)
	if errors.Is(err, errOverloaded) {
		a.Guard.rest(w, r)
	}
}

func init() {
	huma.NewError = inputProblem // huma's way to replace its error format
}

// inputProblem words what huma finds wrong with a request.
func inputProblem(status int, message string, causes ...error) huma.StatusError {
	var details []string
	for _, cause := range causes {
		if d, ok := errors.AsType[*huma.ErrorDetail](cause); ok {
			details = append(details, strings.TrimPrefix(d.Location, "body.")+": "+d.Message)
		}
	}
	detail := cmp.Or(strings.Join(details, "; "), message)
	detail = strings.ReplaceAll(detail, "unexpected property", "unknown field")
	if strings.Contains(detail, "date/time") || strings.Contains(detail, "date-time") {
		detail += "; " + timeExample + ", and in a URL write + as %2B"
	}
	switch {
	case status == http.StatusRequestEntityTooLarge:
		return NewProblem(jsonLimit.refusal)
	case status == http.StatusUnprocessableEntity:
		return NewProblem(problem.New(problem.Invalid, "%s", detail))
	case status < http.StatusInternalServerError:
		return NewProblem(problem.New(problem.Invalid, "%s", detail)).WithStatus(http.StatusBadRequest)
	}
	return NewProblem(errFault)
}
