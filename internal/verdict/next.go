package verdict

import (
	"time"

	"github.com/azsettle/azsettle/internal/clock"
	"github.com/azsettle/azsettle/internal/report"
)

// Slack is the room that the last try gets before a limit, beyond what a try is known to take.
const Slack = 250 * time.Millisecond

// settlingTry is how often a call tries while only time can help, in case the grant has gone.
const settlingTry = time.Minute

// Progress is where a call stands.
type Progress struct {
	Tried    time.Time     // when its last try ended
	Quickest time.Duration // of its tries

	Cancelled   bool      // its context has ended
	Deadline    time.Time // from its context or its token, or else far off
	PausedUntil time.Time // from a Retry-After

	NoWait       bool
	Unrepeatable bool // its request cannot be sent again
}

// An Action is what a call does next.
type Action int

// The actions. All but the first three end the call.
const (
	Read  Action = iota // gather evidence
	Try                 // try, if its turn comes by Step.Until
	Sleep               // until Step.Until

	Conclude     // with a final verdict
	TimeOut      // at the verdict's limit
	MissDeadline // before that limit
	GiveUp       // before that limit, because the call cannot try again in time
	AskAgain     // under NoWait, by Step.Until
)

// A Step is an action with its time.
type Step struct {
	Action Action
	Until  time.Time
	Urgent bool // the try waits only for room in Azure's throttling bucket
}

// Next returns what a call with a verdict does now.
func Next(now time.Time, v Verdict, p Progress) Step {
	end := clock.Earlier(v.Limit, p.Deadline)
	tryAt := end.Add(-p.Quickest - Slack) // the last try
	if v.TryAt.After(p.Tried) {
		tryAt = clock.Earlier(tryAt, clock.Earlier(v.TryAt, p.Tried.Add(settlingTry)))
	}
	owesTry := p.Tried.Before(tryAt) && !p.NoWait && !p.Unrepeatable
	// No call ends without the first evidence, and no grace period without the reads that confirm its "no".
	over := !now.Before(v.Limit) && !v.ReadAt.IsZero() && v.Verdict != report.Denied

	switch {
	case v.Final:
		return Step{Action: Conclude}
	case p.Cancelled:
		return Step{Action: MissDeadline}
	case p.PausedUntil.After(now):
		return paused(v, p)
	case owesTry && !now.Before(tryAt) && now.Before(p.Deadline):
		return Step{Action: Try, Until: p.Deadline, Urgent: true}
	case over:
		return Step{Action: TimeOut}
	case !now.Before(v.ReadAt) && now.Before(p.Deadline):
		return Step{Action: Read}
	case p.Unrepeatable:
		return Step{Action: GiveUp}
	case p.NoWait:
		return Step{Action: AskAgain, Until: v.Limit}
	case !now.Before(p.Deadline):
		return Step{Action: MissDeadline}
	case !owesTry:
		return Step{Action: Sleep, Until: clock.Earlier(end, v.ReadAt)}
	case v.TryAt.After(p.Tried):
		return Step{Action: Sleep, Until: clock.Earlier(tryAt, v.ReadAt)}
	}
	return Step{Action: Try, Until: clock.Earlier(tryAt, v.ReadAt)}
}

// paused is the step during a Retry-After, which holds back tries and reads alike.
func paused(v Verdict, p Progress) Step {
	switch {
	case p.Unrepeatable, p.PausedUntil.After(v.PauseLimit):
		return Step{Action: GiveUp}
	case p.NoWait:
		return Step{Action: AskAgain, Until: p.PausedUntil}
	case p.PausedUntil.After(p.Deadline):
		return Step{Action: MissDeadline}
	}
	return Step{Action: Sleep, Until: p.PausedUntil}
}
