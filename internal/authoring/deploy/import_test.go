package deploy_test

import (
	"bytes"
	"fmt"
	"io"
	"maps"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/credentials"

	"github.com/stepstead/stepstead/internal/api/wire"
	"github.com/stepstead/stepstead/internal/authoring/deploy"
	"github.com/stepstead/stepstead/internal/testenv"
)

func read(t *testing.T, endpoint string, filter deploy.Filter) deploy.Stack {
	source := deploy.NewSource(aws.Config{Region: region, BaseEndpoint: &endpoint, Credentials: credentials.NewStaticCredentialsProvider("test", "test", "")})
	return must(source.Read(t.Context(), filter, region))
}

// evolve does to a machine some of what people do.
func evolve(s *server, random *rand.Rand, name string) {
	machineARN := machinePrefix + name
	for range random.IntN(6) {
		call(s, wire.UpdateMachine, wire.UpdateMachineInput{MachineARN: machineARN, Settings: machine("", random.IntN(3)).Settings})
		if random.IntN(4) == 0 {
			continue
		}
		version := call(s, wire.PublishVersion, wire.PublishVersionInput{MachineARN: machineARN, Description: fmt.Sprint("note ", random.IntN(9))})
		routing := []wire.Route{{VersionARN: version.ARN, Weight: 100}}
		switch random.IntN(3) {
		case 0:
			_, _ = wire.DeleteVersion.Call(s.t.Context(), s.client, wire.VersionInput{VersionARN: version.ARN}) // it may be in use
		case 1:
			if _, err := wire.CreateAlias.Call(s.t.Context(), s.client, wire.CreateAliasInput{Name: "live", Routing: routing}); err != nil {
				call(s, wire.UpdateAlias, wire.UpdateAliasInput{AliasARN: machineARN + ":live", Routing: routing})
			}
		}
	}
	call(s, wire.TagResource, wire.TagsInput{ResourceARN: machineARN, Tags: []wire.Tag{{Key: "team", Value: fmt.Sprint(random.IntN(3))}}})
}

func TestAnImportEqualsItsSourceAndFollowsIt(t *testing.T) {
	random, from, to := rand.New(rand.NewPCG(3, 4)), newServer(t), newServer(t)
	logging := &wire.Logging{Level: "ALL", IncludeData: true, Destinations: make([]wire.LogDestination, 1)}
	logging.Destinations[0].LogGroup.ARN = "arn:aws:logs:us-east-1:123456789012:log-group:orders:*"
	names := strings.Split("abcdefgh", "")
	for i, name := range names {
		call(from, wire.CreateMachine, wire.CreateMachineInput{
			Name: name, Type: []string{"STANDARD", "EXPRESS"}[i%2], Settings: wire.Settings{Definition: returns(0), RoleARN: role, Logging: logging},
		})
	}
	call(from, wire.CreateActivity, wire.CreateActivityInput{Name: "pack"})
	gaps := 0
	for range 3 {
		for _, name := range names {
			evolve(from, random, name)
		}
		want := from.state()
		to.deploy(false, read(t, from.url, deploy.Filter{}))
		wantEqual(t, want, from.state())
		got := to.state()
		for name, m := range got {
			// A version that was deleted at the source after an earlier import stays.
			maps.DeleteFunc(m.Versions, func(n int64, _ string) bool { return want[name].Versions[n] == "" })
			if len(m.Versions) > 0 && slices.Max(slices.Collect(maps.Keys(m.Versions))) > int64(len(m.Versions)) {
				gaps++
			}
		}
		wantEqual(t, want, got)
	}
	if gaps == 0 {
		t.Error("no machine had a gap in its versions")
	}
	wantEqual(t, "pack", call(to, wire.ListActivities, wire.Page{}).Activities[0].Name)
}

func TestAnImportPagesAndOutlastsAThrottle(t *testing.T) {
	from := newServer(t)
	from.deploy(false, stack("shop", live(machine("a", 1), "live", "beta"), machine("b", 1), machine("c", 1), machine("other", 1)))
	var requests atomic.Int32
	proxy := testenv.ReverseProxyTo(from.url)
	front := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if requests.Add(1) == 2 {
			http.Error(w, `{"__type": "ThrottlingException", "message": "Rate exceeded"}`, http.StatusBadRequest)
			return
		}
		body := bytes.ReplaceAll(must(io.ReadAll(r.Body)), []byte(`"maxResults":1000`), []byte(`"maxResults":1`))
		r.Body, r.ContentLength = io.NopCloser(bytes.NewReader(body)), int64(len(body))
		proxy.ServeHTTP(w, r)
	}))
	defer front.Close()
	to := newServer(t)
	to.deploy(false, read(t, front.URL, deploy.Filter{Include: []string{"?"}, Exclude: []string{"b"}}))
	want := from.state()
	delete(want, "b")
	delete(want, "other")
	wantEqual(t, want, to.state())
}

func TestAnImportAndAStackRespectEachOther(t *testing.T) {
	from, to := newServer(t), newServer(t)
	from.deploy(false, stack("shop", live(machine("order", 1), "live"), machine("refund", 1)))
	call(from, wire.TagResource, wire.TagsInput{ResourceARN: machinePrefix + "order", Tags: []wire.Tag{{Key: "cost", Value: "7"}}})
	imported := read(t, from.url, deploy.Filter{})

	call(to, wire.CreateMachine, wire.CreateMachineInput{Name: "order", Settings: machine("", 1).Settings})
	to.wantRefused("leave it out with --exclude", false, imported)
	call(to, wire.DeleteMachine, wire.MachineInput{MachineARN: machinePrefix + "order"})
	to.deploy(false, imported)
	to.wantRefused("was imported from 123456789012/us-east-1", true, stack("other", machine("order", 1)))

	// The stack that made a machine at the source takes it over, and prunes only what it has taken over.
	to.deploy(true, stack("shop", live(machine("order", 2), "live")))
	state := to.state()
	wantEqual(t, []string{"order", "refund"}, slices.Sorted(maps.Keys(state)))
	wantEqual(t, map[string]string{"cost": "7"}, state["order"].Tags)
	wantEqual(t, map[string][]wire.Route{"live": allTo("order:2")}, state["order"].Aliases)
	if plan := text(to.deploy(false, imported)); !strings.Contains(plan, "skip machine order: it belongs to the stack shop here") {
		t.Error(plan)
	}
	wantEqual(t, state, to.state())
}

func TestAVersionNumberKeepsItsMeaning(t *testing.T) {
	from, to := newServer(t), newServer(t)
	from.deploy(false, stack("shop", live(machine("order", 1))))
	to.deploy(false, read(t, from.url, deploy.Filter{}))
	call(to, wire.DeleteVersion, wire.VersionInput{VersionARN: machinePrefix + "order:1"})
	if plan := text(to.deploy(false, read(t, from.url, deploy.Filter{}))); !strings.Contains(plan, "version 1 is not copied") {
		t.Error(plan)
	}
	from.deploy(false, stack("shop", live(machine("order", 2))))
	call(to, wire.PublishVersion, wire.PublishVersionInput{MachineARN: machinePrefix + "order"})
	to.wantRefused("version 2 here differs", false, read(t, from.url, deploy.Filter{}))
}

func TestAProfileWinsOverTheVariablesOfTheDestination(t *testing.T) {
	from, to := newServer(t), newServer(t)
	from.deploy(false, stack("shop", machine("order", 1)))
	dir := t.TempDir()
	for name, value := range map[string]string{
		"AWS_CONFIG_FILE": writeFile(t, dir, "config",
			"[profile prod]\nregion = us-east-1\naws_access_key_id = test\naws_secret_access_key = test\nendpoint_url = "+from.url+"\n"),
		"AWS_SHARED_CREDENTIALS_FILE": writeFile(t, dir, "credentials", ""), "AWS_EC2_METADATA_DISABLED": "true", "AWS_PROFILE": "",
		"AWS_ENDPOINT_URL": to.url, "AWS_ENDPOINT_URL_SFN": to.url, "AWS_ENDPOINT_URL_STS": to.url, "AWS_REGION": "eu-west-1",
	} {
		t.Setenv(name, value)
	}
	source := must(deploy.OpenSource(t.Context(), deploy.SourceOptions{Profile: "prod"}))
	wantEqual(t, "order", must(source.Read(t.Context(), deploy.Filter{}, region)).Machines[0].Name)
	_, err := wire.DeleteMachine.Call(t.Context(), source, wire.MachineInput{MachineARN: machinePrefix + "order"})
	wantError(t, err, "would change the source")
}
