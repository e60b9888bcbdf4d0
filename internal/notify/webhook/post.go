package webhook

import (
	"bytes"
	"context"
	"crypto/rand"
	"crypto/tls"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"os"
	"regexp"
	"strconv"
	"strings"
	"syscall"
	"time"

	standardwebhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"

	"doorbuster/internal/kit/buildinfo"
	"doorbuster/internal/kit/tracing"
)

const (
	secretBytes = 32
	// maxAnswer bounds what is read of an answer's headers, and of its body.
	maxAnswer     = 64 << 10
	idleTimeout   = time.Minute
	secretOverlap = 24 * time.Hour
	maxRetryAfter = time.Hour
)

func newSecret() string {
	key := make([]byte, secretBytes)
	rand.Read(key)
	return "whsec_" + base64.StdEncoding.EncodeToString(key)
}

// newClient follows no redirect and uses no proxy: either would take the choice of address away from targets.
func newClient(targets Targets, timeout time.Duration) *http.Client {
	return &http.Client{
		Timeout:       timeout,
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
		Transport: &http.Transport{
			DialContext:            (&net.Dialer{Timeout: timeout, Control: targets.checkDial}).DialContext,
			TLSHandshakeTimeout:    timeout,
			MaxIdleConnsPerHost:    roundSize,
			IdleConnTimeout:        idleTimeout,
			MaxResponseHeaderBytes: maxAnswer,
		},
	}
}

// post makes one attempt, and notes the answer in p.
func (s *Sender) post(ctx context.Context, to endpoint, p *outgoing) (err error) {
	request, err := signed(ctx, to, *p)
	if err != nil {
		return err
	}
	span := tracing.Share("send webhook", s.traces.Find(ctx, func() []int64 { return claimsIn(p.Body) }))
	defer func() { span.End(err) }()
	span.Inject(request.Header)
	response, err := s.client.Do(request)
	if err != nil {
		return plainly(err)
	}
	defer response.Body.Close()
	_, _ = io.CopyN(io.Discard, response.Body, maxAnswer) // so that the connection can be used again
	p.status = response.StatusCode
	switch {
	case p.status/100 == 2:
		return nil
	case p.status == http.StatusGone:
		return errors.New("the endpoint answered 410, that it is gone for good, so the webhook was paused")
	}
	p.wait = retryAfter(response.Header.Get("Retry-After"))
	return fmt.Errorf("the endpoint answered %d; only a 2xx counts, and redirects are not followed", p.status)
}

// retryAfter reads seconds, or a date.
func retryAfter(header string) time.Duration {
	if at, err := http.ParseTime(header); err == nil {
		return min(max(0, time.Until(at)), maxRetryAfter)
	}
	seconds, _ := strconv.ParseUint(header, 10, 32) // zero, or the most that fits
	return min(time.Duration(seconds)*time.Second, maxRetryAfter)
}

var claimEventID = regexp.MustCompile(`"id":"evt_(\d+)_\d+_\d+"`)

func claimsIn(body []byte) (claims []int64) {
	for _, match := range claimEventID.FindAllSubmatch(body, -1) {
		if id, err := strconv.ParseInt(string(match[1]), 10, 64); err == nil {
			claims = append(claims, id)
		}
	}
	return claims
}

// plainly words why no answer came, without the URL, which may hold a token.
func plainly(err error) error {
	var (
		name        *net.DNSError
		certificate *tls.CertificateVerificationError
		failure     *url.Error
	)
	switch {
	case errors.Is(err, errPrivate):
		return errors.New("the address is private, and the worker was not started with DOORBUSTER_WEBHOOK_ALLOW_PRIVATE")
	case errors.As(err, &name):
		return errors.New("the host's name could not be found")
	case errors.As(err, &certificate):
		return errors.New("the endpoint's certificate is not trusted, has expired, or is for another name")
	case errors.Is(err, syscall.ECONNREFUSED):
		return errors.New("the connection was refused: nothing is listening at that address")
	case errors.Is(err, http.ErrSchemeMismatch):
		return errors.New("the address starts with https, and the endpoint speaks plain http")
	case errors.Is(err, io.EOF), errors.Is(err, syscall.ECONNRESET):
		return errors.New("the endpoint closed the connection without an answer")
	case os.IsTimeout(err):
		return errors.New("the endpoint did not answer in time")
	case errors.As(err, &failure):
		err = failure.Err
	}
	return fmt.Errorf("the endpoint could not be reached (%w)", err)
}

func signed(ctx context.Context, to endpoint, p outgoing) (*http.Request, error) {
	// The time keeps ids apart if one receiver hears from several installations.
	id, now := fmt.Sprintf("msg_%d_%d", p.ID, p.CreatedAt.UnixMicro()), time.Now()
	signatures := make([]string, len(to.Secrets))
	for i, secret := range to.Secrets {
		signer, err := standardwebhooks.NewWebhook(secret)
		if err == nil {
			signatures[i], err = signer.Sign(id, now, p.Body)
		}
		if err != nil {
			return nil, err
		}
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, to.URL, bytes.NewReader(p.Body))
	if err != nil {
		return nil, err
	}
	request.Header.Set("Content-Type", "application/json")
	request.Header.Set("User-Agent", "Doorbuster/"+buildinfo.Version())
	request.Header.Set(standardwebhooks.HeaderWebhookID, id)
	request.Header.Set(standardwebhooks.HeaderWebhookTimestamp, strconv.FormatInt(now.Unix(), 10))
	request.Header.Set(standardwebhooks.HeaderWebhookSignature, strings.Join(signatures, " "))
	return request, nil
}
