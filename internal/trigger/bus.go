package trigger

import (
	"cmp"
	"errors"
	"slices"
	"strings"
	"time"

	lru "github.com/hashicorp/golang-lru/v2"
	"go.uber.org/zap"

	"github.com/stepstead/stepstead/asl/arn"
	"github.com/stepstead/stepstead/internal/chore"
	"github.com/stepstead/stepstead/internal/store"
	"github.com/stepstead/stepstead/internal/trigger/pattern"
)

const (
	// DefaultBus is the bus that every account has in every region.
	DefaultBus = "default"

	busPrefix   = "event-bus/"
	cachedBuses = 4096
)

// eventsARN returns the ARN of an EventBridge resource in the partition, region and account of another ARN.
func eventsARN(in arn.ARN, resource string) string {
	in.Service, in.Resource = "events", resource
	return in.String()
}

// BusARN returns the ARN of a bus in the partition, region and account of another ARN.
func BusARN(in arn.ARN, name string) string { return eventsARN(in, busPrefix+name) }

// BusName returns the name in a bus's ARN.
func BusName(busARN string) string { return strings.TrimPrefix(arn.Of(busARN).Resource, busPrefix) }

// FindBus returns a bus. The default bus exists even if it has no record.
func FindBus(reader store.Reader, busARN string) (store.Trigger, error) {
	bus, err := reader.Trigger(busARN)
	if errors.Is(err, store.ErrNotFound) && BusName(busARN) == DefaultBus {
		return store.Trigger{ARN: busARN, Kind: store.Bus, Name: DefaultBus, Spec: []byte("{}")}, nil
	}
	return bus, err
}

// Buses matches events against rules. It keeps each bus's rules compiled, and checks in each write that
// they are still the store's. So a rule gets every event that is put after the rule was acknowledged.
type Buses struct {
	byARN  *lru.Cache[string, *ruleSet]
	logger *zap.Logger
}

// NewBuses returns the Buses of one store. The logger may be nil.
func NewBuses(logger *zap.Logger) *Buses {
	byARN, _ := lru.New[string, *ruleSet](cachedBuses) // fails only for a size below one
	return &Buses{byARN: byARN, logger: chore.Sampled(cmp.Or(logger, zap.NewNop()), time.Minute)}
}

// A ruleSet is a bus's enabled rules as of a [store.Tx.RulesRevision]. It never changes.
type ruleSet struct {
	revision int64
	byARN    map[string]*compiledRule
	// indexed has the rules with a pattern and a target, in the order of index.
	indexed []*compiledRule
	index   *pattern.Index
	// watched has the ARNs of the machines whose status changes a rule could match, or AnyMachine.
	watched map[string]bool
}

func (b *Buses) rulesOf(tx *store.Tx, busARN string) (*ruleSet, error) {
	revision, err := tx.RulesRevision()
	if err != nil {
		return nil, err
	}
	rules, found := b.byARN.Get(busARN)
	if !found {
		rules = new(ruleSet)
	}
	if rules.revision == revision { // zero until the first rule is put
		return rules, nil
	}
	if rules, err = b.refresh(tx.Reader, busARN, *rules); err != nil {
		return nil, err
	}
	rules.revision = revision
	b.byARN.Add(busARN, rules)
	return rules, nil
}

// refresh reads and compiles only the rules that have changed.
func (b *Buses) refresh(reader store.Reader, busARN string, old ruleSet) (*ruleSet, error) {
	revisions, err := reader.EnabledTriggers(store.TriggerFilter{Scope: store.ScopeOf(busARN), Kind: store.Rule, Parent: BusName(busARN)})
	if err != nil {
		return nil, err
	}
	byARN := make(map[string]*compiledRule, len(revisions))
	var changed []string
	for ruleARN, revision := range revisions {
		if rule := old.byARN[ruleARN]; rule != nil && rule.revision == revision {
			byARN[ruleARN] = rule
		} else {
			changed = append(changed, ruleARN)
		}
	}
	if len(changed) == 0 && len(byARN) == len(old.byARN) {
		return &old, nil
	}
	records, err := reader.TriggersWithARNs(changed)
	if err != nil {
		return nil, err
	}
	for _, record := range records {
		// A damaged rule must not hold up the other rules, nor the executions that announce themselves.
		if rule, err := compileRule(record); err != nil {
			b.logger.Error("a rule cannot be read, and matches nothing until it is put again", zap.String("rule", record.ARN))
		} else {
			byARN[record.ARN] = rule
		}
	}
	return newRuleSet(byARN), nil
}

func newRuleSet(byARN map[string]*compiledRule) *ruleSet {
	rules := &ruleSet{byARN: byARN, watched: map[string]bool{}}
	for _, rule := range byARN {
		if rule.pattern != nil && len(rule.targets) > 0 {
			rules.indexed = append(rules.indexed, rule)
		}
	}
	slices.SortFunc(rules.indexed, func(a, b *compiledRule) int { return strings.Compare(a.arn, b.arn) })
	patterns := make([]*pattern.Pattern, len(rules.indexed))
	for i, rule := range rules.indexed {
		patterns[i] = rule.pattern
		for _, machine := range rule.watches {
			rules.watched[machine] = true
		}
	}
	rules.index = pattern.NewIndex(patterns)
	return rules
}

// route gives deliver a delivery for each target of each rule that matches an event.
func (rules *ruleSet) route(tx *store.Tx, event Event, deliver func(*store.Tx, Delivery) error) error {
	if len(rules.indexed) == 0 {
		return nil
	}
	parsed, err := pattern.ParseEvent(event.JSON)
	if err != nil {
		return permanent(invalidJSON, "The event cannot be matched: %v", err)
	}
	for _, position := range rules.index.Match(parsed) {
		if err := rules.indexed[position].fire(tx, event, deliver); err != nil {
			return err
		}
	}
	return nil
}

// Put delivers an event to the targets of a bus's rules, if tx commits. A [*Failure] says that the event is malformed.
func (d *Dispatcher) Put(tx *store.Tx, busARN string, event Event) error {
	rules, err := d.options.Buses.rulesOf(tx, busARN)
	if err != nil {
		return err
	}
	return rules.route(tx, event, d.Deliver)
}
