// Package client calls a running API over HTTP. A refusal comes back as a
// *problem.Error with the server's reason and detail; any other error leaves
// the outcome unknown. Only the context bounds a call, since an upload or an
// export may take minutes.
package client

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"mime"
	"net/http"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"doorbuster/internal/kit/problem"
)

const maxRefusalBytes = 64 << 10

// Client calls one API with one key. It is safe for concurrent use.
type Client struct {
	url  string
	key  string
	http *http.Client
}

// New returns a client for the API at a base URL, such as http://127.0.0.1:8080.
// An empty key calls without credentials.
func New(url, key string) *Client {
	// Following a redirect would turn a POST into a GET, which then seems to succeed.
	stay := func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }
	return &Client{url: strings.TrimRight(url, "/"), key: key, http: &http.Client{CheckRedirect: stay}}
}

// URL returns the API's base URL.
func (c *Client) URL() string { return c.url }

// Do sends body and decodes the answer into out; either may be nil. A body that
// is an io.Reader is streamed as it is, and any other is sent as JSON.
func (c *Client) Do(ctx context.Context, method, path string, body, out any) error {
	content, isReader := body.(io.Reader)
	if !isReader && body != nil {
		encoded, err := json.Marshal(body)
		if err != nil {
			return fmt.Errorf("encode the request: %w", err)
		}
		content = bytes.NewReader(encoded)
	}
	answer, err := c.Stream(ctx, method, path, content)
	if err != nil {
		return err
	}
	defer answer.Close()
	encoded, err := io.ReadAll(answer)
	if err == nil && out != nil {
		err = json.Unmarshal(encoded, out)
	}
	if err != nil {
		return fmt.Errorf("read the answer of %s: %w", c.url, err)
	}
	return nil
}

// Stream sends body, which may be nil, and returns the answer's for the caller
// to read and close. Reading an answer that was cut off fails.
func (c *Client) Stream(ctx context.Context, method, path string, body io.Reader) (io.ReadCloser, error) {
	request, err := http.NewRequestWithContext(ctx, method, c.url+path, body)
	if err != nil {
		return nil, err
	}
	if c.key != "" {
		request.Header.Set("Authorization", "Bearer "+c.key)
	}
	if file, named := body.(interface{ Name() string }); named {
		request.Header.Set("Content-Disposition", mime.FormatMediaType("attachment", map[string]string{"filename": filepath.Base(file.Name())}))
	}
	if body != nil && request.GetBody == nil {
		request.Header.Set("Expect", "100-continue") // a wrong key or coupon is refused before the file is sent
	}
	response, err := c.http.Do(request)
	if err != nil {
		return nil, fmt.Errorf("no answer from the API: %w", err)
	}
	if response.StatusCode/100 != 2 {
		defer response.Body.Close()
		return nil, c.refusal(response)
	}
	return response.Body, nil
}

func (c *Client) refusal(response *http.Response) error {
	var body struct {
		Reason problem.Reason `json:"reason"`
		Detail string         `json:"detail"`
	}
	if json.NewDecoder(io.LimitReader(response.Body, maxRefusalBytes)).Decode(&body) != nil || body.Reason == "" {
		return fmt.Errorf("%s answered %s, and not as Doorbuster does; check the URL and any proxy before it", c.url, response.Status)
	}
	seconds, _ := strconv.Atoi(response.Header.Get("Retry-After"))
	return &problem.Error{Reason: body.Reason, Detail: body.Detail, RetryAfter: time.Duration(seconds) * time.Second}
}

// List reads every page of a list. path may have a query.
func List[T any](ctx context.Context, c *Client, path string) ([]T, error) {
	first := path + "?limit=1000"
	if strings.Contains(path, "?") {
		first = path + "&limit=1000"
	}
	all := []T{}
	for path := first; ; {
		var page struct {
			Items []T    `json:"items"`
			Next  string `json:"next"`
		}
		if err := c.Do(ctx, http.MethodGet, path, nil, &page); err != nil {
			return nil, err
		}
		all = append(all, page.Items...)
		if page.Next == "" {
			return all, nil
		}
		path = first + "&cursor=" + page.Next
	}
}
