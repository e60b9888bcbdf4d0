package main

import (
	"bytes"
	"context"
	_ "embed"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"

	"github.com/go-chi/chi/v5"
	"github.com/jackc/pgx/v5"
	"github.com/redis/go-redis/v9"

	"doorbuster/internal/app"
	"doorbuster/internal/auth"
	"doorbuster/internal/store"
)

// sampleClaim is as long as a real answer.
const sampleClaim = `{"id":"10000428632","coupon_id":"sale","user_id":"0000000000000000","code":"0000000000000000",` +
	`"status":"pending","claimed_at":"2027-03-01T10:00:00.012Z"}` + "\n"

//go:embed classic.lua
var classicSource string

var classicScript = redis.NewScript(classicSource)

// claimFunc is a baseline's way to make a claim. It returns the answer's body.
type claimFunc func(ctx context.Context, coupon, user string) (string, error)

// serveBaseline serves the claim route, and an empty wallet. All but the ceiling check the token as the product does.
func serveBaseline(role string, settings app.Settings) {
	ctx := context.Background()
	verifier := must(auth.New(ctx, auth.Config{JWTSecret: settings.JWTSecret, JWKSURL: settings.JwksURL, Issuer: settings.JWTIssuer, Audience: settings.JWTAudience}))
	var claim claimFunc
	switch role {
	case "classic":
		claim = classic(settings.RedisURL)
	case "sql":
		claim = sqlOnly(must(store.OpenPostgres(ctx, settings.DatabaseURL)))
	}
	router := chi.NewRouter()
	router.Get("/readyz", func(http.ResponseWriter, *http.Request) {})
	router.Get("/v1/me/claims", func(_ http.ResponseWriter, r *http.Request) { must(verifier.Verify(r.Header.Get("Authorization"))) })
	router.Post("/v1/coupons/{id}/claims", func(w http.ResponseWriter, r *http.Request) {
		body := sampleClaim
		if claim != nil {
			caller, err := verifier.Verify(r.Header.Get("Authorization"))
			if err == nil {
				body, err = claim(r.Context(), chi.URLParam(r, "id"), caller.User)
			}
			if err != nil {
				http.Error(w, err.Error(), http.StatusConflict)
				return
			}
		}
		w.Header().Set("Content-Type", "application/json")
		w.WriteHeader(http.StatusCreated)
		_, _ = io.WriteString(w, body)
	})
	check(http.ListenAndServe(settings.HTTPAddr, router))
}

// classic has a connection for each of the HTTP callers, which is how it is fastest.
func classic(redisURL string) claimFunc {
	options := must(redis.ParseURL(redisURL))
	options.PoolSize = connections
	rdb := redis.NewClient(options)
	return func(ctx context.Context, coupon, user string) (string, error) {
		keys := []string{"classic:users:" + coupon, "classic:batches:" + coupon, "classic:queue"}
		reply, err := classicScript.Run(ctx, rdb, keys, user, coupon).Text()
		if err == nil && !strings.Contains(reply, `"errno":0`) {
			err = errors.New(reply)
		}
		return reply, err
	}
}

func (s *site) stockClassic(coupon string, codes int) {
	key := "classic:codes:" + coupon
	check(s.rdb.HSet(s.ctx, "classic:batches:"+coupon, "1", fmt.Sprintf(`{"key": %q, "online": true, "size": %d}`, key, codes)).Err())
	pairs := make([]any, 0, 2*codes)
	for code := range bytes.FieldsSeq(newCodes(codes)) {
		pairs = append(pairs, len(pairs)/2, code)
	}
	for step := range slices.Chunk(pairs, 10000) {
		check(s.rdb.Do(s.ctx, append([]any{"zadd", key}, step...)...).Err())
	}
}

func sqlOnly(db store.Querier) claimFunc {
	return func(ctx context.Context, _, user string) (string, error) {
		var code string
		err := db.QueryRow(ctx, `UPDATE plain_codes SET user_id = $1
			WHERE id = (SELECT id FROM plain_codes WHERE user_id IS NULL ORDER BY id LIMIT 1 FOR UPDATE SKIP LOCKED)
			RETURNING code`, user).Scan(&code)
		return `{"user_id":"` + user + `","code":"` + code + `"}`, err
	}
}

func (s *site) stockSQLOnly(codes int) {
	s.exec(`DROP TABLE IF EXISTS plain_codes;
		CREATE TABLE plain_codes (id serial PRIMARY KEY, code text NOT NULL, user_id text);
		CREATE INDEX ON plain_codes (id) WHERE user_id IS NULL;
		CREATE UNIQUE INDEX ON plain_codes (user_id) WHERE user_id IS NOT NULL`)
	s.copyText(`COPY plain_codes (code) FROM STDIN`, newCodes(codes))
	s.exec(`ANALYZE plain_codes`)
}

// copyText is a plain COPY of rows that are ready in memory.
func (s *site) copyText(sql string, rows []byte) {
	conn := must(pgx.Connect(s.ctx, s.databaseURL))
	defer conn.Close(s.ctx)
	must(conn.PgConn().CopyFrom(s.ctx, bytes.NewReader(rows), sql))
}
