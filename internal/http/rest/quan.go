package rest

import (
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"strconv"
	"time"

	"github.com/danielgtaylor/huma/v2"

	"doorbuster/internal/coupon"
	"doorbuster/internal/kit/problem"
	"doorbuster/internal/ledger"
	"doorbuster/internal/sale/claim"
)

// maxQuanCount bounds a batch whose codes all come back in the answer.
const maxQuanCount = 100_000

// quanReply is the envelope of the quan protocol. Its callers compare Msg, so those strings are exact.
type quanReply[T any] struct {
	Errno int    `json:"errno"`
	Msg   string `json:"msg"`
	Data  T      `json:"data"`
}

type quanBatch struct {
	BatchID   int64    `json:"batchId,string"`
	BatchSize int      `json:"batchSize"`
	Coupons   []string `json:"coupons"`
}

type quanClaim struct {
	UID      string `json:"uid"`
	QuanID   string `json:"quanId"`
	BatchKey string `json:"batchKey"`
	Coupon   string `json:"coupon"`
}

var (
	quanHasOne  = quanReply[struct{}]{Errno: -1, Msg: "已经领取过"}
	quanNothing = quanReply[struct{}]{Errno: -1, Msg: "优惠券已抢完"}
	quanInvalid = quanReply[struct{}]{Errno: -1, Msg: "参数不合法"}
	quanFault   = quanReply[struct{}]{Errno: 1, Msg: "服务端异常"}
)

func (a *api) quanRoutes() {
	upload := op("quan-upload", "GET /quan/upload", "Generate an online batch, making the coupon if it is new")
	upload.Parameters = []*huma.Param{textParam("query", "quanId", "The coupon.", true), textParam("query", "count", "Up to 100000.", true)}
	upload.Responses = map[string]*huma.Response{"200": jsonResponse[quanReply[quanBatch]](a, "Any outcome; data is empty unless errno is 0")}
	a.plainRoute(owner.of(installation), upload, a.quanUpload)

	fetch := op("quan-fetch", "GET /quan/fetch", "Claim a code for a user")
	fetch.Parameters = []*huma.Param{textParam("query", "quanId", "The coupon.", true), textParam("query", "uid", "The user.", true)}
	fetch.Responses = map[string]*huma.Response{"200": jsonResponse[quanReply[quanClaim]](a, "Any outcome; data has the claim if it is new, or if the request repeats it")}
	a.plainRoute(service, fetch, a.quanFetch)
	for _, data := range []*huma.Schema{schemaOf[quanBatch](a), schemaOf[quanClaim](a)} {
		a.huma.OpenAPI().Components.Schemas.SchemaFromRef(data.Ref).Required = nil
	}
}

func (a *api) quanUpload(w http.ResponseWriter, r *http.Request) {
	who, err := a.admit(w, r, owner.of(installation))
	if err != nil {
		a.refuse(w, r, err)
		return
	}
	defer a.Guard.leave(owner)
	query := r.URL.Query()
	count, err := strconv.Atoi(query.Get("count"))
	if err != nil || count < 1 || count > maxQuanCount {
		quanInvalid.write(w)
		return
	}
	batch, codes, err := a.Batches.GenerateOnline(r.Context(), who.Actor, query.Get("quanId"), count)
	switch reason := problem.ReasonOf(err); {
	case err == nil:
		quanReply[quanBatch]{Msg: "生成成功", Data: quanBatch{batch, len(codes), codes}}.write(w)
	case reason == problem.Invalid || reason == problem.WrongState:
		quanInvalid.write(w)
	default:
		a.quanRefusal(w, err, quanFault).write(w)
	}
}

func (a *api) quanFetch(w http.ResponseWriter, r *http.Request) {
	if _, err := a.admit(w, r, claimingService); errors.Is(err, errOverloaded) {
		quanFault.write(w)
		return
	} else if err != nil {
		a.refuse(w, r, err)
		return
	}
	defer a.Guard.leave(claimingService)
	began := time.Now()
	result, err := a.tryQuanClaim(w, r)
	countClaim(began, result, err)
	a.Discovery.Counter.Attempt(r.URL.Query().Get("quanId"), err)
	switch {
	case err != nil:
		a.quanRefusal(w, err, quanNothing).write(w)
	case result.Status == ledger.Pending:
		quanFault.write(w)
	case result.Repeat: // the first answer may have been a fault, or have been lost
		quanReply[quanClaim]{Errno: quanHasOne.Errno, Msg: quanHasOne.Msg, Data: a.quanClaimOf(r.Context(), result.Claim)}.write(w)
	default:
		quanReply[quanClaim]{Msg: "秒杀成功", Data: a.quanClaimOf(r.Context(), result.Claim)}.write(w)
	}
}

func (a *api) tryQuanClaim(w http.ResponseWriter, r *http.Request) (claim.Result, error) {
	query := r.URL.Query()
	id := query.Get("quanId")
	visitor, err := onBehalf(r, query.Get("uid"))
	if err != nil {
		return claim.Result{}, err
	}
	if err := coupon.CheckID(id); err != nil {
		return claim.Result{}, err
	}
	if err := a.Guard.throttle(w, visitor); err != nil {
		return claim.Result{}, err
	}
	return a.Claimer.Claim(r.Context(), claim.Request{Visitor: visitor, Coupon: id, Key: r.Header.Get("Idempotency-Key")})
}

// quanClaimOf leaves the batch empty if PostgreSQL cannot say: the winner must get their code all the same.
func (a *api) quanClaimOf(ctx context.Context, c ledger.Claim) quanClaim {
	data := quanClaim{UID: c.User, QuanID: c.Coupon, Coupon: c.Code}
	if batch, err := a.Catalog.BatchOf(ctx, c.Coupon, c.Unit); err == nil {
		data.BatchKey = strconv.FormatInt(batch, 10)
	}
	return data
}

func (a *api) quanRefusal(w http.ResponseWriter, err error, otherwise quanReply[struct{}]) quanReply[struct{}] {
	switch a.explain(w, err).Reason {
	case problem.Invalid:
		return quanInvalid
	case problem.LimitReached:
		return quanHasOne
	case problem.RateLimited, problem.Overloaded, problem.Unavailable:
		return quanFault
	default:
		return otherwise
	}
}

func (q quanReply[T]) write(w http.ResponseWriter) {
	_ = http.NewResponseController(w).SetWriteDeadline(time.Now().Add(stallTimeout))
	w.Header().Set("Content-Type", "application/json; charset=utf-8")
	_ = json.NewEncoder(w).Encode(q) // the caller has gone
}
