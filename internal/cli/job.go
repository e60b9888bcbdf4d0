package cli

import (
	"context"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/url"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"doorbuster/internal/admin/job"
	"doorbuster/internal/cli/client"
	"doorbuster/internal/kit/loop"
	"doorbuster/internal/kit/problem"
)

const (
	jobsURL      = "/v1/admin/jobs"
	jobPollEvery = 250 * time.Millisecond
	// jobPatience is how long a command waits for an API that does not answer, while it watches a job.
	jobPatience = 30 * time.Second
	barWidth    = 30
)

func jobCommand() *cobra.Command {
	group := commandGroup("job", "Grant a coupon to a whole list of users, or cancel their claims")
	r := addRemote(group)
	grant := &cobra.Command{Use: "grant COUPON LIST", Short: "Give a unit to each user of a list who has none", RunE: r.asAdmin(startJob("grants"))}
	cancel := &cobra.Command{Use: "cancel COUPON LIST", Short: "Cancel the claims and withdraw the entries of a list's users", RunE: r.asAdmin(startJob("cancellations"))}
	for _, start := range []*cobra.Command{grant, cancel} {
		start.Args = cobra.ExactArgs(2)
		start.Flags().String("reason", "", "why, for the action log and each claim's history")
		_ = start.MarkFlagRequired("reason") // the flag exists
		start.Flags().Bool("dry-run", false, "say what the job would do, and change nothing")
		start.Flags().Bool("detach", false, "do not wait for the job's end")
	}
	group.AddCommand(grant, cancel,
		&cobra.Command{Use: "list [COUPON]", Short: "List the jobs, newest first", Args: cobra.MaximumNArgs(1), RunE: r.asAdmin(listJobs)},
		&cobra.Command{Use: "show JOB", Short: "Show a job's progress, and all the users whom it has passed over", Args: cobra.ExactArgs(1), RunE: r.asAdmin(showJob)},
		&cobra.Command{Use: "watch JOB", Short: "Show a progress bar until a job ends", Args: cobra.ExactArgs(1), RunE: r.asAdmin(watchJob)},
		&cobra.Command{Use: "stop JOB", Short: "Stop a job; what it has done stays", Args: cobra.ExactArgs(1), RunE: r.asAdmin(stopJob)},
	)
	return group
}

func jobURL(id string) string { return jobsURL + "/" + url.PathEscape(id) }

func startJob(route string) func(context.Context, call, []string) error {
	return func(ctx context.Context, c call, args []string) error {
		var p job.Progress
		body := map[string]string{"audience": args[1], "reason": c.cmd.Flag("reason").Value.String()}
		if err := c.Do(ctx, http.MethodPost, couponURL(args[0])+"/"+route+"?"+c.queryOf("dry-run").Encode(), body, &p); err != nil {
			return inFlags(err)
		}
		c.warn(p.Warnings)
		if !p.UnderWay() || c.cmd.Flag("detach").Value.String() == "true" {
			return c.printJob(p)
		}
		fmt.Fprintf(c.cmd.ErrOrStderr(), "Job %d has begun. It goes on if this command ends; `doorbuster job stop %[1]d` stops it.\n", p.ID)
		return watchJob(ctx, c, []string{fmt.Sprint(p.ID)})
	}
}

// watchJob fails if the job was stopped, so that a script does not take half a list for the whole.
func watchJob(ctx context.Context, c call, args []string) error {
	p, err := c.awaitJob(ctx, args[0])
	if err != nil {
		return err
	}
	if err := c.printJob(p); err != nil {
		return err
	}
	if p.Status == job.Stopped {
		return fmt.Errorf("job %d was stopped before it had handled every user", p.ID)
	}
	return nil
}

// awaitJob shows a progress bar until the job is over. Only on a terminal does the bar overwrite itself.
func (c call) awaitJob(ctx context.Context, id string) (job.Progress, error) {
	out, layout, last := c.cmd.ErrOrStderr(), "%s\n", ""
	if file, isFile := out.(*os.File); isFile && term.IsTerminal(int(file.Fd())) {
		layout = "\r%s"
		defer fmt.Fprintln(out)
	}
	for answered := time.Now(); ; {
		var p job.Progress
		err := c.Do(ctx, http.MethodGet, jobURL(id), nil, &p)
		passing := slices.Contains([]problem.Reason{"", problem.Unavailable, problem.Overloaded}, problem.ReasonOf(err))
		if err != nil && (!passing || last == "" || time.Since(answered) > jobPatience) {
			return p, err
		}
		if err == nil {
			if bar := progressBar(p.Handled, p.Users); bar != last {
				fmt.Fprintf(out, layout, bar)
				last = bar
			}
			if answered = time.Now(); !p.UnderWay() {
				return p, nil
			}
		}
		if !loop.Sleep(ctx, jobPollEvery) {
			return p, fmt.Errorf("job %s goes on; `doorbuster job stop %[1]s` stops it", id)
		}
	}
}

func progressBar(handled, users int64) string {
	filled := barWidth
	if users > 0 {
		filled = int(barWidth * handled / users)
	}
	return fmt.Sprintf("[%s%s] %d of %d users", strings.Repeat("#", filled), strings.Repeat("-", barWidth-filled), handled, users)
}

func stopJob(ctx context.Context, c call, args []string) error {
	var p job.Progress
	if err := c.Do(ctx, http.MethodPost, jobURL(args[0])+"/stop", nil, &p); err != nil {
		return err
	}
	return c.printJob(p)
}

func showJob(ctx context.Context, c call, args []string) error {
	var passed []job.PassedOver
	for query := (url.Values{"limit": {"1000"}}); ; {
		var p job.Progress
		if err := c.Do(ctx, http.MethodGet, jobURL(args[0])+"?"+query.Encode(), nil, &p); err != nil {
			return err
		}
		passed = append(passed, p.PassedOver.Items...)
		if p.PassedOver.Next == nil {
			p.PassedOver.Items = append(p.PassedOver.Items[:0], passed...)
			return c.printJob(p)
		}
		query.Set("cursor", *p.PassedOver.Next)
	}
}

func (c call) printJob(p job.Progress) error {
	return c.print(p, func(w io.Writer) {
		if p.Status == job.DryRun {
			fmt.Fprintf(w, "Dry run for %d users: %s.\n", p.Users, jobEffect(&p.Job))
		} else {
			fmt.Fprintf(w, "Job %d is %s, after %d of %d users: %s.\n", p.ID, p.Status, p.Handled, p.Users, jobEffect(&p.Job))
		}
		for _, reason := range slices.Sorted(maps.Keys(p.Reasons)) {
			fmt.Fprintf(w, "Passed over as %s: %d\n", reason, p.Reasons[reason])
		}
		if len(p.PassedOver.Items) > 0 {
			fmt.Fprintln(w, "\nUSER\tREASON\tCLAIM")
		}
		for _, one := range p.PassedOver.Items {
			fmt.Fprintf(w, "%s\t%s\t%s\n", one.User, one.Reason, strings.TrimPrefix(fmt.Sprint(one.Claim), "0"))
		}
		if p.PassedOver.Next != nil && p.ID != 0 {
			fmt.Fprintf(w, "`doorbuster job show %d` lists them all.\n", p.ID)
		}
	})
}

func jobEffect(j *job.Job) string {
	if j.Kind == job.Grant {
		return fmt.Sprintf("%d granted", j.Claims)
	}
	return fmt.Sprintf("%d cancelled, %d withdrawn", j.Claims, j.Entries)
}

func listJobs(ctx context.Context, c call, args []string) error {
	jobs, err := client.List[job.Job](ctx, c.Client, jobsURL+"?coupon_id="+url.QueryEscape(strings.Join(args, "")))
	if err != nil {
		return err
	}
	return c.print(jobs, func(w io.Writer) {
		fmt.Fprintln(w, "JOB\tCOUPON\tLIST\tSTATUS\tUSERS\tCLAIMS AND ENTRIES")
		for i := range jobs {
			j := &jobs[i]
			fmt.Fprintf(w, "%d\t%s\t%s\t%s\t%d of %d\t%s\n", j.ID, j.Coupon, j.List, j.Status, j.Handled, j.Users, jobEffect(j))
		}
	})
}
