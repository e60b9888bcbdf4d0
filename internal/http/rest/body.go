package rest

import (
	"errors"
	"io"
	"net/http"

	"doorbuster/internal/coupon/codefile"
	"doorbuster/internal/kit/problem"
)

// bodyLimit is the most that a kind of body may have, with the refusal of more.
type bodyLimit struct {
	bytes   int64
	refusal *problem.Error
}

var (
	jsonLimit = bodyLimit{256 << 10, problem.New(problem.TooLarge, "the body is longer than 262144 bytes")}
	// fileLimit leaves room for the wrapping around the largest file.
	fileLimit = bodyLimit{codefile.MaxBytes + 1<<20, problem.New(problem.TooLarge, "a file may have 1 GiB at most; split it")}
)

// limitedBody ends with the limit's refusal if the body goes on past it.
type limitedBody struct {
	io.ReadCloser
	limit bodyLimit
}

func (x *exchange) limitedBody(limit bodyLimit) limitedBody {
	return limitedBody{http.MaxBytesReader(x.w, x.r.Body, limit.bytes), limit}
}

func (b limitedBody) Read(p []byte) (int, error) {
	n, err := b.ReadCloser.Read(p)
	if _, tooLong := errors.AsType[*http.MaxBytesError](err); tooLong {
		return n, b.limit.refusal
	}
	return n, err
}
