package e2e

import (
	"context"
	"flag"
	"fmt"
	"math/rand/v2"
	"slices"
	"syscall"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/sfn"
	"github.com/aws/aws-sdk-go-v2/service/sfn/types"
	"go.temporal.io/api/workflowservice/v1"

	"github.com/stepstead/stepstead/internal/testenv"
)

var (
	fullChaos = flag.Bool("chaos.full", false, "run TestChaos with 2,000 executions and 60 kills")
	chaosSeed = flag.Uint64("chaos.seed", 1, "the seed of TestChaos's schedule")
)

// TestChaos is the fault test of docs/reference/reliability.md.
func TestChaos(t *testing.T) {
	t.Parallel()
	executions, kills := 120, 6
	if *fullChaos {
		executions, kills = 2000, 60
	}
	random := rand.New(rand.NewPCG(*chaosSeed, 0))
	s := startSite(t)
	s.variables = append(s.variables, noisySlots)
	l := newLoad(s.cloud)
	triggers := newTriggerLoad(t, s, l)
	limited := newLimitedLoad(t, s, triggers)
	victims := []victim{
		s.replicaVictim(t, "serve", l.serves[0].Store), s.replicaVictim(t, "serve", l.serves[1].Store),
		s.replicaVictim(t, "worker", nil), s.replicaVictim(t, "worker", nil),
		{kind: "Temporal", kill: s.temporal.Kill, restart: s.temporal.Restart},
		{kind: "PostgreSQL", kill: s.postgres.Crash, restart: s.postgres.Restart},
	}
	l.begin(t, &s.installation)
	triggers.begin(t, &s.installation)
	limited.begin(t, &s.installation)
	neighbour := startNoisyNeighbour(t, s)

	began, killed := time.Now(), map[string]int{}
	paused := 0
	for i, round := range schedule(random, victims, kills) {
		// The kill comes at some call among those that the round's executions add.
		before := l.callsDue
		l.release(random, executions*(total(killed)+len(round))/kills)
		limited.burst(i)
		calls := before + random.IntN(l.callsDue-before)
		l.await(t, "calls to be made", func() int { return max(0, calls-int(l.received.Load())) })
		// Before every fourth round, one of the four replicas is frozen for longer than its lease lasts.
		if i%4 == 1 {
			const frozenFor = 8 * time.Second
			limited.thaws = append(limited.thaws, time.Now().Add(frozenFor))
			victims[(2+paused)%4].pause(frozenFor)
			paused++
		}
		for _, v := range round {
			v.kill()
			killed[v.kind]++
		}
		time.Sleep(time.Duration(random.Int64N(int64(2 * time.Second)))) // the length of the outage
		// A replica starts only if PostgreSQL is there.
		for _, v := range slices.Backward(round) {
			v.restart()
		}
	}
	calm := time.Now()
	close(triggers.stopped)
	l.await(t, "every start to be acknowledged", l.unacknowledged)
	settled := shrinks(func() int { return l.running(t) })
	ended := time.Now()
	neighbour.stop(t)
	triggers.finish(t)
	limited.finish(t)
	e := l.finish(t)

	t.Logf("seed %d; %d pauses and %d kills in %s: %v", *chaosSeed, paused, total(killed), calm.Sub(began).Round(time.Second), killed)
	t.Logf("the last execution ended %s after the last restart", ended.Sub(calm).Round(time.Second))
	t.Log(e.figures())
	findings := e.audit()
	for _, f := range findings[:min(len(findings), 20)] {
		t.Errorf("%s: %s", f.promise, f.detail)
	}
	if !settled || len(findings) > 0 {
		t.Fatalf("%d findings", len(findings))
	}
	testenv.Await(t, "Temporal to have no workflow left", func() bool { return runningWorkflows(t, s) == 0 })
	t.Run("the audit notices tampering", func(t *testing.T) { testTampering(t, e) })
}

// A victim is a process that is killed with SIGKILL.
type victim struct {
	kind          string
	kill, restart func()
	// pause is SIGSTOP and then SIGCONT. Only a replica has it.
	pause func(time.Duration)
}

// replicaVictim starts a replica. If it is a serve, announce is given each client of it.
func (s *site) replicaVictim(t *testing.T, command string, announce func(*sfn.Client)) victim {
	var r replica
	start := func() {
		if r = s.start(t, command); announce != nil {
			announce(s.api)
		}
	}
	start()
	return victim{command, func() {
		if isClosed(r.exited) {
			t.Errorf("a %s ended by itself: %v", command, r.err)
		}
		r.kill()
	}, start, func(length time.Duration) {
		check(t, r.cmd.Process.Signal(syscall.SIGSTOP))
		time.Sleep(length)
		check(t, r.cmd.Process.Signal(syscall.SIGCONT))
	}}
}

// schedule spreads the victims evenly over the rounds, and has a quarter of them kill two at once.
// A round keeps the order of the victims.
func schedule(random *rand.Rand, victims []victim, kills int) (rounds [][]victim) {
	for range kills / len(victims) {
		for deck := random.Perm(len(victims)); len(deck) > 0; {
			size := 1
			if len(deck) > 1 && random.IntN(4) == 0 {
				size = 2
			}
			var round []victim
			for _, i := range slices.Sorted(slices.Values(deck[:size])) {
				round = append(round, victims[i])
			}
			rounds, deck = append(rounds, round), deck[size:]
		}
	}
	return rounds
}

func runningWorkflows(t *testing.T, s *site) int64 {
	client := dialTemporal(t, s.temporal.Address)
	defer client.Close()
	count, err := client.CountWorkflow(t.Context(), &workflowservice.CountWorkflowExecutionsRequest{Query: `ExecutionStatus = "Running"`})
	check(t, err)
	return count.GetCount()
}

func total(counts map[string]int) (sum int) {
	for _, count := range counts {
		sum += count
	}
	return sum
}

// shrinks reports whether a count reaches zero. Its timeout starts again whenever the count changes.
func shrinks(count func() int) bool {
	for left := count(); left > 0; {
		before := left
		if !testenv.Poll(func() bool { left = count(); return left != before }) {
			return false
		}
	}
	return true
}

// listExecutions returns all that a request lists.
func listExecutions(ctx context.Context, api *sfn.Client, request sfn.ListExecutionsInput) (all []types.ExecutionListItem, _ error) {
	request.MaxResults = 1000
	for pages := sfn.NewListExecutionsPaginator(api, &request); pages.HasMorePages(); {
		page, err := pages.NextPage(ctx)
		if err != nil {
			return nil, fmt.Errorf("list executions: %w", err)
		}
		all = append(all, page.Executions...)
	}
	return all, nil
}
