package function_test

import (
	"context"
	"crypto/rand"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/stepstead/stepstead/internal/integration"
	"github.com/stepstead/stepstead/internal/integration/function"
	"github.com/stepstead/stepstead/internal/integration/mapping"
	"github.com/stepstead/stepstead/internal/task"
	"github.com/stepstead/stepstead/internal/testenv"
)

// TestMain makes this program a Lambda runtime when the emulator starts it.
func TestMain(m *testing.M) {
	if api := os.Getenv("AWS_LAMBDA_RUNTIME_API"); api != "" {
		serveInvocations(api)
	}
	m.Run()
}

// serveInvocations does what each event says. An event that is a URL is fetched, so that a test can hold the function there.
func serveInvocations(api string) {
	base := "http://" + api + "/2018-06-01/runtime/invocation/"
	read := func(response *http.Response, err error) (http.Header, string) {
		if err != nil {
			os.Exit(2)
		}
		defer response.Body.Close()
		body, _ := io.ReadAll(response.Body)
		return response.Header, string(body)
	}
	for {
		header, event := read(http.Get(base + "next"))
		id, outcome, reply := header.Get("Lambda-Runtime-Aws-Request-Id"), "/response", event
		switch text := strings.Trim(event, `"`); {
		case text == "id":
			reply = id
		case text == "raise":
			outcome, reply = "/error", `{"errorMessage": "no funds", "errorType": "Declined", "stackTrace": []}`
		case text == "exit":
			os.Exit(1)
		case text == "hang":
			time.Sleep(time.Minute)
		case strings.HasPrefix(text, "http://"):
			_, reply = read(http.Get(text))
		}
		read(http.Post(base+id+outcome, "application/json", strings.NewReader(reply)))
	}
}

// startEmulator returns a function that is this program behind AWS's emulator.
func startEmulator(t *testing.T, timeoutSeconds int) func(ctx context.Context, event string) string {
	t.Helper()
	program, address := testenv.Program(t, "aws-lambda-rie"), testenv.FreeAddress(t)
	self, err := os.Executable()
	require.NoError(t, err)
	cmd := exec.Command(program, "--runtime-interface-emulator-address", address, "--runtime-api-address", testenv.FreeAddress(t), self)
	cmd.Env = []string{fmt.Sprint("AWS_LAMBDA_FUNCTION_TIMEOUT=", timeoutSeconds)}
	testenv.Start(t, cmd)
	testenv.Await(t, "the emulator", func() bool {
		conn, err := net.Dial("tcp", address)
		return err == nil && conn.Close() == nil
	})
	target := function.Target{LambdaURL: mapping.URL("http://" + address)}
	require.NoError(t, target.Validate())
	f := function.New(map[string]function.Target{"resize": target}, nil, "")["resize"]
	return func(ctx context.Context, event string) string {
		key := rand.Text()
		reply, err := f.Invoke(ctx, integration.Invocation{Name: "resize", Key: key, Payload: []byte(event), MaxReplyBytes: 1 << 10})
		if err != nil {
			return err.Error()
		}
		return strings.ReplaceAll(string(reply), key, "KEY")
	}
}

func TestALambdaImage(t *testing.T) {
	t.Parallel()
	for event, want := range map[string]string{
		`{"n": 1.50}`:           `{"n":1.50}`,
		`{"errorType": "mine"}`: `{"errorType":"mine"}`,
		`"id"`:                  `"KEY"`,
		`"raise"`:               `Declined: {"errorMessage":"no funds","errorType":"Declined","stackTrace":[]}`,
		`"exit"`:                `Runtime.ExitError: `,
		`"hang"`:                `Sandbox.Timedout: `,
	} {
		t.Run(event, func(t *testing.T) {
			t.Parallel()
			timeout := 60
			if event == `"hang"` {
				timeout = 1
			}
			got := startEmulator(t, timeout)(t.Context(), event)
			assert.True(t, strings.HasPrefix(got, want), got)
		})
	}
}

func TestALambdaImageIsSentOneInvocationAtATime(t *testing.T) {
	t.Parallel()
	invoke := startEmulator(t, 60)
	ctx, abort := context.WithCancel(t.Context())
	release := make(chan struct{})
	hold := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {
		abort()
		<-release
	}))
	defer hold.Close()
	assert.Equal(t, "context canceled", invoke(ctx, `"`+hold.URL+`"`))

	// The aborted invocation still runs, so these must wait for it, and for each other.
	var calls sync.WaitGroup
	for i := range 20 {
		calls.Go(func() { assert.Equal(t, strconv.Itoa(i), invoke(t.Context(), strconv.Itoa(i))) })
	}
	brief, cancel := context.WithTimeout(t.Context(), 100*time.Millisecond)
	defer cancel()
	assert.Equal(t, "context deadline exceeded", invoke(brief, "0"))
	close(release)
	calls.Wait()
}

// The emulator takes several invocations only from the paths of a real image, so a handler stands in for it here.
func TestALambdaImageThatTakesSeveralInvocations(t *testing.T) {
	var arrivals, calls sync.WaitGroup
	arrivals.Add(2)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		arrivals.Done()
		arrivals.Wait()
		w.Header().Set("Error-Type", "Function.Declined")
		fmt.Fprint(w, `{"errorType": "Declined"}`)
	}))
	defer server.Close()
	f := function.New(map[string]function.Target{"charge": {LambdaURL: mapping.URL(server.URL), Limit: task.Limit{MaxConcurrency: 2}}}, nil, "")["charge"]
	for range 2 {
		calls.Go(func() { assert.Equal(t, `Declined: {"errorType":"Declined"}`, invoke(t.Context(), f)) })
	}
	calls.Wait()
}
