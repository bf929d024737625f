package template

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/stepstead/stepstead/internal/authoring/outline"
)

// Options give the values that a project leaves open.
type Options struct {
	// Stack names the stack. The default is the name of the project's folder. In an assembly of several stacks, it chooses one.
	Stack string
	// Account and Region default to those of the deployed stack, or else to 123456789012 and us-east-1.
	Account, Region string
	// Parameters are by name. A definition's ${Name} that the template does not substitute takes its value from Vars.
	Parameters, Vars map[string]string
	// Resources has the values of references, by "LogicalId" or "LogicalId.Attribute".
	Resources map[string]string
	// FromStacks names the deployed stacks that give values to references. For several, each must have the name of a stack in the assembly.
	FromStacks []string
	// Deployed describes a stack, given its name or ARN. The default is [FromAWS].
	Deployed func(ctx context.Context, region, stack string) (*DeployedStack, error)
	// StandIns makes up secrets, and the values that cannot be known. The project is then not fit to deploy.
	StandIns bool
	// SkipBroken leaves out each machine, version, alias or activity that cannot be read, and lists it in [Project.Broken].
	SkipBroken bool
}

// Load reads a template, a CDK assembly, a definition, or a folder that holds one of the first two or else
// definitions. If a template lacks values and stand-ins are not allowed, the error is an [*UnknownError].
// With an error, the project has only its Files.
func Load(ctx context.Context, path string, options Options) (*Project, error) {
	info, err := os.Stat(path)
	isFolder := err == nil && info.IsDir()
	if options.Deployed == nil {
		options.Deployed = FromAWS
	}
	l := &loader{
		ctx: ctx, options: options, project: &Project{}, defaultName: folderName(path, isFolder),
		files: map[string]*node{}, assets: map[string]map[string]string{}, roles: map[string]*resource{},
		machines: map[string]*Machine{}, triggers: map[string]*Trigger{}, usedFlags: map[string]bool{}, skipped: map[skippedKey]bool{},
	}
	err = l.require(func() {
		if isFolder {
			l.addStacks(l.readFolder(path))
			l.project.IsDefinition = false
		} else {
			l.addStacks(l.readFile(path))
		}
		l.addResources()
	})
	// A misspelt flag is the likeliest cause of a missing value.
	if err == nil || errors.As(err, new(*UnknownError)) {
		err = cmp.Or(l.checkFlags(path), err)
	}
	if err != nil {
		return &Project{Files: l.project.Files}, err
	}
	return l.project, nil
}

// Split divides "template.yaml#Order" into a path and what [Project.Machine] takes.
func Split(reference string) (path, selector string) {
	if i := strings.LastIndexByte(reference, '#'); i >= 0 && !exists(reference) {
		return reference[:i], reference[i+1:]
	}
	return reference, ""
}

var (
	stackName       = regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9-]{0,127}$`)
	notInStackNames = regexp.MustCompile(`[^A-Za-z0-9]+`)
)

// folderName returns the name of a project's folder, as a stack's name.
func folderName(path string, isFolder bool) string {
	folder, _ := filepath.Abs(path)
	if !isFolder {
		folder = filepath.Dir(folder)
	}
	if filepath.Base(folder) == ".serverless" {
		folder = filepath.Dir(folder)
	}
	name := notInStackNames.ReplaceAllString(filepath.Base(folder), "-")
	return cmp.Or(strings.Trim(name[:min(len(name), 128)], "-"), "stack")
}

func (l *loader) addStacks(roots []root) {
	o := l.options
	if o.Stack != "" && !stackName.MatchString(o.Stack) {
		l.failWith(fmt.Errorf("--stack %q must be at most 128 letters, digits and hyphens", o.Stack))
	}
	var names []string
	for _, r := range roots {
		names = append(names, r.name)
	}
	isOnly := len(roots) == 1 && len(o.FromStacks) <= 1
	for _, name := range append([]string{o.Stack}, o.FromStacks...) {
		if name != "" && len(roots) > 0 && !isOnly && !slices.Contains(names, name) {
			l.failWith(fmt.Errorf("the project has no stack %s, only %s", name, cmp.Or(strings.Join(names, ", "), "one")))
		}
	}
	for _, r := range roots {
		if l.err != nil {
			return
		}
		name, deployedName := r.name, ""
		if isOnly && len(o.FromStacks) == 1 {
			deployedName = o.FromStacks[0]
		} else if slices.Contains(o.FromStacks, name) {
			deployedName = name
		}
		if name == "" && stackName.MatchString(deployedName) {
			name = deployedName
		}
		if isOnly {
			name = cmp.Or(o.Stack, name, l.defaultName)
		}
		region, account := cmp.Or(r.region, o.Region), cmp.Or(r.account, o.Account)
		s := l.newStack(r.template, name, newLocation(region, account))
		if deployedName != "" {
			s.deployed, s.location = l.deployedLocation(deployedName, region, account)
		}
		s.manifest, s.result = r.manifest, &Stack{Name: name, Account: s.account, Region: s.region}
		if s.declare(); o.Stack == "" || o.Stack == name {
			l.project.Stacks = append(l.project.Stacks, s.result)
		}
	}
}

// addResources evaluates what is deployed. Versions need their machines, and aliases their versions.
func (l *loader) addResources() {
	stacks := slices.DeleteFunc(slices.Clone(l.stacks), func(s *stack) bool { return !slices.Contains(l.project.Stacks, s.result) })
	each := func(add func(*resource), kinds ...string) {
		for _, s := range stacks {
			for _, r := range s.resources {
				if slices.Contains(kinds, r.kind) && l.err == nil {
					l.addUnlessBroken(func() {
						if r.exists() {
							add(r)
						}
					})
				}
			}
		}
	}
	each((*resource).addMachine, machineType, samMachineType)
	each((*resource).addActivity, activityType)
	each((*resource).addVersion, versionType)
	each((*resource).addAlias, aliasType)
	for _, s := range stacks {
		s.checkTransforms()
		for _, r := range s.resources {
			switch {
			case l.err != nil:
			case r.kind == "":
				r.skipWhole("it has no Type")
			default:
				r.checkSpelling()
				r.addTriggers()
			}
		}
	}
}

// checkSpelling refuses a type that was meant to be one of Step Functions', and would otherwise be passed over.
func (r *resource) checkSpelling() {
	own := []string{machineType, samMachineType, activityType, versionType, aliasType}
	lower := strings.ToLower(r.kind)
	if (strings.HasPrefix(lower, "aws::stepfunction") || strings.HasPrefix(lower, "aws::serverless::state")) && !slices.Contains(own, r.kind) {
		r.fail(r.key, "the type %s is not supported%s", r.kind, outline.Suggest(r.kind, own))
	}
}

// checkFlags refuses a parameter or a resource that no template has.
func (l *loader) checkFlags(path string) error {
	if len(l.options.Parameters)+len(l.options.Resources) == 0 {
		return nil
	}
	var parameters []string
	references := map[string]bool{}
	for _, s := range l.stacks {
		for _, member := range s.template.Get("Parameters").Members() {
			parameters = append(parameters, s.prefix+member.Key.Text)
		}
		for _, r := range s.resources {
			t := resourceTypes[r.kind]
			for _, attribute := range slices.AppendSeq([]string{"", t.name}, maps.Keys(t.attributes)) {
				references[dotted(r.prefix+r.id, attribute)] = true
			}
		}
	}
	for _, name := range slices.Sorted(maps.Keys(l.options.Parameters)) {
		if !slices.Contains(parameters, name) {
			return fmt.Errorf("%s has no parameter %s%s", path, name, outline.Suggest(name, parameters))
		}
	}
	for _, key := range slices.Sorted(maps.Keys(l.options.Resources)) {
		if !references[key] && !l.usedFlags[key] && !l.isReferredTo(key) {
			return fmt.Errorf("%s does not refer to %s%s", path, key, outline.Suggest(key, slices.Sorted(maps.Keys(references))))
		}
	}
	return nil
}

// isReferredTo reports whether a policy needs a key of --resource. Policies are otherwise evaluated only on demand.
func (l *loader) isReferredTo(key string) bool {
	standIns := l.project.StandIns
	for _, role := range l.project.declaredRoles() {
		_, _ = role.evaluate()
	}
	l.project.StandIns = standIns
	return l.usedFlags[key]
}
