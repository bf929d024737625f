package trigger_test

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/credentials"
	"github.com/stretchr/testify/require"

	"github.com/stepstead/stepstead/asl/value"
	"github.com/stepstead/stepstead/internal/api"
	"github.com/stepstead/stepstead/internal/api/wire"
	"github.com/stepstead/stepstead/internal/auth"
	"github.com/stepstead/stepstead/internal/auth/policy"
	"github.com/stepstead/stepstead/internal/engine"
	"github.com/stepstead/stepstead/internal/engine/enginetest"
	"github.com/stepstead/stepstead/internal/engine/express"
	"github.com/stepstead/stepstead/internal/integration"
	"github.com/stepstead/stepstead/internal/integration/httptask"
	"github.com/stepstead/stepstead/internal/store"
	"github.com/stepstead/stepstead/internal/testenv"
	"github.com/stepstead/stepstead/internal/testenv/codectest"
	"github.com/stepstead/stepstead/internal/trigger"
)

func TestOnPostgreSQL(t *testing.T) { testenv.RerunOnPostgres(t) }

const (
	// The role mayAll is that of the tests' machines. The role mayNothing is declared too.
	mayAll, mayNothing = "arn:aws:iam::123456789012:role/test", "arn:aws:iam::123456789012:role/nothing"

	eventsPrefix = "arn:aws:events:us-east-1:123456789012:"
	queuePrefix  = "arn:aws:sqs:us-east-1:123456789012:"
	succeeds     = `{"StartAt": "Done", "States": {"Done": {"Type": "Succeed"}}}`
	fromShop     = `{"source": ["shop"]}`
)

// An outside is all that a replica calls: AWS, and the hosts of the connection crm.
type outside struct {
	url string
	// answer, if it is set, may answer a request in place of a success.
	answer atomic.Pointer[func(w http.ResponseWriter, r *http.Request, body string) bool]

	mu       sync.Mutex
	requests []string
}

func (o *outside) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	body, _ := io.ReadAll(r.Body)
	o.mu.Lock()
	o.requests = append(o.requests, strings.TrimSpace(fmt.Sprintln(r.URL.RequestURI(), r.Header.Get("X-Amz-Target")+r.Header.Get("X-Amz-Invocation-Type")+r.Header.Get("X-Order"), string(body))))
	o.mu.Unlock()
	if answer := o.answer.Load(); answer != nil && (*answer)(w, r, string(body)) {
		return
	}
	if strings.Contains(string(body), "Action=Publish") {
		fmt.Fprint(w, "<PublishResponse><PublishResult><MessageId>1</MessageId></PublishResult></PublishResponse>")
	} else {
		fmt.Fprint(w, "{}")
	}
}

// refuse makes each request that has a text fail as SQS's would.
func (o *outside) refuse(text string, status int, code string) {
	o.answer.Store(new(func(w http.ResponseWriter, _ *http.Request, body string) bool {
		if strings.Contains(body, text) {
			w.WriteHeader(status)
			fmt.Fprintf(w, `{"__type": %q, "message": "No."}`, code)
		}
		return strings.Contains(body, text)
	}))
}

// seen returns, sorted, the requests that have a text.
func (o *outside) seen(text string) []string {
	o.mu.Lock()
	defer o.mu.Unlock()
	return slices.DeleteFunc(slices.Sorted(slices.Values(o.requests)), func(r string) bool { return !strings.Contains(r, text) })
}

// A replica is one process: the API, the engine and the dispatcher over a store, with real integrations and roles.
type replica struct {
	*enginetest.DB
	wire.Client
	*outside
	t          *testing.T
	dispatcher *trigger.Dispatcher
	keys       *codectest.Service
	skipped    *atomic.Int64
}

func newReplica(t *testing.T) *replica {
	r := &replica{t: t, outside: new(outside), keys: new(codectest.Service), skipped: new(atomic.Int64)}
	server := httptest.NewServer(r.outside)
	t.Cleanup(server.Close)
	r.url = server.URL
	now := func() time.Time { return time.Now().Add(time.Duration(r.skipped.Load())) }
	return r.on(enginetest.Open(t, store.Options{Keyring: r.keys.Keyring(t), Now: now}))
}

func (r *replica) peer() *replica { return r.on(r.Peer()) }

func (r replica) on(db *enginetest.DB) *replica {
	buses := trigger.NewBuses(nil)
	r.DB = db.With(engine.Options{OnStatusChange: buses.Announce})
	role := func(arn, action string) integration.Role {
		document, err := policy.Parse([]byte(`{"Statement": [{"Effect": "Allow", "Action": "` + action + `", "Resource": "*"}]}`))
		r.Check(err)
		return integration.Role{ARN: arn, Credentials: integration.AsWorker, Policy: document}
	}
	var host httptask.Host
	r.Check(host.UnmarshalText([]byte(r.url)))
	var server *api.Server
	caller := integration.New(integration.Options{
		AWS:           aws.Config{BaseEndpoint: &r.url, Credentials: credentials.NewStaticCredentialsProvider("test", "test", "")},
		Roles:         integration.Roles{role(mayAll, "*"), role(mayNothing, "s3:ListBucket")},
		StepFunctions: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { server.InProcess().ServeHTTP(w, r) }),
		OwnEvents:     true,
		HTTP:          httptask.New(httptask.Options{Connections: map[string]httptask.Connection{"crm": {Hosts: []httptask.Host{host}}}, AllowPrivate: true}),
	})
	lease, err := r.NewLease(r.t.Context())
	r.Check(err)
	runner := express.New(express.Options{Engine: r.Engine, Caller: caller, WorkerID: lease.WorkerID()})
	r.dispatcher = trigger.New(trigger.Options{Engine: r.Engine, Express: runner, Buses: buses, Caller: caller, Checker: caller})
	server = api.New(api.Options{Engine: r.Engine, Express: runner, Triggers: r.dispatcher})
	r.Client = server.Client(new(http.Request), auth.Caller{}, "us-east-1")
	r.background(runner.Run)
	return &r
}

func (r *replica) background(run func(context.Context)) {
	var running sync.WaitGroup
	running.Go(func() { run(r.t.Context()) })
	r.t.Cleanup(running.Wait)
}

// work makes the replica a worker.
func (r *replica) work() *replica {
	r.background(r.dispatcher.Run)
	return r
}

func call[In, Out any](r *replica, op wire.Operation[In, Out], in In) Out {
	r.t.Helper()
	out, err := op.Call(r.t.Context(), r, in)
	require.NoError(r.t, err)
	return out
}

// rule puts a rule, whose name may begin with that of a bus and a slash. The targets get ids, and by default the role mayAll.
func (r *replica) rule(name, pattern string, targets ...wire.RuleTarget) {
	r.t.Helper()
	of := wire.TargetsOf{Rule: name}
	if bus, rule, ok := strings.Cut(name, "/"); ok {
		of = wire.TargetsOf{Rule: rule, EventBusName: bus}
	}
	for i := range targets {
		targets[i].ID, targets[i].RoleARN = fmt.Sprint(i), cmp.Or(targets[i].RoleARN, mayAll)
	}
	call(r, wire.PutRule, wire.PutRuleInput{RuleName: wire.RuleName{Name: of.Rule, EventBusName: of.EventBusName}, RuleSettings: wire.RuleSettings{EventPattern: pattern}})
	call(r, wire.PutTargets, wire.PutTargetsInput{TargetsOf: of, Targets: targets})
}

// put returns the id of an event from the shop.
func (r *replica) put(detail string) string {
	r.t.Helper()
	result := call(r, wire.PutEvents, wire.PutEventsInput{Entries: []wire.EventEntry{{Source: "shop", DetailType: "Paid", Detail: detail}}}).Entries[0]
	require.Empty(r.t, result.ErrorCode)
	return result.EventID
}

// to creates a machine, and returns it as a target.
func (r *replica) to(name string) wire.RuleTarget {
	return wire.RuleTarget{ARN: r.Define(name, succeeds).MachineARN}
}

// started returns a machine's executions, oldest first.
func (r *replica) started(machineARN string) (executions []*store.Execution) {
	for _, e := range slices.Backward(call(r, wire.ListExecutions, wire.ListExecutionsInput{MachineARN: machineARN, Page: wire.Page{MaxResults: 1000}}).Executions) {
		executions = append(executions, r.Describe(e.ARN))
	}
	return executions
}

// details returns the detail of the event that is the input of each of a machine's executions.
func (r *replica) details(machineARN string) (details []*value.Object) {
	for _, e := range r.started(machineARN) {
		detail, _ := value.Member[*value.Object](value.MustParse(e.Input), "detail")
		details = append(details, detail)
	}
	return details
}

func (r *replica) counts() (total store.DeliveryCounts) {
	byTrigger, err := r.Read(r.t.Context()).CountDeliveries()
	r.Check(err)
	for _, counts := range byTrigger {
		total.Pending, total.Failed = total.Pending+counts.Pending, total.Failed+counts.Failed
	}
	return total
}

// settle waits until nothing is pending, and returns the deliveries that have failed.
func (r *replica) settle() []wire.Delivery {
	r.t.Helper()
	testenv.Await(r.t, "the deliveries", func() bool { return r.counts().Pending == 0 })
	return r.troubled()
}

func (r *replica) troubled() []wire.Delivery {
	return call(r, wire.ListDeliveries, wire.DeliveriesInput{}).Deliveries
}

// skip moves the clock, and has the workers look at once.
func (r *replica) skip(d time.Duration) {
	r.skipped.Add(int64(d))
	r.Check(r.Write(r.t.Context(), func(tx *store.Tx) error {
		tx.Notify(store.DeliveriesTopic)
		return nil
	}))
}
