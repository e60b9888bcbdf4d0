package rig

import (
	"context"
	"strings"
	"sync"

	"github.com/jackc/pgx/v5"

	"doorbuster/internal/app"
	"doorbuster/internal/stock"
	"doorbuster/internal/store"
	"doorbuster/internal/testbed"
)

// BlockDrains keeps every claim in its queue until release is called or the test ends. PostgreSQL answers all else.
func (s *Site) BlockDrains() (release func()) {
	s.t.Helper()
	ctx := context.Background()
	conn, err := pgx.Connect(ctx, strings.Replace(s.DB.URL, smallPool, "", 1))
	s.must(err)
	_, err = conn.Exec(ctx, `SELECT pg_advisory_lock($1, lane) FROM generate_series(0, $2::int - 1) lane`, store.AdvisoryLane, stock.Lanes)
	s.must(err)
	pid := conn.PgConn().PID()

	// A session that sat idle on a lane would be ended as a stalled drain.
	var sleeping sync.WaitGroup
	sleeping.Go(func() {
		_, _ = conn.Exec(ctx, `SELECT pg_sleep(3600)`) // it fails when release ends the session
		_ = conn.Close(ctx)
	})
	release = sync.OnceFunc(func() {
		_, err := s.DB.Pool.Exec(ctx, `SELECT pg_terminate_backend($1)`, pid)
		s.must(err)
		sleeping.Wait()
	})
	s.t.Cleanup(release)
	return release
}

// PostgresLink returns a way to PostgreSQL that the test can cut, and the setting that makes a program use it.
func (s *Site) PostgresLink() (*testbed.FaultProxy, Adjustment) {
	link := testbed.Proxy(s.t, s.DB.Addr)
	return link, func(settings *app.Settings) {
		settings.DatabaseURL = strings.Replace(s.DB.URL, s.DB.Addr, link.Addr, 1)
	}
}

// SaveRedis copies every key at one instant. putBack replaces all keys by the copies, on the
// same server and with no connection lost, so that nothing says that Redis has gone back in time.
func (s *Site) SaveRedis() (putBack func()) {
	s.t.Helper()
	const save = `local copies = {}
		for _, key in ipairs(redis.call('KEYS', '*')) do
			local n = #copies
			copies[n + 1], copies[n + 2], copies[n + 3] = key, math.max(0, redis.call('PTTL', key)), redis.call('DUMP', key)
		end
		return copies`
	const restore = `for _, key in ipairs(redis.call('KEYS', '*')) do redis.call('DEL', key) end
		for i = 1, #ARGV, 3 do redis.call('RESTORE', ARGV[i], ARGV[i + 1], ARGV[i + 2]) end
		return 1`
	copies, err := s.Redis.Client.Do(s.t.Context(), "EVAL", save, 0).Slice()
	s.must(err)
	return func() {
		s.t.Helper()
		s.must(s.Redis.Client.Do(s.t.Context(), append([]any{"EVAL", restore, 0}, copies...)...).Err())
	}
}

// KeysWith returns the keys of Redis that have a text in their name or anywhere in their value.
func (s *Site) KeysWith(text string) (keys []string) {
	s.t.Helper()
	s.must(s.Redis.ConfigSet(s.t.Context(), "rdbcompression", "no").Err())
	all, err := s.Redis.Keys(s.t.Context(), "*").Result()
	s.must(err)
	for _, key := range all {
		dump, _ := s.Redis.Client.Do(s.t.Context(), "DUMP", key).Text() // it may have expired since
		if strings.Contains(key+dump, text) {
			keys = append(keys, key)
		}
	}
	return keys
}

func (s *Site) must(err error) {
	s.t.Helper()
	if err != nil {
		s.t.Fatal(err)
	}
}
