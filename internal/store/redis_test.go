package store_test

import (
	"context"
	"net"
	"strings"
	"testing"
	"time"

	"doorbuster/internal/store"
	"doorbuster/internal/testbed"
)

func TestBadRedisURLIsNotQuoted(t *testing.T) {
	t.Parallel()
	for _, config := range []store.RedisConfig{
		{URL: "redis://:hunter2@host:port"},
		{URL: "redis://:hunter2@host:port", Mode: store.Cluster},
		{URL: "redis://host:port?master_name=m&password=hunter2", Mode: store.Sentinel},
		{URL: "redis://host:26379?password=hunter2", Mode: store.Sentinel},
		{URL: "redis://:hunter2@host:6379", Mode: "ring"},
	} {
		if _, err := store.OpenRedis(config); err == nil || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%+v: got %v", config, err)
		}
	}
}

// This is why every script that writes must be safe to run twice.
func TestCommandWhoseReplyIsLostRunsTwice(t *testing.T) {
	t.Parallel()
	proxy := testbed.Proxy(t, testbed.Redis(t).Addr)
	client := openRedis(t, store.Standalone, "redis://"+proxy.Addr)
	proxy.LoseReply("incr")
	if n, err := testbed.Meddle(client).Incr(t.Context(), "n").Result(); err != nil || n != 2 {
		t.Errorf("got %d, %v; want 2", n, err)
	}
}

func TestContextEndsTheWaitForAReply(t *testing.T) {
	t.Parallel()
	client := openRedis(t, store.Standalone, testbed.Redis(t).URL+"?read_timeout=1h")
	ctx, cancel := context.WithTimeout(t.Context(), 200*time.Millisecond)
	defer cancel()
	// The server answers after 10 seconds, unless the client gives up.
	if reply, err := client.Do(ctx, "wait", 1, 10_000).Result(); err == nil {
		t.Errorf("waited for the reply %v", reply)
	}
}

func TestDedicatedClientWorksWhileThePoolIsFull(t *testing.T) {
	t.Parallel()
	server := testbed.Redis(t)
	client := openRedis(t, store.Standalone, server.URL+"?pool_size=1")
	dedicated, err := client.Dedicated()
	must(t, err)
	defer dedicated.Close()
	popped := make(chan error)
	go func() { popped <- testbed.Meddle(client).BLPop(t.Context(), 0, "list").Err() }()
	testbed.Eventually(t, "the only connection to block", func() bool {
		return strings.Contains(server.Client.Info(t.Context(), "clients").Val(), "blocked_clients:1")
	})
	must(t, testbed.Meddle(dedicated).LPush(t.Context(), "list", "x").Err())
	must(t, <-popped)
}

func TestPrimaryIsFoundInEveryMode(t *testing.T) {
	t.Parallel()
	plain := testbed.Redis(t)
	host, port, _ := net.SplitHostPort(plain.Addr)
	sentinel := testbed.Redis(t, "--sentinel")
	must(t, sentinel.Client.Do(t.Context(), "sentinel", "monitor", "sale", host, port, 1).Err())

	_, busPort, _ := net.SplitHostPort(testbed.FreeAddr(t))
	node := testbed.Redis(t, "--cluster-enabled", "yes", "--cluster-port", busPort, "--cluster-announce-ip", host)
	must(t, node.ClusterAddSlotsRange(t.Context(), 0, 16383).Err())

	for _, c := range []struct {
		mode    store.RedisMode
		url     string
		primary *testbed.RedisServer
	}{
		{store.Standalone, plain.URL, plain},
		{store.Sentinel, sentinel.URL + "?master_name=sale", plain},
		{store.Cluster, node.URL, node},
	} {
		client := openRedis(t, c.mode, c.url)
		primary, err := client.Primary(t.Context(), "key")
		must(t, err)
		found := []store.Primary{primary}
		must(t, client.EachPrimary(t.Context(), func(_ context.Context, primary store.Primary) error {
			found = append(found, primary)
			return nil
		}))
		for _, primary := range found {
			info, err := store.Info(t.Context(), primary, "server")
			if err != nil || host+":"+info["tcp_port"] != c.primary.Addr || len(found) != 2 {
				t.Errorf("%s: found %d, one on port %s, %v; want %s twice", c.mode, len(found), info["tcp_port"], err, c.primary.Addr)
			}
		}
	}
}
