package api_test

import (
	"crypto/rand"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/sfn"
	"github.com/aws/aws-sdk-go-v2/service/sfn/types"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"github.com/stretchr/testify/require"

	"github.com/stepstead/stepstead/internal/api"
	"github.com/stepstead/stepstead/internal/api/apitest"
	"github.com/stepstead/stepstead/internal/api/wire"
	"github.com/stepstead/stepstead/internal/auth"
	"github.com/stepstead/stepstead/internal/engine/express"
	"github.com/stepstead/stepstead/internal/integration"
	"github.com/stepstead/stepstead/internal/integration/broker"
	"github.com/stepstead/stepstead/internal/integration/mapping"
	"github.com/stepstead/stepstead/internal/store"
	"github.com/stepstead/stepstead/internal/testenv"
)

func (s *service) setQuotas(quotas store.Account, replicas ...*service) {
	quotas.ID = api.DefaultAccount
	require.NoError(s.t, s.store.Write(s.t.Context(), func(tx *store.Tx) error { return tx.SaveAccount(quotas) }))
	for _, replica := range append(replicas, s) {
		require.NoError(s.t, replica.engine.Quotas().Reload(s.t.Context()))
	}
}

func (s *service) tryStart(machine, name string) error {
	return failure(s.StartExecution(s.t.Context(), &sfn.StartExecutionInput{StateMachineArn: &machine, Name: &name}))
}

// flood returns how many of forty starts at once are accepted.
func flood(machine string, replicas ...*service) int64 {
	var starting sync.WaitGroup
	var accepted atomic.Int64
	for i := range 40 {
		starting.Go(func() {
			if replicas[i%len(replicas)].tryStart(machine, fmt.Sprint("flood-", i)) == nil {
				accepted.Add(1)
			}
		})
	}
	starting.Wait()
	return accepted.Load()
}

func TestQuotasAndSessionsOnPostgreSQL(t *testing.T) {
	testenv.RerunOnPostgres(t, "-test.run=TheQuotaOf|AnyReplica|WithItsIdentity")
}

func TestTheQuotaOfOpenExecutions(t *testing.T) {
	s := newService(t)
	replica, other := newServiceAt(t, s.location), newServiceAt(t, s.location, func(o *api.Options) { o.Account = "210987654321" })
	machine := s.create("orders", waits)
	stopped := s.start(machine, "stopped")
	must(s.StopExecution(t.Context(), &sfn.StopExecutionInput{ExecutionArn: &stopped}))
	s.setQuotas(store.Account{OpenExecutions: 3}, replica, other)

	first := s.start(machine, "first")
	require.LessOrEqual(t, flood(machine, s), int64(2))
	next := 0
	testenv.Await(t, "the quota to be used", func() bool {
		next++
		_ = s.tryStart(machine, fmt.Sprint(next))
		return must(s.store.Read(t.Context()).CountOpen(api.DefaultAccount)) == 3
	})
	wantRefusal(t, replica.tryStart(machine, "more"), "ExecutionLimitExceeded", "quota of 3 for open-executions")
	wantRefusal(t, failure(s.RedriveExecution(t.Context(), &sfn.RedriveExecutionInput{ExecutionArn: &stopped})), "ExecutionLimitExceeded", "")
	require.NoError(t, replica.tryStart(machine, "first"), "a repeated start")
	foreign := creation("orders", waits)
	foreign.RoleArn = new("arn:aws:iam::210987654321:role/test")
	require.EqualValues(t, 40, flood(*must(other.CreateStateMachine(t.Context(), foreign)).StateMachineArn, other))

	must(s.StopExecution(t.Context(), &sfn.StopExecutionInput{ExecutionArn: &first}))
	testenv.Await(t, "a start once one has closed", func() bool { return replica.tryStart(machine, "more") == nil })

	nested, response := newRequest(t, "StartExecution", strings.NewReader(`{"stateMachineArn": "`+machine+`"}`)), httptest.NewRecorder()
	nested.RemoteAddr = ""
	s.server.InProcess().ServeHTTP(response, nested)
	wantEqual(t, "status of a task's start", response.Code, http.StatusOK)

	s.setQuotas(store.Account{})
	require.NoError(t, s.tryStart(machine, "unlimited"))
}

func TestReplicasShareTheQuotaOfStartsASecond(t *testing.T) {
	withExpress := func(o *api.Options) { o.Express = new(express.Runner) } // which a refused start never reaches
	s := newService(t, withExpress)
	replica, machine := newServiceAt(t, s.location), s.create("orders", waits)
	quick := creation("quick", waits)
	quick.Type = types.StateMachineTypeExpress
	quickARN := *must(s.CreateStateMachine(t.Context(), quick)).StateMachineArn
	s.setQuotas(store.Account{StartsPerSecond: 2}, replica)

	// The tests' clock moves only by a millisecond at each reading.
	require.EqualValues(t, 2, flood(machine, s, replica))
	wantRefusal(t, s.tryStart(machine, "more"), "ThrottlingException", "quota of 2 for starts-per-second")
	wantRefusal(t, s.tryStart(quickARN, "more"), "ThrottlingException", "starts-per-second")
	wantRefusal(t, failure(s.StartSyncExecution(t.Context(), &sfn.StartSyncExecutionInput{StateMachineArn: &quickARN}, apitest.SameHost)), "ThrottlingException", "starts-per-second")
	s.elapsed.Add(int64(time.Second))
	testenv.Await(t, "a start a second later", func() bool { return s.tryStart(machine, "more") == nil })
}

func TestTheQuotaOfStoredBytes(t *testing.T) {
	s := newService(t)
	machine, quotas := s.create("orders", returns(1)), s.engine.Quotas()
	measure := func() {
		s.elapsed.Add(int64(2 * time.Minute))
		require.NoError(t, errors.Join(quotas.Measure(t.Context()), quotas.Reload(t.Context())))
	}
	s.setQuotas(store.Account{StoredBytes: 50_000})
	s.run(machine, "small")
	measure()
	noise := make([]byte, 100_000) // which no compression shrinks
	rand.Read(noise)
	large := fmt.Sprintf(`"%x"`, noise)
	s.advance(*must(s.StartExecution(t.Context(), &sfn.StartExecutionInput{StateMachineArn: &machine, Input: &large})).ExecutionArn)
	measure()
	wantRefusal(t, s.tryStart(machine, "more"), "ExecutionLimitExceeded", "stored-bytes")
	must(s.store.Sweep(t.Context(), time.Minute))
	measure()
	require.NoError(t, s.tryStart(machine, "more"))
}

func TestAPipeLeavesMessagesInTheirQueueWhileAQuotaIsReached(t *testing.T) {
	address := "nats://" + testenv.StartNATS(t).Address
	admin := must(nats.Connect(address))
	defer admin.Close()
	must(must(jetstream.New(admin)).CreateStream(t.Context(), jetstream.StreamConfig{Name: "orders", Subjects: []string{"orders"}}))
	brokers := broker.NewSet(mapping.Table[broker.Target]{"orders": {NATS: address}}, nil)
	t.Cleanup(brokers.Close)
	p := newPiping(t, "http://"+testenv.FreeAddress(t), integration.Options{Queues: brokers.Queues})
	in := pipeTo("orders", p.create("m", waits))
	p.setQuotas(store.Account{OpenExecutions: 1})
	first := p.start(in.Target, "first")
	p.createPipe(in)
	p.send(in.Source, "7")
	p.awaitReason(in.Name, "quota of 1 for open-executions")
	require.Len(t, p.inputs(in.Target), 1)
	must(p.StopExecution(t.Context(), &sfn.StopExecutionInput{ExecutionArn: &first}))
	testenv.Await(t, "the pipe's start", func() bool { return len(p.inputs(in.Target)) == 2 })
}

func TestAWebhookIsHeldToQuotasButItsRepeatIsAnswered(t *testing.T) {
	s := newService(t)
	s.putWebhook("a", wire.WebhookSettings{MachineARN: s.create("orders", passes)})
	s.setQuotas(store.Account{OpenExecutions: 1})
	first := s.hook("a", "1", bearer, "Idempotency-Key: 7")
	wantPrefix(t, first, "200")
	wantPrefix(t, s.hook("a", "1", bearer, "Idempotency-Key: 8"), "429")
	wantEqual(t, "a repeat", s.hook("a", "1", bearer, "Idempotency-Key: 7"), first)
}

func TestTheLastUseOfAKeyIsTheLatestOfAnyReplica(t *testing.T) {
	s := newService(t)
	replica := newServiceAt(t, s.location)
	use := func(at *service) {
		client := at.server.Client(new(http.Request), auth.Caller{KeyID: "shop", Unrestricted: true}, "us-east-1")
		must(wire.ListActivities.Call(t.Context(), client, wire.Page{}))
	}
	stored := func() map[string]time.Time { return must(s.store.Read(t.Context()).KeyUses()) }
	use(s)
	replica.elapsed.Add(int64(time.Hour))
	use(replica)
	require.Empty(t, stored(), "a request has written")
	require.NoError(t, replica.server.SaveKeyUses(t.Context()))
	latest := stored()
	require.NotZero(t, latest["shop"])
	require.NoError(t, s.server.SaveKeyUses(t.Context()))
	require.Equal(t, latest, stored())
}
