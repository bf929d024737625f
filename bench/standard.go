package main

import "context"

// A contest is one job written twice: as a Standard machine, and as a workflow by hand.
type contest struct {
	name   string
	target *target
	// clients is how many executions each side has in progress. With one, the row is of latency.
	clients int
	job     func(b *bench) (j job, count int, err error)
	byHand  handwritten
	// echoes says that the workflow only returns its input.
	echoes bool
}

var standardMeasurements = []measurement{
	contest{name: "standard/tasks", target: atLeastTimes(5), clients: 16, job: tenTasks, byHand: inTurnByHand}.measurement(),
	contest{name: "standard/tasks-local", target: atLeastTimes(0.75), clients: 16, job: tenTasks, byHand: inTurnLocally}.measurement(),
	contest{name: "standard/tasks-alone", target: atMostTimes(0.5), clients: 1, job: tenTasks, byHand: inTurnByHand}.measurement(),
	contest{name: "standard/map-coroutines", target: atLeastTimes(2), clients: 4, job: hundredItems, byHand: coroutinesByHand}.measurement(),
	contest{name: "standard/map-local", target: atLeastTimes(1), clients: 4, job: hundredItems, byHand: coroutinesLocally}.measurement(),
	contest{name: "standard/map-children", target: atLeastTimes(15), clients: 2, job: hundredItems, byHand: childrenByHand}.measurement(),
	contest{name: "standard/parallel", target: atLeastTimes(1.5), clients: 16, job: fourBranches, byHand: futuresByHand}.measurement(),
	contest{name: "standard/chain32", target: atLeastTimes(0.7), clients: 16, job: pureChain, byHand: emptyByHand, echoes: true}.measurement(),
}

func tenTasks(*bench) (job, int, error)     { return tasksInTurn("hop", 10, smallOrder), 10, nil }
func fourBranches(*bench) (job, int, error) { return parallelTasks(4), 4, nil }

func hundredItems(b *bench) (job, int, error) {
	items := b.scaled(100)
	return mapOfTasks(items), items, nil
}

func pureChain(b *bench) (job, int, error) {
	j, err := b.chain32()
	return j, 0, err
}

func (c contest) measurement() measurement { return measurement{[]string{c.name}, c.take} }

func (c contest) take(b *bench, ctx context.Context) error { //nolint:revive // it has the form of a method of bench
	j, count, err := c.job(b)
	if err != nil {
		return err
	}
	s, err := b.startDevAndWorkerByHand(ctx, "hop")
	if err != nil {
		return err
	}
	precision := coarse
	if c.clients == 1 {
		precision = fine
	}
	ours, err := s.runner(ctx, j, precision)
	if err != nil {
		return err
	}
	if c.echoes {
		j.output = j.input
	}
	byHand, r := runnerByHand(s.temporal, c.byHand, count, j), row{name: c.name, target: c.target}
	if c.clients > 1 {
		return b.compareLoads(ctx, s, r,
			&load{task: ours, clients: c.clients, server: s.process, drain: s.awaitDrained},
			&load{task: byHand, clients: c.clients, server: s.process, drain: s.awaitDrained})
	}
	r.unit = "ms"
	if r.ours, r.baseline, err = b.alternate(ctx, b.period, alone(ours, s.awaitIdle), alone(byHand, s.awaitIdle)); err != nil {
		return err
	}
	return b.report(r)
}
