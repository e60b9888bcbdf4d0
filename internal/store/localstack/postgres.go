package localstack

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"net/url"
	"os"
	"os/user"
	"path/filepath"
	"runtime"
	"strconv"
	"syscall"

	"github.com/jackc/pgx/v5/pgconn"
)

const superuser = "postgres"

// Postgres is a running PostgreSQL server.
type Postgres struct {
	*Process
	Addr string
	URL  string // of the database "postgres", as the superuser
}

// StartPostgres starts a server, first creating its cluster if Dir holds none,
// and waits until it takes connections.
func StartPostgres(ctx context.Context, config Config) (*Postgres, error) {
	bin, err := PostgresBin()
	if err != nil {
		return nil, err
	}
	dir, err := makeFolder(config.Dir)
	if err != nil {
		return nil, err
	}
	owner, err := postgresOwner()
	if err != nil {
		return nil, err
	}
	host, port, err := config.listenOn(ctx)
	if err != nil {
		return nil, err
	}
	addr := net.JoinHostPort(host, port)
	link := PostgresURL(addr, config.Password, "postgres")
	c := cluster{config: config, bin: bin, Process: &Process{
		name:        "PostgreSQL",
		dir:         dir,
		owner:       owner,
		stopSignal:  syscall.SIGINT,  // does not wait for clients to leave
		crashSignal: syscall.SIGQUIT, // no checkpoint; unlike SIGKILL, it reaches every backend
		ping:        func(ctx context.Context) error { return PingPostgres(ctx, link) },
	}}
	c.argv, c.prepare = c.serverArgv(host, port), c.makeReady
	if err := c.Start(ctx); err != nil {
		return nil, err
	}
	return &Postgres{Process: c.Process, Addr: addr, URL: link}, nil
}

// PostgresBin returns the folder of the server programs. PATH may hold a link to
// only one of them.
func PostgresBin() (string, error) {
	program, err := PostgresProgram.Find()
	if err != nil {
		return "", err
	}
	program, err = filepath.EvalSymlinks(program)
	return filepath.Dir(program), err
}

// PostgresURL returns the superuser's URL for a database of the server at addr.
func PostgresURL(addr, password, database string) string {
	link := url.URL{Scheme: "postgres", User: url.User(superuser), Host: addr, Path: database, RawQuery: "sslmode=disable"}
	if password != "" {
		link.User = url.UserPassword(superuser, password)
	}
	return link.String()
}

// PingPostgres returns nil if the server at link takes connections.
func PingPostgres(ctx context.Context, link string) error {
	conn, err := pgconn.Connect(ctx, link)
	if err != nil {
		return err
	}
	return conn.Close(ctx)
}

// cluster is PostgreSQL's data folder and the programs that work on it.
type cluster struct {
	*Process
	config Config
	bin    string
}

// path returns the name by which the server reaches a file of its folder.
// Having dropped root, it may be unable to cross a parent such as /root, so it
// goes through the descriptor that it inherits.
func (c cluster) path(name string) string {
	if c.owner != nil && runtime.GOOS == "linux" {
		return "/proc/self/fd/3/" + name
	}
	return filepath.Join(c.dir, name)
}

func (c cluster) serverArgv(host, port string) []string {
	argv := []string{filepath.Join(c.bin, "postgres"), "-D", c.path("data"), "-h", host, "-p", port, "-k", ""}
	if !c.config.Durable {
		argv = append(argv, "-c", "fsync=off", "-c", "full_page_writes=off")
	}
	return append(argv, c.config.Args...)
}

func (c cluster) makeReady(ctx context.Context, folder *os.File) error {
	data := filepath.Join(c.dir, "data")
	if _, err := os.Stat(data); errors.Is(err, fs.ErrNotExist) {
		return c.create(ctx, folder)
	}
	// The folder's lock proves that no server runs. PostgreSQL would refuse to
	// start if the process id in this file had been given out again.
	return os.RemoveAll(filepath.Join(data, "postmaster.pid"))
}

// create builds the cluster under another name, so that an interrupted attempt
// is never taken for a finished one.
func (c cluster) create(ctx context.Context, folder *os.File) error {
	draft, secret := filepath.Join(c.dir, "draft"), filepath.Join(c.dir, "password")
	defer os.Remove(secret)
	if err := errors.Join(os.RemoveAll(draft), os.WriteFile(secret, []byte(c.config.Password), 0o600)); err != nil {
		return err
	}
	if c.owner != nil {
		uid, gid := int(c.owner.Uid), int(c.owner.Gid)
		if err := errors.Join(os.Chown(c.dir, uid, gid), os.Chown(secret, uid, gid)); err != nil {
			return err
		}
	}
	argv := []string{filepath.Join(c.bin, "initdb"), "-D", c.path("draft"), "-U", superuser, "-E", "UTF8", "--locale=C"}
	if c.config.Password == "" {
		argv = append(argv, "--auth=trust")
	} else {
		argv = append(argv, "--auth=scram-sha-256", "--pwfile", c.path("password"))
	}
	if !c.config.Durable {
		argv = append(argv, "--no-sync")
	}
	if output, err := c.command(ctx, folder, argv...).CombinedOutput(); err != nil {
		return fmt.Errorf("initdb: %w\n%s", err, output)
	}
	return os.Rename(draft, filepath.Join(c.dir, "data"))
}

// postgresOwner returns the user to run PostgreSQL as, or nil for the current
// one. PostgreSQL refuses to run as root.
func postgresOwner() (*syscall.Credential, error) {
	if os.Geteuid() != 0 {
		return nil, nil
	}
	account, err := user.Lookup("postgres")
	if err != nil {
		account, err = user.Lookup("nobody")
	}
	if err != nil {
		return nil, errors.New("PostgreSQL refuses to run as root, and there is no user named postgres or nobody; run this as an ordinary user")
	}
	uid, uidErr := strconv.Atoi(account.Uid)
	gid, gidErr := strconv.Atoi(account.Gid)
	if err := errors.Join(uidErr, gidErr); err != nil {
		return nil, fmt.Errorf("read the ids of user %s: %w", account.Username, err)
	}
	return &syscall.Credential{Uid: uint32(uid), Gid: uint32(gid)}, nil
}
