package localstack

import (
	"bufio"
	"context"
	"fmt"
	"net"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"time"
)

const pingTimeout = time.Second

// Redis is a running Redis or Valkey server.
type Redis struct {
	*Process
	Addr string
	URL  string
}

// StartRedis starts a server and waits until it has loaded its data. A durable
// one keeps an append-only file; any other keeps nothing unless Args say so.
func StartRedis(ctx context.Context, config Config) (*Redis, error) {
	program, err := RedisProgram.Find()
	if err != nil {
		return nil, err
	}
	dir, err := makeFolder(config.Dir)
	if err != nil {
		return nil, err
	}
	host, port, err := config.listenOn(ctx)
	if err != nil {
		return nil, err
	}
	// A file keeps the password out of the process list, and Sentinel needs one.
	settings := filepath.Join(dir, "redis.conf")
	if err := os.WriteFile(settings, redisSettings(config, host, port), 0o600); err != nil {
		return nil, err
	}
	link := url.URL{Scheme: "redis", Host: net.JoinHostPort(host, port)}
	if config.Password != "" {
		link.User = url.UserPassword("", config.Password)
	}
	process := &Process{
		name:        "Redis",
		dir:         dir,
		argv:        append([]string{program, settings, "--dir", dir}, config.Args...),
		stopSignal:  syscall.SIGTERM,
		crashSignal: syscall.SIGKILL,
		ping:        func(ctx context.Context) error { return PingRedis(ctx, link.Host, config.Password) },
	}
	if err := process.Start(ctx); err != nil {
		return nil, err
	}
	return &Redis{Process: process, Addr: link.Host, URL: link.String()}, nil
}

func redisSettings(config Config, host, port string) []byte {
	text := fmt.Appendf(nil, "bind %s\nport %s\nsave \"\"\n", host, port)
	if config.Durable {
		text = append(text, "appendonly yes\n"...)
	}
	if config.Password != "" {
		text = fmt.Appendf(text, "requirepass %s\n", config.Password)
	}
	return text
}

// PingRedis returns nil if the server at addr is ready for commands. It speaks
// the protocol itself because go-redis logs and backs off after a failed dial.
func PingRedis(ctx context.Context, addr, password string) error {
	conn, err := new(net.Dialer).DialContext(ctx, "tcp", addr)
	if err != nil {
		return err
	}
	defer conn.Close()
	if err := conn.SetDeadline(time.Now().Add(pingTimeout)); err != nil {
		return err
	}
	commands := []string{"PING"}
	if password != "" {
		commands = []string{"AUTH " + password, "PING"}
	}
	replies := bufio.NewReader(conn)
	for _, command := range commands {
		if _, err := fmt.Fprintf(conn, "%s\r\n", command); err != nil {
			return err
		}
		reply, err := replies.ReadString('\n')
		if err != nil {
			return err
		}
		// A server whose password came through Args is up, though it will not talk.
		if !strings.HasPrefix(reply, "+") && !strings.HasPrefix(reply, "-NOAUTH") {
			return fmt.Errorf("it answered %s", strings.TrimSpace(reply))
		}
	}
	return nil
}
