package main

import (
	"bufio"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"slices"
	"strings"
	"sync"
	"time"
)

const (
	inLine = 5000
	// lineCountdown leaves time to enter, and to open the streams.
	lineCountdown = 12 * time.Second
	// The client reads its place between one and two of these after the draw, unless an event has told it.
	placeRead = 2 * time.Second
)

// measureVisitLine has shoppers wait in a line as the client does, each with a stream of their own.
func measureVisitLine(s *site) {
	s.start("worker")
	lines := 0
	r := alternate(func() float64 {
		lines++
		id, crowd, draw := fmt.Sprint("line-", lines), s.newShoppers(inLine), time.Now().Add(lineCountdown)
		s.sale(id, fmt.Sprintf(`, "allocation": "line", "starts_at": %q`, draw.Format(time.RFC3339Nano)), visitWinners)
		t := s.send(load{to: s.api, coupon: id, route: "entries", shoppers: crowd})
		require(t.count(http.StatusCreated) == inLine, "%d of %d entered", t.count(http.StatusCreated), inLine)

		ctx, leave := context.WithCancel(s.ctx)
		defer leave()
		proxy := &http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: connections}}
		defer proxy.CloseIdleConnections()
		known := make([]float64, inLine)
		var waiting sync.WaitGroup
		for i, who := range crowd {
			v := visitor{shopper: who, client: proxy, api: s.api.url.String()}
			told := v.follow(ctx)
			waiting.Go(func() {
				v.awaitPlace(ctx, draw, told)
				known[i] = time.Since(draw).Seconds()
			})
		}
		require(time.Now().Before(draw), "the streams were not open by the draw")
		waiting.Wait()
		return slices.Max(known)
	})
	measure("5,000 in a line: from the draw until all know their place, with no refusal, s", r[0], atMost(5))
}

// visitor is a shopper's browser.
type visitor struct {
	shopper
	client *http.Client
	api    string
}

// get ends the run unless the answer is 200.
func (v visitor) get(ctx context.Context, path string) io.ReadCloser {
	request := must(http.NewRequestWithContext(ctx, http.MethodGet, v.api+path, nil))
	request.Header.Set("Authorization", "Bearer "+v.token)
	request.Header.Set("X-Forwarded-For", v.address)
	response := must(v.client.Do(request)) //nolint:bodyclose // the caller closes it
	require(response.StatusCode == http.StatusOK, "%s got %d", path, response.StatusCode)
	return response.Body
}

// follow opens the visitor's stream, and returns a channel that is closed once an event has told their place.
func (v visitor) follow(ctx context.Context) <-chan struct{} {
	stream := v.get(ctx, "/v1/me/events")
	told := make(chan struct{})
	tell := sync.OnceFunc(func() { close(told) })
	go func() {
		defer stream.Close()
		for lines := bufio.NewScanner(stream); lines.Scan(); {
			var entry struct{ Position int }
			if data, ok := strings.CutPrefix(lines.Text(), "data:"); ok && json.Unmarshal([]byte(data), &entry) == nil && entry.Position > 0 {
				tell()
			}
		}
		require(ctx.Err() != nil, "a stream broke off")
	}()
	return told
}

func (v visitor) awaitPlace(ctx context.Context, draw time.Time, told <-chan struct{}) {
	for from, wait := draw, placeRead; ; from, wait = time.Now(), 2*wait {
		select {
		case <-told:
			return
		case <-time.After(time.Until(from.Add(wait + rand.N(wait)))):
		}
		var own struct{ Entries []struct{ Position int } }
		body := v.get(ctx, "/v1/me")
		check(json.Unmarshal(must(io.ReadAll(body)), &own))
		check(body.Close())
		if own.Entries[0].Position > 0 {
			return
		}
	}
}
