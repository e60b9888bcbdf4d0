package cli

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"maps"
	"net/http"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/schollz/progressbar/v3"
	"github.com/spf13/cobra"
	"golang.org/x/term"

	"doorbuster/internal/coupon"
)

const (
	redrawEvery = 100 * time.Millisecond
	// maxSkipsShown keeps the result on the screen; --json has a hundred.
	maxSkipsShown = 10
)

func uploadCommand() *cobra.Command {
	cmd := withFileFlags(&cobra.Command{
		Use:   "upload COUPON FILE",
		Short: "Add a file of codes as a batch; - reads standard input",
		Args:  cobra.ExactArgs(2),
	})
	cmd.Flags().Bool("online", false, "put the batch on sale at once")
	cmd.Flags().String("keep", "", "columns to store with each code and show to its winner, like pin,amount")
	cmd.Flags().String("expires-column", "", "the column with each code's last day")
	cmd.Flags().String("time-zone", "", "in which those days end, like Europe/Berlin (default UTC)")
	cmd.Flags().String("date-order", "", "dmy, mdy or ymd, if the dates leave that open; my for months like 03/29")
	cmd.RunE = addRemote(cmd).asAdmin(func(ctx context.Context, c call, args []string) error {
		file, err := c.openUpload(args[1])
		if err != nil {
			return err
		}
		defer file.Close()
		path := couponURL(args[0]) + "/batches?" + c.fileQuery("online", "keep", "expires-column", "time-zone", "date-order")
		return relay(ctx, c, request{http.MethodPost, path, file}, c.writeUpload)
	})
	return cmd
}

func withFileFlags(cmd *cobra.Command) *cobra.Command {
	cmd.Flags().Bool("dry-run", false, "report, and store nothing")
	cmd.Flags().String("column", "", "the column to read: its header, or its position from 1")
	cmd.Flags().Bool("header", false, "the file has a header; --header=false if it has none; found out if left out")
	cmd.Flags().String("encoding", "", "of a text without a byte order mark, like windows-1252 (default UTF-8)")
	cmd.Flags().StringSlice("accept", nil, "go on despite the refusals with these codes, if the file is right as it is")
	return cmd
}

// fileQuery passes on the flags of withFileFlags, and others.
func (c call) fileQuery(others ...string) string {
	query := c.queryOf(append(others, "dry-run", "column", "header", "encoding")...)
	query["accept"], _ = c.cmd.Flags().GetStringSlice("accept") // withFileFlags has defined it
	return query.Encode()
}

// openUpload returns a file that shows its progress as it is read.
func (c call) openUpload(name string) (io.ReadCloser, error) {
	if name == "-" {
		return io.NopCloser(c.cmd.InOrStdin()), nil
	}
	info, err := os.Stat(name)
	if err != nil {
		return nil, err
	}
	if info.IsDir() {
		return nil, fmt.Errorf("%s is a folder; name a file in it", name)
	}
	file, err := os.Open(name)
	if err != nil {
		return nil, err
	}
	return upload{io.TeeReader(file, c.progress(info.Size())), file, name}, nil
}

type upload struct {
	io.Reader
	io.Closer
	name string
}

// Name lets the client tell the server.
func (u upload) Name() string { return u.name }

// progress returns a writer that draws a bar on a terminal, and elsewhere does
// nothing. A pipe's size is zero, and gets no bar either.
func (c call) progress(size int64) io.Writer {
	screen, isFile := c.cmd.ErrOrStderr().(*os.File)
	if !isFile || !term.IsTerminal(int(screen.Fd())) || size == 0 {
		return io.Discard
	}
	return progressbar.NewOptions64(size,
		progressbar.OptionSetWriter(screen), progressbar.OptionSetDescription("sending"), progressbar.OptionShowBytes(true),
		progressbar.OptionShowCount(), progressbar.OptionThrottle(redrawEvery),
		progressbar.OptionOnCompletion(func() { fmt.Fprintln(screen, "\nThe server is checking it.") }))
}

func (c call) writeUpload(w io.Writer, r coupon.Report) {
	switch {
	case r.DryRun:
		fmt.Fprintf(w, "Dry run: %d would be added, %d skipped.\n", r.Added, r.Duplicates+r.Expired)
	case r.ID == nil:
		fmt.Fprintf(w, "Nothing added, %d skipped.\n", r.Duplicates+r.Expired)
	default:
		fmt.Fprintf(w, "Batch %d is %s: %d added, %d skipped.\n", *r.ID, onlineWord(r.Online), r.Added, r.Duplicates+r.Expired)
	}
	if slices.ContainsFunc(r.SampleRows, func(card coupon.Card) bool { return card.Details != nil || card.LastDay != "" }) {
		writeSample(w, r.Column, nil)
		writeCards(w, r.SampleRows)
	} else {
		writeSample(w, r.Column, r.Sample)
	}
	if len(r.Ignored) > 0 {
		fmt.Fprintf(w, "Not stored, unless --keep names them: %q\n", r.Ignored)
	}
	for _, skip := range r.Skipped[:min(len(r.Skipped), maxSkipsShown)] {
		fmt.Fprintf(w, "Skipped line %d, %s: %s\n", skip.Line, skip.Code, skip.Why)
	}
	c.warn(r.Warnings)
}

func writeCards(w io.Writer, cards []coupon.Card) {
	fmt.Fprintln(w, "Starts with:")
	for _, card := range cards {
		fmt.Fprint(w, "  ", card.Code)
		for _, name := range slices.Sorted(maps.Keys(card.Details)) {
			fmt.Fprintf(w, "\t%s %q", name, card.Details[name])
		}
		fmt.Fprintf(w, "\tlast day: %s\n", cmp.Or(card.LastDay, "none"))
	}
}

func writeSample(w io.Writer, column string, sample []string) {
	if column != "" {
		fmt.Fprintf(w, "Column: %q\n", column)
	}
	if len(sample) > 0 {
		fmt.Fprintln(w, "Starts with:", strings.Join(sample, ", "))
	}
}
