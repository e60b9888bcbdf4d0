package store

import (
	"doorbuster/internal/kit/problem"
)

// What staff are told when a server does not answer.
var (
	ErrRedisDown = problem.New(problem.Unavailable,
		"Redis is not answering. Nobody can claim until it is back, and the console cannot be used. No code that was shown is lost, and checkout still takes personal codes.").Coded("redis_down", "")
	ErrPostgresDown = problem.New(problem.Unavailable,
		"PostgreSQL is not answering. Winners keep their units, and get their codes once it is back. Checkout and all changes wait until then.").Coded("postgres_down", "")
)
