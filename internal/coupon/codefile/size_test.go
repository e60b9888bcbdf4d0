package codefile

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"testing"
	"testing/iotest"

	"doorbuster/internal/kit/problem"
)

// longFiles lists n codes in each form.
func longFiles(n int) map[string]string {
	var plain, table, list, rows strings.Builder
	for i := range n {
		fmt.Fprintf(&plain, "SALE-%09d\n", i)
		fmt.Fprintf(&table, "%d,SALE-%09[1]d,\"10,50\"\r\n", i)
		fmt.Fprintf(&list, `,"SALE-%09d"`, i)
		rows.WriteString(textRow(i+1, fmt.Sprintf("SALE-%09d", i)))
	}
	return map[string]string{
		"plain": plain.String(),
		"csv":   "n,code,value\r\n" + table.String(),
		"gzip":  gzipped(plain.String()),
		"json":  `{"codes":[` + list.String()[1:] + `]}`,
		"xlsx":  rawBook(rows.String()),
	}
}

func TestCutOffBodyIsNeverAWholeFile(t *testing.T) {
	for form, file := range longFiles(6000) {
		for _, size := range []int{0, 15, len(file) / 2, len(file) - 1, len(file)} {
			for _, cause := range []error{io.ErrUnexpectedEOF, fmt.Errorf("multipart: %w", io.EOF)} {
				got := readAll(t.Context(), io.MultiReader(strings.NewReader(file[:size]), iotest.ErrReader(cause)), "", Options{})
				if problem.ReasonOf(got.err) != problem.Invalid || !strings.Contains(got.err.Error(), "cut off") {
					t.Errorf("%s cut at %d by %v gave %v", form, size, cause, got.err)
				}
			}
		}
	}
}

func TestWorkbookLeavesNoFile(t *testing.T) {
	dir := t.TempDir()
	t.Setenv("TMPDIR", dir)
	for _, rows := range []string{textRow(1, "A1"), "<row>", ""} {
		readText(t, gzipped(rawBook(rows)))
	}
	if left := must(os.ReadDir(dir)); len(left) > 0 {
		t.Errorf("%v are left", left)
	}
}

func open(ctx context.Context, file string) *Reader {
	return must(must(Unpack(ctx, strings.NewReader(file), "")).Open(Options{}))
}

func discard(Record) error { return nil }

func TestReadingStopsWithItsRequest(t *testing.T) {
	for form, file := range longFiles(20_000) {
		ctx, leave := context.WithCancel(t.Context())
		r := open(ctx, file)
		leave()
		if err := r.Each(discard); !errors.Is(err, context.Canceled) {
			t.Errorf("%s: got %v", form, err)
		}
	}
}

func TestALargeFileMayHaveARoundNumberByChance(t *testing.T) {
	if err := open(t.Context(), strings.Repeat("693217000451\n", 5000)+"693217000000\n").Each(discard); err != nil {
		t.Error(err)
	}
}

func TestOneCodeTooManyIsTooLarge(t *testing.T) {
	r := open(t.Context(), "A1\nB2\n")
	r.count = MaxCodes - 1
	wantRefusal(t, r.Each(discard), problem.TooLarge, "10000000 codes")
}

func TestOneByteTooManyIsTooLarge(t *testing.T) {
	for content, want := range map[string]problem.Reason{"A": "", "AB": problem.TooLarge} {
		if _, err := io.ReadAll(&bounded{ctx: t.Context(), from: strings.NewReader(content), left: 1}); problem.ReasonOf(err) != want {
			t.Errorf("%d bytes at the limit gave %v", len(content), err)
		}
	}
}

func TestGzipIsBoundedOnceUnpacked(t *testing.T) {
	r := open(t.Context(), gzipped(strings.Repeat("A1\n", sniffBytes)))
	r.content.body.left = 1
	wantRefusal(t, r.Each(discard), problem.TooLarge, "1 GiB")
}

func TestEndlessRowsAreRefused(t *testing.T) {
	for mention, file := range map[string]string{
		"longer than":    "A1\n" + strings.Repeat("a", maxRowBytes+1),
		"does not close": "A1\n\"" + strings.Repeat("aaaaaaa\n", maxRowBytes/4),
	} {
		wantRefusal(t, readText(t, file).err, problem.Invalid, "line 2", mention)
	}
}

func BenchmarkMillionCodes(b *testing.B) {
	for form, file := range longFiles(1_000_000) {
		b.Run(form, func(b *testing.B) {
			for b.Loop() {
				must(0, open(b.Context(), file).Each(discard))
			}
		})
	}
}
