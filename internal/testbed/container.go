package testbed

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
	"time"

	"github.com/ory/dockertest/v3"
	"github.com/ory/dockertest/v3/docker"

	"doorbuster/internal/store/localstack"
)

// The same images as in docker-compose.yml.
const (
	redisTag    = "7.4-bookworm"
	postgresTag = "17-bookworm"
)

// engine connects to the container engine. NewPool alone succeeds without one.
var engine = sync.OnceValues(func() (*dockertest.Pool, error) {
	pool, err := dockertest.NewPool("")
	if err != nil {
		return nil, err
	}
	return pool, pool.Client.Ping()
})

// container is a server that dockertest runs.
type container struct {
	pool     *dockertest.Pool
	resource *dockertest.Resource
	ping     func(context.Context) error
}

func redisContainer(ctx context.Context, config localstack.Config) (server, error) {
	_, port, _ := net.SplitHostPort(config.Addr) // from FreeAddr
	settings := fmt.Appendf(nil, "bind %s\nport %s\nsave \"\"\nprotected-mode no\n", containerHost(), port)
	if err := os.WriteFile(filepath.Join(config.Dir, "redis.conf"), settings, 0o600); err != nil {
		return nil, err
	}
	return runContainer(ctx, port, &dockertest.RunOptions{
		Repository: "redis",
		Tag:        redisTag,
		Entrypoint: []string{"redis-server"},
		Cmd:        append([]string{"/data/redis.conf", "--dir", "/data"}, config.Args...),
		Mounts:     []string{config.Dir + ":/data"},
		User:       fmt.Sprintf("%d:%d", os.Getuid(), os.Getgid()), // so that the test can remove the files
	}, func(ctx context.Context) error { return localstack.PingRedis(ctx, config.Addr, "") })
}

func postgresContainer(ctx context.Context, config localstack.Config) (server, error) {
	_, port, _ := net.SplitHostPort(config.Addr) // from FreeAddr
	url := localstack.PostgresURL(config.Addr, "", "postgres")
	return runContainer(ctx, port, &dockertest.RunOptions{
		Repository: "postgres",
		Tag:        postgresTag,
		Env:        []string{"POSTGRES_HOST_AUTH_METHOD=trust", "PGPORT=" + port},
		Cmd:        append([]string{"postgres", "-h", containerHost(), "-c", "fsync=off"}, config.Args...),
	}, func(ctx context.Context) error { return localstack.PingPostgres(ctx, url) })
}

// On Linux a container shares the machine's loopback, so that replicas and
// Sentinels reach each other at the addresses that the test knows. Elsewhere
// the engine is in a virtual machine, and must publish a port.
const sharesLoopback = runtime.GOOS == "linux"

func containerHost() string {
	if sharesLoopback {
		return "127.0.0.1"
	}
	return "0.0.0.0"
}

func runContainer(ctx context.Context, port string, options *dockertest.RunOptions, ping func(context.Context) error) (server, error) {
	pool, err := engine()
	if err != nil {
		return nil, err
	}
	options.Labels = map[string]string{"doorbuster-test": ""}
	options.ExposedPorts = []string{port + "/tcp"}
	resource, err := pool.RunWithOptions(options, func(host *docker.HostConfig) {
		host.PublishAllPorts = false // dockertest would open them on every interface
		if sharesLoopback {
			host.NetworkMode = "host"
			return
		}
		host.PortBindings = map[docker.Port][]docker.PortBinding{
			docker.Port(port + "/tcp"): {{HostIP: "127.0.0.1", HostPort: port}},
		}
	})
	if err != nil {
		return nil, fmt.Errorf("run %s:%s: %w", options.Repository, options.Tag, err)
	}
	c := &container{pool: pool, resource: resource, ping: ping}
	if err := c.awaitAnswer(ctx); err != nil {
		return nil, errors.Join(err, c.Remove())
	}
	return c, nil
}

func (c *container) id() string { return c.resource.Container.ID }

func (c *container) Start(ctx context.Context) error {
	if err := c.pool.Client.StartContainerWithContext(c.id(), nil, ctx); err != nil {
		return err
	}
	return c.awaitAnswer(ctx)
}

func (c *container) Kill() error {
	err := c.pool.Client.KillContainer(docker.KillContainerOptions{ID: c.id(), Signal: docker.SIGKILL})
	if _, ended := errors.AsType[*docker.ContainerNotRunning](err); err != nil && !ended {
		return err
	}
	_, err = c.pool.Client.WaitContainer(c.id())
	return err
}

func (c *container) Freeze() error { return c.pool.Client.PauseContainer(c.id()) }
func (c *container) Thaw() error   { return c.pool.Client.UnpauseContainer(c.id()) }
func (c *container) Remove() error { return c.pool.Purge(c.resource) }

func (c *container) awaitAnswer(ctx context.Context) error {
	deadline := time.Now().Add(patience)
	for {
		err := c.ping(ctx)
		if err == nil {
			return nil
		}
		if time.Now().After(deadline) {
			var log strings.Builder
			logErr := c.pool.Client.Logs(docker.LogsOptions{
				Container: c.id(), OutputStream: &log, ErrorStream: &log, Stdout: true, Stderr: true, Tail: "20",
			})
			return errors.Join(fmt.Errorf("the container did not answer: %w\n%s", err, &log), logErr)
		}
		time.Sleep(pollInterval)
	}
}
