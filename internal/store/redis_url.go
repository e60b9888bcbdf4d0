package store

import (
	"errors"
	"fmt"
	"net/url"
	"strings"
	"time"

	"github.com/redis/go-redis/v9"
)

// errRedisURL stands in for the parsers' errors, which quote the password.
var errRedisURL = errors.New("not a Redis URL for this mode; write it like redis://:password@host:6379/0, " +
	"adding ?master_name=NAME for Sentinel and &addr=HOST:PORT for each further Sentinel or Cluster node")

func newRedisClient(config RedisConfig) (redis.UniversalClient, error) {
	switch config.Mode {
	case Standalone, "":
		o, err := redis.ParseURL(config.URL)
		if err != nil {
			return nil, errRedisURL
		}
		o.ContextTimeoutEnabled, o.DialerRetries = true, 1
		setLimits(&o.DialTimeout, &o.ReadTimeout, &o.WriteTimeout, &o.PoolTimeout, &o.PoolSize, &o.MaxRetries)
		o.Dialer, err = config.TLS.dialer(o.TLSConfig, o.DialTimeout)
		return redis.NewClient(o), err
	case Sentinel:
		o, err := redis.ParseFailoverURL(config.URL)
		if err != nil || o.MasterName == "" {
			return nil, errRedisURL
		}
		o.ContextTimeoutEnabled, o.DialerRetries = true, 1
		setLimits(&o.DialTimeout, &o.ReadTimeout, &o.WriteTimeout, &o.PoolTimeout, &o.PoolSize, &o.MaxRetries)
		o.Dialer, err = config.TLS.dialer(o.TLSConfig, o.DialTimeout)
		return redis.NewFailoverClient(o), err
	case Cluster:
		o, err := redis.ParseClusterURL(config.URL)
		if err != nil {
			return nil, errRedisURL
		}
		if namesDatabase(config.URL) {
			return nil, errors.New("a Cluster has only database 0, and the client would ignore the number; remove it, and give each installation a Cluster of its own")
		}
		o.ContextTimeoutEnabled, o.DialerRetries = true, 1
		setLimits(&o.DialTimeout, &o.ReadTimeout, &o.WriteTimeout, &o.PoolTimeout, &o.PoolSize, &o.MaxRetries)
		o.ClusterStateReloadInterval = slotsMaxAge
		o.Dialer, err = config.TLS.dialer(o.TLSConfig, o.DialTimeout)
		return redis.NewClusterClient(o), err
	default:
		return nil, fmt.Errorf("unknown Redis mode %q; use standalone, sentinel or cluster", config.Mode)
	}
}

func namesDatabase(address string) bool {
	u, err := url.Parse(address)
	return err == nil && strings.Trim(u.Path, "/0") != ""
}

// setLimits fills in what the URL left unset.
func setLimits(dial, read, write, pool *time.Duration, poolSize, retries *int) {
	setDefault(dial, redisDialTimeout)
	setDefault(read, redisIOTimeout)
	setDefault(write, redisIOTimeout)
	setDefault(pool, redisIOTimeout)
	setDefault(poolSize, redisPoolSize)
	setDefault(retries, redisRetries)
}

func setDefault[T comparable](field *T, value T) {
	var zero T
	if *field == zero {
		*field = value
	}
}
