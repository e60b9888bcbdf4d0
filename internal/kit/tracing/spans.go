package tracing

import (
	"context"
	"net/http"
	"strings"

	"go.opentelemetry.io/otel"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"
	"go.opentelemetry.io/otel/propagation"
	"go.opentelemetry.io/otel/trace"
)

const (
	parentHeader = "traceparent"
	tracerName   = "doorbuster"
)

var (
	tracer = otel.Tracer(tracerName)
	w3c    propagation.TraceContext
)

// Serve starts the span of a request, within its caller's trace.
func Serve(r *http.Request, id string) (ctx context.Context, end func(route string, status int)) {
	ctx, span := tracer.Start(w3c.Extract(r.Context(), propagation.HeaderCarrier(r.Header)), r.Method, trace.WithSpanKind(trace.SpanKindServer))
	return ctx, func(route string, status int) {
		span.SetName(strings.TrimSpace(r.Method + " " + route))
		span.SetAttributes(attribute.String("http.request.method", r.Method), attribute.String("http.route", route),
			attribute.Int("http.response.status_code", status), attribute.StringSlice("http.request.header.x-request-id", []string{id}))
		if status >= http.StatusInternalServerError {
			span.SetStatus(codes.Error, "")
		}
		span.End()
	}
}

// Parent names a span, in the form of a traceparent header.
type Parent string

// ParentIn returns the span that is under way, or "" if none is being recorded.
func ParentIn(ctx context.Context) Parent {
	if !On() || !trace.SpanContextFromContext(ctx).IsSampled() {
		return ""
	}
	carrier := propagation.MapCarrier{}
	w3c.Inject(ctx, carrier)
	return Parent(carrier[parentHeader])
}

// Shared is work that is done for several requests at once. Its first span is the
// work's own and links to theirs; each of the others is in a request's trace, and links back.
type Shared []trace.Span

// Share starts such work. With no parents there is nothing to record.
func Share(name string, parents []Parent) Shared {
	if len(parents) == 0 || !On() {
		return nil
	}
	requests, links := make([]context.Context, len(parents)), make([]trace.Link, len(parents))
	for i, parent := range parents {
		requests[i] = w3c.Extract(context.Background(), propagation.MapCarrier{parentHeader: string(parent)})
		links[i] = trace.LinkFromContext(requests[i])
	}
	// The parents are sampled, so the work must be, or their links would lead nowhere.
	whole, span := always.Load().Tracer(tracerName).Start(context.Background(), name+" (batch)", trace.WithLinks(links...))
	spans := Shared{span}
	for _, request := range requests {
		_, span := tracer.Start(request, name, trace.WithLinks(trace.LinkFromContext(whole)))
		spans = append(spans, span)
	}
	return spans
}

// Inject lets the receiver of a request go on with the work's trace.
func (s Shared) Inject(header http.Header) {
	if s != nil {
		w3c.Inject(trace.ContextWithSpan(context.Background(), s[0]), propagation.HeaderCarrier(header))
	}
}

// End ends the work, which has failed unless err is nil.
func (s Shared) End(err error) {
	for _, span := range s {
		if err != nil {
			span.SetStatus(codes.Error, "") // the log has the text, which may quote data
		}
		span.End()
	}
}
