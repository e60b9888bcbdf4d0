// Package tracing sends OpenTelemetry traces over OTLP, if the standard OTEL_ variables
// ask for that. Otherwise each of its calls costs one atomic read.
package tracing

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"os"
	"strings"
	"sync/atomic"
	"time"

	"go.opentelemetry.io/otel"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/exporters/otlp/otlptrace"
	"go.opentelemetry.io/otel/exporters/otlp/otlptrace/otlptracegrpc"
	"go.opentelemetry.io/otel/exporters/otlp/otlptrace/otlptracehttp"
	"go.opentelemetry.io/otel/sdk/resource"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"golang.org/x/time/rate"

	"doorbuster/internal/kit/buildinfo"
)

const flushTimeout = 3 * time.Second

var (
	on atomic.Bool

	// always records whatever the sampler would say. It is set before on is.
	always atomic.Pointer[sdktrace.TracerProvider]
)

// On reports whether traces are sent.
func On() bool { return on.Load() }

// variable returns the setting for traces, or else the one for all signals.
func variable(name string) string {
	return cmp.Or(os.Getenv("OTEL_EXPORTER_OTLP_TRACES_"+name), os.Getenv("OTEL_EXPORTER_OTLP_"+name))
}

// Start begins to send the process's traces, until stop is called.
func Start(ctx context.Context, service string, log *slog.Logger) (stop func(), err error) {
	chosen := os.Getenv("OTEL_TRACES_EXPORTER")
	wanted := strings.Contains(chosen, "otlp") || chosen == "" && variable("ENDPOINT") != ""
	if !wanted || strings.EqualFold(os.Getenv("OTEL_SDK_DISABLED"), "true") {
		return func() {}, nil
	}
	client := otlptracehttp.NewClient()
	if variable("PROTOCOL") == "grpc" {
		client = otlptracegrpc.NewClient()
	}
	exporter, err := otlptrace.New(ctx, client)
	if err != nil {
		return nil, fmt.Errorf("start tracing: %w", err)
	}
	complain := &rate.Sometimes{Interval: time.Minute}
	otel.SetErrorHandler(otel.ErrorHandlerFunc(func(err error) { complain.Do(func() { log.Warn("traces are being lost", "error", err) }) }))
	about, _ := resource.New(ctx, resource.WithHost(), // what could be found out is enough
		resource.WithAttributes(attribute.String("service.name", service), attribute.String("service.version", buildinfo.Version())), resource.WithFromEnv())
	sender, resourced := sdktrace.WithSpanProcessor(sdktrace.NewBatchSpanProcessor(exporter)), sdktrace.WithResource(about)
	provider := sdktrace.NewTracerProvider(sender, resourced)
	always.Store(sdktrace.NewTracerProvider(sender, resourced, sdktrace.WithSampler(sdktrace.AlwaysSample())))
	otel.SetTracerProvider(provider)
	on.Store(true)
	return func() {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), flushTimeout)
		defer cancel()
		_ = provider.Shutdown(ctx) // the last spans are not worth a longer wait
	}, nil
}
