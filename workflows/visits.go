package workflows

import (
	"fmt"
	"strings"
	"time"

	"go.temporal.io/sdk/workflow"

	"github.com/stepstead/stepstead/activities"
	"github.com/stepstead/stepstead/internal/engine"
)

const (
	// One workflow task may hold all of a run's effects, and Temporal terminates a workflow whose task is over 4 MiB.
	// So a run asks for brief effects once it has had briefAfter bytes of states and data, and continues as new at bytesPerRun.
	// Replay depends on bytesPerRun.
	briefAfter, bytesPerRun = 384 << 10, 1 << 20

	// pathLength is how many of the newest visits the current details list.
	pathLength = 100
	// failuresPerRun is how many failed attempts of local activities get a red row. Replay depends on it.
	failuresPerRun = 10
)

// A path is what a run has seen of the states that ran.
type path struct {
	steps    []string // in Markdown
	bytes    int
	failures int // that have a red row
}

func (p *path) add(effect engine.Effect) {
	if effect.Format >= leanFormat {
		p.bytes += effect.ShownBytes()
	}
	for _, visit := range effect.Visits {
		if visit.Omitted > 0 {
			p.steps = append(p.steps, fmt.Sprintf("%d more", visit.Omitted))
		}
		switch step := code(visit.State) + itemSuffix(visit.Item); {
		case visit.Error != "":
			p.steps = append(p.steps, step+" **failed** with "+code(visit.Error))
		case visit.AttemptFailed || visit.FailedLane:
			p.steps = append(p.steps, step+" **failed**")
		case visit.Exited:
			p.steps = append(p.steps, step)
		}
	}
	if extra := len(p.steps) - pathLength; extra > 0 {
		p.steps = p.steps[extra:]
		p.steps[0] = "…"
	}
}

// String returns a paragraph of Markdown, or nothing if no state has ended.
func (p *path) String() string {
	if len(p.steps) == 0 {
		return ""
	}
	return "\nRan " + strings.Join(p.steps, " → ") + "\n"
}

// showFailedAttempt follows a local activity. The Web UI draws none of those red, so a regular one repeats its failure.
func (s *strand) showFailedAttempt(ctx workflow.Context) {
	failed, found := s.effect.FailedAttempt()
	if !found || s.path.failures == failuresPerRun {
		return
	}
	s.path.failures++
	defer s.beginWait()()
	ctx = workflow.WithActivityOptions(ctx, workflow.ActivityOptions{
		ScheduleToCloseTimeout: 5 * time.Second, RetryPolicy: noRetry, Summary: name(failed.State) + itemSuffix(failed.Item),
	})
	_ = workflow.ExecuteActivity(ctx, activities.Failure, failed).Get(ctx, nil) // it always fails
}

func itemSuffix(item *int) string {
	if item == nil {
		return ""
	}
	return fmt.Sprintf(" (item %d)", *item)
}

// item returns the index of the strand's item, or nil unless it is a Map's lane.
func (s *strand) item() *int {
	if !s.Items {
		return nil
	}
	return new(s.effect.Item)
}

// label names the strand's state in the Timeline, with the last few states that led to it and have no
// row of their own. It is part of a local activity's type, so replay depends on it.
func (s *strand) label() string {
	const most = 3
	var passed []string
	for _, visit := range s.effect.Visits {
		if visit.Entered && visit.Exited {
			passed = append(passed, visit.State)
		}
	}
	if extra := len(passed) - most; extra > 0 {
		passed = append([]string{"…"}, passed[extra:]...)
	}
	label := s.effect.State + itemSuffix(s.item())
	if len(passed) > 0 {
		label += ", after " + strings.Join(passed, " → ")
	}
	return label
}
