package cli

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"text/tabwriter"

	"github.com/spf13/cobra"

	"doorbuster/internal/cli/client"
)

// remote holds the flags of a command that calls a running API. Keys have no
// flag, since any user of a machine can read its command lines.
type remote struct {
	url  string
	data string
	json bool
}

// addRemote gives a command and those under it --url, --data and --json.
func addRemote(cmd *cobra.Command) *remote {
	r := new(remote)
	flags := cmd.PersistentFlags()
	flags.StringVar(&r.url, "url", "", "the API; by default DOORBUSTER_URL, DOORBUSTER_HTTP_ADDR or 127.0.0.1:8080")
	flags.StringVar(&r.data, "data", ".data", "the folder of doorbuster dev, whose keys serve when none is set")
	flags.BoolVar(&r.json, "json", false, "print JSON, for scripts")
	return r
}

// admin returns a client with the admin key.
func (r *remote) admin() (*client.Client, error) { return r.connect("DOORBUSTER_ADMIN_KEY", "admin") }

func (r *remote) connect(variable, file string) (*client.Client, error) {
	base, err := r.base()
	if err != nil {
		return nil, err
	}
	keys, err := r.secret(variable, file)
	if err != nil {
		return nil, err
	}
	first, _, _ := strings.Cut(keys, ",")
	return client.New(base, strings.TrimSpace(first)), nil
}

// base returns the API's URL. It also takes an address as a server listens at it, such as :8080.
func (r *remote) base() (string, error) {
	text := cmp.Or(r.url, os.Getenv("DOORBUSTER_URL"), os.Getenv("DOORBUSTER_HTTP_ADDR"), "127.0.0.1:8080")
	if !strings.Contains(text, "://") {
		text = "http://" + text
	}
	u, err := url.Parse(text)
	if err != nil || u.Scheme != "http" && u.Scheme != "https" || u.Host == "" || u.User != nil || u.RawQuery != "" {
		return "", fmt.Errorf("--url or DOORBUSTER_URL must be like %q", "https://sale.example.com")
	}
	if host := u.Hostname(); host == "" || net.ParseIP(host).IsUnspecified() {
		u.Host = net.JoinHostPort("127.0.0.1", u.Port())
	}
	return u.String(), nil
}

// secret returns a variable's value, or else the key that doorbuster dev keeps in file.
func (r *remote) secret(variable, file string) (string, error) {
	if value := os.Getenv(variable); value != "" {
		return value, nil
	}
	kept, err := os.ReadFile(filepath.Join(r.data, "keys", file))
	if err != nil {
		return "", fmt.Errorf("set %s, or name the folder of doorbuster dev with --data (%w)", variable, err)
	}
	return strings.TrimSpace(string(kept)), nil
}

// call is a command under way with its client.
type call struct {
	*client.Client
	*remote
	cmd *cobra.Command
}

// asAdmin makes a command's RunE.
func (r *remote) asAdmin(run func(ctx context.Context, c call, args []string) error) func(*cobra.Command, []string) error {
	return r.calling(r.admin, run)
}

// asAnybody makes the RunE of a command that needs no key.
func (r *remote) asAnybody(run func(ctx context.Context, c call, args []string) error) func(*cobra.Command, []string) error {
	return r.calling(func() (*client.Client, error) {
		base, err := r.base()
		return client.New(base, ""), err
	}, run)
}

func (r *remote) calling(connect func() (*client.Client, error), run func(context.Context, call, []string) error) func(*cobra.Command, []string) error {
	return func(cmd *cobra.Command, args []string) error {
		api, err := connect()
		if err != nil {
			return err
		}
		return run(cmd.Context(), call{api, r, cmd}, args)
	}
}

// print writes a result: value under --json, and otherwise what text writes,
// with its tab-separated cells lined up.
func (c call) print(value any, text func(w io.Writer)) error {
	if c.json {
		encoder := json.NewEncoder(c.cmd.OutOrStdout())
		encoder.SetEscapeHTML(false)
		return encoder.Encode(value)
	}
	table := tabwriter.NewWriter(c.cmd.OutOrStdout(), 0, 0, 2, ' ', 0)
	text(table)
	return table.Flush()
}
