package cli

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/url"
	"regexp"
	"strings"

	"github.com/spf13/cobra"

	"doorbuster/internal/kit/problem"
)

// clientCommands are those with which a shop's staff run a sale.
func clientCommands() []*cobra.Command {
	return []*cobra.Command{
		couponCommand(), uploadCommand(), batchCommand(), audienceCommand(), pointsCommand(), reportCommand(), exportCommand(), drawCommand(),
		claimCommand(), jobCommand(), mailCommand(), keyCommand(), tokenCommand(),
	}
}

// commandGroup returns a command that only holds others. Left to cobra, it
// would print its help and succeed when one of them is mistyped.
func commandGroup(name, summary string) *cobra.Command {
	return &cobra.Command{
		Use: name, Short: summary, Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error { return cmd.Help() },
	}
}

// request is one call of the API whose answer is a command's result.
type request struct {
	method, path string
	body         any // as Client.Do takes it
}

// relay prints the answer to a request: as it came under --json, and otherwise through text.
func relay[T any](ctx context.Context, c call, r request, text func(io.Writer, T)) error {
	var answer json.RawMessage
	if err := c.Do(ctx, r.method, r.path, r.body, &answer); err != nil {
		return inFlags(err)
	}
	var value T
	if err := json.Unmarshal(answer, &value); err != nil {
		return fmt.Errorf("read the answer of %s: %w", c.URL(), err)
	}
	return c.print(answer, func(w io.Writer) { text(w, value) })
}

// queryParameter also matches what is in quotes, which is the user's own text.
var queryParameter = regexp.MustCompile(`"(\\.|[^"\\])*"|\?[a-z_]+=`)

// inFlags makes a refusal that names a query parameter name its flag.
func inFlags(err error) error {
	if refusal, ok := errors.AsType[*problem.Error](err); ok {
		return problem.New(refusal.Reason, "%s", queryParameter.ReplaceAllStringFunc(refusal.Detail, func(found string) string {
			if found[0] == '"' {
				return found
			}
			return "--" + strings.ReplaceAll(found[1:], "_", "-")
		}))
	}
	return err
}

func couponURL(id string) string { return "/v1/admin/coupons/" + url.PathEscape(id) }

func batchURL(coupon, batch string) string {
	return couponURL(coupon) + "/batches/" + url.PathEscape(batch)
}

// queryOf passes on those of the named flags that were given.
func (c call) queryOf(flags ...string) url.Values {
	query := url.Values{}
	for _, name := range flags {
		if flag := c.cmd.Flag(name); flag.Changed {
			query.Set(fieldOf(name), flag.Value.String())
		}
	}
	return query
}

func (c call) warn(warnings []string) {
	for _, warning := range warnings {
		fmt.Fprintln(c.cmd.ErrOrStderr(), "Note:", warning)
	}
}
