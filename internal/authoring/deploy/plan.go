package deploy

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/stepstead/stepstead/asl/arn"
	"github.com/stepstead/stepstead/internal/api/wire"
	"github.com/stepstead/stepstead/internal/integration/awsclient/model"
)

// Options say where and how to deploy.
type Options struct {
	// API returns the server's client for a region. The client must be safe for concurrent use.
	API func(region string) wire.Client
	// Prune allows deletion: of what a stack no longer has, and of a machine whose type changes.
	Prune bool
	// Redact, unless nil, hides the secrets in a text.
	Redact func(string) string
}

// A Plan is what a deployment would do. None of its text holds a secret.
type Plan struct {
	Changes []Change         `json:"changes"`
	Skipped []Note           `json:"skipped"`
	Needs   []Need           `json:"needs"`
	Routes  []wire.CallRoute `json:"routes"`
	// Problems keep the plan from being applied.
	Problems []Note `json:"problems"`
	Applied  bool   `json:"applied"`

	resources []*resource
	options   Options
}

// An Action is what becomes of a resource.
type Action string

// The actions, in the order in which they are applied. So a new machine exists before a changed one starts it.
const (
	Create    Action = "create"
	Replace   Action = "replace"
	Update    Action = "update"
	Delete    Action = "delete"
	Unchanged Action = "unchanged"
	// Retain is for a resource that its stack no longer has, when deletion is not allowed.
	Retain Action = "retain"
)

// A Change is what becomes of one machine, activity or trigger.
type Change struct {
	Action Action `json:"action"`
	// Kind is "machine", "activity" or a [wire.TriggerKind].
	Kind    string   `json:"kind"`
	Name    string   `json:"name"`
	ARN     string   `json:"arn"`
	Stack   string   `json:"stack,omitzero"`
	Details []string `json:"details,omitempty"`
	// Diff is a unified diff of the definition.
	Diff string `json:"diff,omitzero"`
}

func (c *Change) subject() string { return c.Kind + " " + c.Name }

// A region is the part of the server that some stacks go to.
type region struct {
	api     wire.Client
	options Options
	place   arn.ARN
	// existing has the ARNs of the machines and activities that are there, and planned those of the stacks'.
	existing, planned map[string]bool
}

func openRegion(ctx context.Context, name string, options Options) (*region, error) {
	r := &region{api: retryingClient{options.API(name)}, options: options, existing: map[string]bool{}, planned: map[string]bool{}}
	account, err := Account(ctx, r.api)
	if err != nil {
		return nil, err
	}
	r.place = arn.ARN{Partition: model.MatchPartition(name).ID, Region: name, Account: account}
	machines, err := listMachines(ctx, r.api)
	if err != nil {
		return nil, err
	}
	for _, m := range machines {
		r.existing[m.ARN] = true
	}
	activities, err := listActivities(ctx, r.api)
	for _, a := range activities {
		r.existing[a.ARN] = true
	}
	return r, err
}

func (g *region) newResource(stack *Stack, named arn.ARN) *resource {
	kind := "machine"
	if named.Kind() == arn.Activity {
		kind = "activity"
	}
	return &resource{
		Change: Change{Kind: kind, Name: named.Name(), ARN: named.String(), Stack: stack.Name},
		region: g, stack: stack, stage: machineStage,
		tag: wire.TagResource, untag: wire.UntagResource, tags: tags{}, willManage: managed{},
	}
}

// newNamed keeps a name that is not valid as it is, for the server to refuse.
func (g *region) newNamed(stack *Stack, kind arn.Kind, name string) *resource {
	r := g.newResource(stack, g.place.Named(kind, name))
	r.Name = name
	return r
}

// NewPlan compares the stacks with the server, and changes nothing.
func NewPlan(ctx context.Context, stacks []Stack, options Options) (*Plan, error) {
	if options.Redact == nil {
		options.Redact = func(text string) string { return text }
	}
	p := &Plan{options: options}
	regions := map[string]*region{}
	var planners []func(context.Context) error
	add := func(r *resource, plan func(*resource, context.Context) error) {
		if r.planned[r.ARN] {
			p.Problems = append(p.Problems, Note{r.subject(), "two resources have this name"})
			return
		}
		r.planned[r.ARN], p.resources = true, append(p.resources, r)
		planners = append(planners, func(ctx context.Context) error {
			if err := r.noteRefusal(plan(r, ctx)); err != nil {
				return err
			}
			return r.checkSteps(ctx)
		})
	}
	for i := range stacks {
		s := &stacks[i]
		if regions[s.Region] == nil {
			opened, err := openRegion(ctx, s.Region, options)
			if err != nil {
				return nil, err
			}
			regions[s.Region] = opened
		}
		g := regions[s.Region]
		p.checkAccount(s, g.place)
		p.Skipped = append(p.Skipped, s.Skipped...)
		for _, a := range s.Activities {
			add(g.newNamed(s, arn.Activity, a.Name), func(r *resource, ctx context.Context) error { return r.planActivity(ctx, a) })
		}
		for _, m := range s.Machines {
			add(g.newNamed(s, arn.StateMachine, m.Name), func(r *resource, ctx context.Context) error { return r.planMachine(ctx, m) })
		}
		for _, t := range s.Triggers {
			add(g.newTrigger(s, t.Kind, t.ARN), func(r *resource, ctx context.Context) error { return r.planTrigger(ctx, t) })
		}
	}
	if err := each(planners, func(_ int, plan func(context.Context) error) error { return plan(ctx) }); err != nil {
		return nil, err
	}
	for _, name := range slices.Sorted(maps.Keys(regions)) {
		removed, err := regions[name].planRemovals(ctx, stacks)
		if err != nil {
			return nil, err
		}
		p.resources = append(p.resources, removed...)
	}
	p.summarize()
	return p, nil
}

func (p *Plan) checkAccount(s *Stack, server arn.ARN) {
	if s.Account != "" && s.Account != server.Account {
		p.Problems = append(p.Problems, Note{"stack " + s.Name, fmt.Sprintf("it is for the account %s, and the server acts in %s", s.Account, server.Account)})
	}
	if here := server.Account + "/" + server.Region; s.ImportedFrom != "" && s.ImportedFrom != here {
		p.Skipped = append(p.Skipped, Note{"ARNs in definitions and roles", fmt.Sprintf("they are copied as they are, from %s to %s", s.ImportedFrom, here)})
	}
}

// summarize fills the exported fields from the resources.
func (p *Plan) summarize() {
	redact := p.options.Redact
	for _, r := range p.resources {
		if r.Action == "" && len(r.steps) > 0 {
			r.Action = Update
		}
		if r.Action != "" || len(r.problems)+len(r.skipped) == 0 {
			c := Change{Action: cmp.Or(r.Action, Unchanged), Kind: r.Kind, Name: redact(r.Name), ARN: redact(r.ARN), Stack: r.Stack, Diff: r.Diff}
			for _, detail := range r.Details {
				c.Details = append(c.Details, redact(detail))
			}
			p.Changes = append(p.Changes, c)
		}
		for _, problem := range r.problems {
			p.Problems = append(p.Problems, Note{r.subject(), problem})
		}
		for _, reason := range r.skipped {
			p.Skipped = append(p.Skipped, Note{r.subject(), reason})
		}
	}
	for _, notes := range [][]Note{p.Problems, p.Skipped} {
		for i, n := range notes {
			notes[i] = Note{redact(n.Subject), redact(n.Message)}
		}
	}
	p.Needs, p.Routes = gatherNeeds(p.resources, redact), gatherRoutes(p.resources, redact)
}

// HasChanges reports whether applying the plan would change anything.
func (p *Plan) HasChanges() bool {
	return slices.ContainsFunc(p.resources, func(r *resource) bool { return len(r.steps) > 0 })
}

// Err returns the plan's problems as one error, or nil.
func (p *Plan) Err() error {
	if len(p.Problems) == 0 {
		return nil
	}
	var text strings.Builder
	for _, problem := range p.Problems {
		fmt.Fprintf(&text, "\n  %s: %s", problem.Subject, problem.Message)
	}
	return fmt.Errorf("nothing was changed, because of these problems:%s", &text)
}
