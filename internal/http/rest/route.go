package rest

import (
	"context"
	"net/http"
	"reflect"
	"strconv"
	"strings"
	"time"

	"github.com/danielgtaylor/huma/v2"
	"github.com/danielgtaylor/huma/v2/adapters/humachi"
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"

	"doorbuster/internal/kit/problem"
)

const (
	// A shopper or a backend gets an answer within requestTimeout. Staff may start
	// work on millions of codes.
	requestTimeout = 10 * time.Second
	adminTimeout   = time.Hour
	// stallTimeout is how long a long transfer may make no progress.
	stallTimeout = 30 * time.Second
)

var requestSeconds = promauto.NewHistogramVec(prometheus.HistogramOpts{
	Name: "doorbuster_request_seconds", Help: "Time taken to answer, by operation. Claims have their own.",
	Buckets: prometheus.ExponentialBuckets(0.001, 4, 8),
}, []string{"operation"})

// exchange is a request under way, for the handlers that need more than its parsed input.
type exchange struct {
	Identity
	operation string
	w         http.ResponseWriter
	r         *http.Request
}

type exchangeKey struct{}

func exchangeOf(ctx context.Context) *exchange {
	return ctx.Value(exchangeKey{}).(*exchange) //nolint:forcetypeassert // route puts one in every context
}

// reply is an answer that is only a body.
type reply[T any] struct{ Body T }

func answer[T any](body T, err error) (*reply[T], error) { return &reply[T]{body}, err }

// op describes an operation by a line such as "GET /v1/coupons".
func op(id, line, summary string) huma.Operation {
	method, path, _ := strings.Cut(line, " ")
	return huma.Operation{OperationID: id, Method: method, Path: path, Summary: summary}
}

func creating(o huma.Operation) huma.Operation {
	o.DefaultStatus = http.StatusCreated
	return o
}

// route adds an operation that only those with the given access may call.
func route[I, O any](a *api, needs access, o huma.Operation, handle func(context.Context, *I) (*O, error)) {
	needs.document(&o)
	o.MaxBodyBytes = jsonLimit.bytes
	o.RejectUnknownQueryParameters = needs.role != "" // a misspelt ?online= must not pass unseen
	o.Middlewares = huma.Middlewares{a.guarded(needs, o.OperationID)}
	if needs.role != "" {
		handle = keepingCodes(a, handle)
	}
	makeRepeatable[I](a, needs, &o)
	// A body that the operation describes itself is the handler's to read. huma would read it first.
	ownBody := o.RequestBody
	o.RequestBody = nil
	huma.Register(a.huma, o, func(ctx context.Context, in *I) (*O, error) {
		out, err := handle(ctx, in)
		if err == nil && changes(exchangeOf(ctx).r) && !needs.unmarked {
			err = a.Eras.Note(ctx)
		}
		_ = http.NewResponseController(exchangeOf(ctx).w).SetWriteDeadline(time.Now().Add(stallTimeout))
		if err != nil {
			return nil, a.explain(exchangeOf(ctx).w, err)
		}
		return out, nil
	})
	if ownBody != nil {
		a.describeBody(&o, ownBody)
	}
}

// describeBody puts a copy of a registered operation, with its body, into the description.
func (a *api) describeBody(o *huma.Operation, body *huma.RequestBody) {
	item := a.huma.OpenAPI().Paths[o.Path]
	slot := map[string]**huma.Operation{http.MethodPost: &item.Post, http.MethodPut: &item.Put, http.MethodPatch: &item.Patch}[o.Method]
	described := **slot
	described.RequestBody = body
	*slot = &described
}

func (a *api) guarded(needs access, operation string) func(huma.Context, func(huma.Context)) {
	seconds, timeout := requestSeconds.WithLabelValues(operation), requestTimeout
	if needs.role != "" {
		timeout = adminTimeout
	}
	return func(hc huma.Context, next func(huma.Context)) {
		defer prometheus.NewTimer(seconds).ObserveDuration()
		r, w := humachi.Unwrap(hc)
		who, err := a.admit(w, r, needs)
		if err != nil {
			a.refuse(w, r, err)
			return
		}
		defer a.Guard.leave(needs)
		if !strings.HasPrefix(r.Header.Get("Content-Type"), "multipart/") {
			r.Header.Set("Content-Type", "application/json") // whatever curl -d declares
		}
		ctx, cancel := context.WithTimeout(hc.Context(), timeout)
		defer cancel()
		next(huma.WithContext(hc, context.WithValue(ctx, exchangeKey{}, &exchange{who, operation, w, r})))
	}
}

// plainRoute adds a handler that reads and writes for itself, and must call admit.
func (a *api) plainRoute(needs access, o huma.Operation, handler http.HandlerFunc) {
	needs.document(&o)
	a.huma.OpenAPI().AddOperation(&o)
	a.router.Method(o.Method, o.Path, handler)
}

func schemaOf[T any](a *api) *huma.Schema {
	return a.huma.OpenAPI().Components.Schemas.Schema(reflect.TypeFor[T](), true, "")
}

func jsonResponse[T any](a *api, description string) *huma.Response {
	return &huma.Response{Description: description, Content: jsonContent(schemaOf[T](a))}
}

func jsonContent(schema *huma.Schema) map[string]*huma.MediaType {
	return map[string]*huma.MediaType{"application/json": {Schema: schema}}
}

// creatingOnce describes an operation that answers 201, and 200 for a repeat.
func creatingOnce[T any](a *api, o huma.Operation) huma.Operation {
	o.Responses = map[string]*huma.Response{"200": jsonResponse[T](a, "The same again")}
	return creating(o)
}

func textParam(in, name, description string, required bool) *huma.Param {
	return &huma.Param{In: in, Name: name, Description: description, Required: required, Schema: &huma.Schema{Type: huma.TypeString}}
}

// parseID reads a numeric id. Anything else names nothing.
func parseID(what, text string) (int64, error) {
	id, err := strconv.ParseInt(text, 10, 64)
	if err != nil || id <= 0 {
		return 0, problem.New(problem.NotFound, "there is no %s %.40q", what, text)
	}
	return id, nil
}

// Repeatable is the input of a route that is safe to repeat by a key.
type Repeatable struct {
	Key string `header:"Idempotency-Key" maxLength:"255" doc:"Marks a repeat, which changes nothing. It is remembered for 30 days."`
}

// made is the answer of a route that is described by creatingOnce.
type made[T any] struct {
	Status int
	Body   T
}

func answerOnce[T any](body T, repeat bool, err error) (*made[T], error) {
	if repeat {
		return &made[T]{http.StatusOK, body}, err
	}
	return &made[T]{http.StatusCreated, body}, err
}
