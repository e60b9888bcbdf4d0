package dev

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"strings"
	"time"

	"doorbuster/internal/kit/loop"
)

const (
	demoPath   = "/v1/admin/coupons/demo"
	demoCoupon = `{"id": "demo", "name": "Demo: 10% off", "description": "One for each shopper, while they last.", "listed": true}`
	demoBatch  = `{"generate": {"count": 1000, "pattern": "DEMO-####-####"}}`

	drawIn = 3 * time.Minute

	requestTimeout = time.Minute // outlasts a lock that a killed run left behind
	answerBytes    = 64 << 10
	readyInterval  = 50 * time.Millisecond
)

// API is a running API at a base URL, such as http://127.0.0.1:8080. Its
// methods take their keys from the environment.
type API string

// Ready returns nil if the API can take claims.
func (api API) Ready(ctx context.Context) error {
	_, _, err := api.call(ctx, http.MethodGet, "/readyz", "", "")
	return err
}

func (api API) awaitReady(ctx context.Context) error {
	for api.Ready(ctx) != nil {
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(readyInterval):
		}
	}
	return nil
}

// Seed makes the demo coupon and its stock. It finishes what an interrupted run
// began, and otherwise leaves an existing coupon as its owner has made it.
func (api API) Seed(ctx context.Context) error {
	key := firstKey(adminKeyVar)
	status, _, err := api.call(ctx, http.MethodPost, "/v1/admin/coupons", key, demoCoupon)
	existed := status == http.StatusConflict
	if err != nil && !existed {
		return fmt.Errorf("create the demo coupon: %w", err)
	}
	if existed {
		api.awaitRebuild(ctx, key)
		if empty, err := api.demoIsEmpty(ctx, key); err != nil || !empty {
			return err
		}
	}
	status, _, err = api.call(ctx, http.MethodPost, demoPath+"/batches?online=true", key, demoBatch)
	if refused := status/100 == 4; err != nil && (!existed || !refused) {
		return fmt.Errorf("stock the demo coupon: %w", err)
	}
	return api.seedLine(ctx, key)
}

// seedLine makes the demo of a line, whose draw is a few minutes away.
func (api API) seedLine(ctx context.Context, key string) error {
	line := fmt.Sprintf(`{"id": "demo-line", "name": "Demo: a fair drop", "description": "Enter ahead. Being quick does not help.",
		"listed": true, "allocation": "line", "starts_at": %q}`, time.Now().Add(drawIn).Format(time.RFC3339))
	status, _, err := api.call(ctx, http.MethodPost, "/v1/admin/coupons", key, line)
	if status == http.StatusConflict {
		return nil
	}
	if err == nil {
		_, _, err = api.call(ctx, http.MethodPost, "/v1/admin/coupons/demo-line/batches?online=true", key, `{"generate": {"count": 3, "pattern": "DROP-####-####"}}`)
	}
	if err != nil {
		return fmt.Errorf("make the demo line: %w", err)
	}
	return nil
}

// awaitRebuild returns once the demo sells again after a restart of Redis: until then its audit is refused.
func (api API) awaitRebuild(ctx context.Context, key string) {
	for began := time.Now(); time.Since(began) < requestTimeout; loop.Sleep(ctx, readyInterval) {
		if status, _, _ := api.call(ctx, http.MethodGet, demoPath+"/audit", key, ""); status != http.StatusServiceUnavailable {
			return
		}
	}
}

func (api API) demoIsEmpty(ctx context.Context, key string) (bool, error) {
	status, answer, err := api.call(ctx, http.MethodGet, demoPath+"/batches", key, "")
	if status == http.StatusNotFound { // archived
		return false, nil
	}
	var batches struct{ Items []struct{} }
	if err == nil {
		err = json.Unmarshal(answer, &batches)
	}
	if err != nil {
		return false, fmt.Errorf("list the demo coupon's batches: %w", err)
	}
	return len(batches.Items) == 0, nil
}

// call returns an error for any status but 2xx.
func (api API) call(ctx context.Context, method, path, key, body string) (status int, answer []byte, err error) {
	request, err := http.NewRequestWithContext(ctx, method, string(api)+path, strings.NewReader(body))
	if err != nil {
		return 0, nil, err
	}
	request.Header.Set("Content-Type", "application/json")
	if key != "" {
		request.Header.Set("Authorization", "Bearer "+key)
	}
	// A transport of its own sends no key through the environment's proxy.
	client := http.Client{Timeout: requestTimeout, Transport: &http.Transport{DisableKeepAlives: true}}
	response, err := client.Do(request)
	if err != nil {
		return 0, nil, err
	}
	defer response.Body.Close()
	answer, err = io.ReadAll(io.LimitReader(response.Body, answerBytes))
	if err == nil && response.StatusCode/100 != 2 {
		err = fmt.Errorf("%s answered %s: %s", path, response.Status, bytes.TrimSpace(answer))
	}
	return response.StatusCode, answer, err
}

// Welcome prints commands that work when pasted into any shell.
func (api API) Welcome(out io.Writer) {
	fmt.Fprintf(out, `
Doorbuster is ready at %[1]s

Claim a code for the user ada:
  curl -X POST %[1]s/v1/coupons/demo/claims -H 'X-User-ID: ada' -H %[2]s
See how many are left:
  curl %[1]s/v1/coupons/demo
Read the ledger:
  curl %[1]s/v1/admin/coupons/demo/claims -H %[3]s
Enter a line, which is drawn three minutes after the first start; repeat it to see the result:
  curl -X POST %[1]s/v1/coupons/demo-line/entries -H %[2]s -H 'x-user-id: ada'

The console is at %[1]s/admin: sign in with the key that reads the ledger.
The shopper page is at %[1]s/shop.

`, api, bearer(serviceKeyVar), bearer(adminKeyVar))
}

func bearer(variable string) string {
	return shellQuote("Authorization: Bearer " + firstKey(variable))
}
