package store

import (
	"doorbuster/internal/kit/problem"
)

// What staff are told when a server does not answer.
var (
	ErrRedisDown = problem.New(problem.Unavailable,
		"Redis is not answering. Nobody can claim until it is back, and the console cannot be used. No claim that was answered is lost.").Coded("redis_down", "")
	ErrPostgresDown = problem.New(problem.Unavailable,
		"PostgreSQL is not answering. Coupons that show their code at once go on selling. Other claims, checkout and all changes wait until it is back.").Coded("postgres_down", "")
)
