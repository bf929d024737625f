package store

import (
	"slices"
	"time"

	"github.com/stepstead/stepstead/asl/interp"
)

// countIn counts the executions of the machine m that have a status, by the index alone. More conditions may follow.
func countIn(status interp.Status) string {
	return `SELECT COUNT(*) FROM executions WHERE machine_id = m.id AND label = '' AND status = '` + string(status) + `'`
}

// BusiestMachines returns by ARN how many executions are running, for at most limit machines that have any.
func (q Reader) BusiestMachines(limit int) (map[string]int, error) {
	running := map[string]int{}
	return running, q.each(func(row scanner) error {
		var machineARN string
		var count int
		err := row.Scan(&machineARN, &count)
		running[machineARN] = count
		return err
	}, `SELECT arn, running FROM (SELECT arn, (`+countIn(interp.Running)+`) AS running FROM machines m) AS counted WHERE running > 0 ORDER BY running DESC LIMIT $1`, limit)
}

// An Overview is how a machine's own executions stand, without the children of their Map Runs.
type Overview struct {
	MachineSummary
	// Queued counts those of the running that its cap keeps waiting. Failed includes those that timed out.
	Running, Queued, Succeeded, Failed int
	// Durations are those of the latest that succeeded, shortest first.
	Durations []time.Duration
}

// Overviews returns those of the machines that exist. It counts the executions that closed since a time, and times at most timed of each machine's.
func (q Reader) Overviews(machineARNs []string, since time.Time, timed int) (overviews []Overview, err error) {
	var argLists [][]any
	for _, machineARN := range machineARNs {
		argLists = append(argLists, []any{machineARN, micros(since)})
	}
	const recently = ` AND changed_at >= $2`
	err = q.eachOf(func(row scanner) error {
		var o Overview
		err := row.Scan(append(o.columns(), &o.Running, &o.Queued, &o.Succeeded, &o.Failed)...)
		overviews = append(overviews, o)
		return err
	}, `
		SELECT `+machineColumns+`, (`+countIn(interp.Running)+`),
		(SELECT COUNT(*) FROM executions WHERE machine_id = m.id AND `+underCap+` AND queued_at > 0),
		(`+countIn(interp.Succeeded)+recently+`), (`+countIn(interp.Failed)+recently+`) + (`+countIn(interp.TimedOut)+recently+`)
		FROM machines m WHERE arn = $1`, argLists)
	if err != nil {
		return nil, err
	}

	argLists = nil
	for i, o := range overviews {
		if o.Succeeded > 0 {
			argLists = append(argLists, []any{i, o.ID, string(interp.Succeeded), min(timed, o.Succeeded)})
		}
	}
	err = q.eachOf(func(row scanner) error {
		var i, took int64
		err := row.Scan(&i, &took)
		overviews[i].Durations = append(overviews[i].Durations, time.Duration(took)*time.Microsecond)
		return err
	}, `
		SELECT CAST($1 AS BIGINT), changed_at - CASE WHEN generation > 0 THEN redriven_at ELSE started_at END FROM executions
		WHERE machine_id = $2 AND label = '' AND status = $3 ORDER BY changed_at DESC LIMIT $4`, argLists)
	for _, o := range overviews {
		slices.Sort(o.Durations)
	}
	return overviews, err
}

// A StateCount says how many of a machine's executions are in a state, and how many have failed in it.
type StateCount struct {
	State           string
	Running, Failed int
}

// StateCounts counts the failures since a time. The states with the most failures come first, and then the fullest.
func (q Reader) StateCounts(machineID string, since time.Time) ([]StateCount, error) {
	return collect(q.querier, func(row scanner) (c StateCount, err error) {
		err = row.Scan(&c.State, &c.Running, &c.Failed)
		return c, err
	}, `
		SELECT state, MAX(running), MAX(failed) FROM (
			SELECT c.state, COUNT(DISTINCT e.id) AS running, 0 AS failed FROM executions e CROSS JOIN checkpoints c
			WHERE e.machine_id = $1 AND e.label = '' AND e.status = $2 AND c.execution_id = e.id GROUP BY c.state
			UNION ALL
			SELECT failed_state, 0, COUNT(*) FROM executions WHERE machine_id = $1 AND label = '' AND status = $3 AND changed_at >= $4 GROUP BY failed_state
		) AS counts WHERE state <> '' GROUP BY state ORDER BY 3 DESC, 2 DESC, 1`, machineID, string(interp.Running), string(interp.Failed), micros(since))
}
