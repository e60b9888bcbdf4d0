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
	"strconv"
	"syscall"
	"time"

	standardwebhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"

	"doorbuster/internal/kit/buildinfo"
)

const (
	secretBytes = 32
	// maxAnswer bounds what is read of an answer's headers, and of its body.
	maxAnswer   = 64 << 10
	idleTimeout = time.Minute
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

// post makes one attempt. status is zero if no answer came.
func (s *Sender) post(ctx context.Context, to endpoint, p outgoing) (status int, err error) {
	request, err := signed(ctx, to, p)
	if err != nil {
		return 0, err
	}
	response, err := s.client.Do(request)
	if err != nil {
		return 0, plainly(err)
	}
	defer response.Body.Close()
	_, _ = io.CopyN(io.Discard, response.Body, maxAnswer) // so that the connection can be used again
	if response.StatusCode/100 != 2 {
		return response.StatusCode, fmt.Errorf("the endpoint answered %d; only a 2xx counts, and redirects are not followed", response.StatusCode)
	}
	return response.StatusCode, nil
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
	signer, err := standardwebhooks.NewWebhook(to.Secret)
	if err != nil {
		return nil, err
	}
	// The time keeps ids apart if one receiver hears from several installations.
	id, now := fmt.Sprintf("msg_%d_%d", p.ID, p.CreatedAt.UnixMicro()), time.Now()
	signature, err := signer.Sign(id, now, p.Body)
	if err != nil {
		return nil, err
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, to.URL, bytes.NewReader(p.Body))
	if err != nil {
		return nil, err
	}
	request.Header.Set("Content-Type", "application/json")
	request.Header.Set("User-Agent", "Doorbuster/"+buildinfo.Version())
	request.Header.Set(standardwebhooks.HeaderWebhookID, id)
	request.Header.Set(standardwebhooks.HeaderWebhookTimestamp, strconv.FormatInt(now.Unix(), 10))
	request.Header.Set(standardwebhooks.HeaderWebhookSignature, signature)
	return request, nil
}
