package report

import (
	"slices"
	"time"
)

// maxSteps bounds a series. A sale that outgrows it is counted in longer steps.
const maxSteps = 600

// stepSeconds are the lengths of a step, each a multiple of the one before. Beyond the last they double.
var stepSeconds = []int64{1, 10, 60, 600, 3600, 6 * 3600, 24 * 3600}

// Series counts a coupon's claims in equal steps of time.
type Series struct {
	Seconds int64  `json:"step_seconds" doc:"The shortest step with which the series has at most 600."`
	Steps   []Step `json:"steps" nullable:"false" doc:"Oldest first, without gaps."`
}

// Step is one step of a series.
type Step struct {
	At       time.Time `json:"at" doc:"When the step begins."`
	Won      int64     `json:"won" doc:"Claims that were made in it and not rejected, whatever became of them later."`
	Returned int64     `json:"returned" doc:"Units that came back in it, as from holds that ran out."`
	Claimed  int64     `json:"claimed" doc:"Units that were in claims at its end."`
}

func newSeries() Series { return Series{Seconds: stepSeconds[0], Steps: []Step{}} }

// add counts units at a time that is no earlier than any before.
func (s *Series) add(at time.Time, won, returned int64) {
	if len(s.Steps) == 0 {
		s.Steps = append(s.Steps, Step{At: time.Unix(at.Unix()/s.Seconds*s.Seconds, 0).UTC()})
	}
	index := func() int { return int((at.Unix() - s.Steps[0].At.Unix()) / s.Seconds) }
	for index() >= maxSteps {
		s.coarsen()
	}
	for len(s.Steps) <= index() {
		last := s.Steps[len(s.Steps)-1]
		s.Steps = append(s.Steps, Step{At: time.Unix(last.At.Unix()+s.Seconds, 0).UTC(), Claimed: last.Claimed})
	}
	step := &s.Steps[index()]
	step.Won += won
	step.Returned += returned
	step.Claimed += won - returned
}

// coarsen counts the series again in the next longer steps.
func (s *Series) coarsen() {
	coarse := Series{Seconds: 2 * s.Seconds}
	if i := slices.IndexFunc(stepSeconds, func(seconds int64) bool { return seconds > s.Seconds }); i >= 0 {
		coarse.Seconds = stepSeconds[i]
	}
	for _, step := range s.Steps {
		coarse.add(step.At, step.Won, step.Returned)
	}
	*s = coarse
}
