package integration

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	pathpkg "path"
	"regexp"
	"slices"
	"strings"

	"github.com/google/uuid"

	"github.com/stepstead/stepstead/asl/value"
	"github.com/stepstead/stepstead/internal/auth/policy"
)

// clusterLabel is on the Jobs and pods of eks:runJob. They are all that eks:call sees of the namespace,
// whose other Jobs may hold task tokens. Its value is a digest, since a cluster's name can be too long for a label.
const clusterLabel = "stepstead/cluster"

func clusterDigest(name string) string { return uuid.NewSHA1(uuid.NameSpaceOID, []byte(name)).String() }

// mappedServer returns the API server that stands in for the cluster, if the role may use the cluster.
func (a *attempt) mappedServer(k *Kubernetes) (apiServer, error) {
	err := a.authorizeMapped()
	if denial, ok := errors.AsType[*policy.Denial](err); ok {
		return apiServer{}, &statusError{forbidden(denial)}
	} else if err != nil {
		return apiServer{}, err
	}
	return k.connect(a.maxReplyBytes())
}

func (a *attempt) runMappedJob(ctx context.Context, k *Kubernetes) (*value.Object, error) {
	server, err := a.mappedServer(k)
	if err != nil {
		return nil, err
	}
	job, err := k.jobOfCluster(a.mappedCall(a.request(nil, a.parameters)), a.parameters)
	if err != nil {
		return nil, &statusError{forbidden(err)}
	}
	return server.createJob(ctx, job)
}

// checkNamespace lets "default" stand for the namespace of the settings.
func (k *Kubernetes) checkNamespace(name string) error {
	if !slices.Contains([]string{"", "default", computed, k.Namespace}, name) {
		return fmt.Errorf("the cluster is mapped to another namespace than %q", name)
	}
	return nil
}

var objectName = regexp.MustCompile(`^[a-z0-9][a-z0-9.-]*$`)

// jobOfCluster returns the template's Job with what a definition may choose. All else in the definition's Job must be as in the template.
func (k *Kubernetes) jobOfCluster(call MappedCall, parameters any) (*value.Object, error) {
	m, err := k.newJob(call)
	if err != nil {
		return nil, err
	}
	job := at[any](parameters, "Job")
	if _, isObject := job.(*value.Object); !isObject && job != computed {
		return nil, errors.New("the field 'Job' must be an object")
	}
	containers := at[[]any](job, "spec.template.spec.containers")
	if len(containers) > len(m.containers()) {
		return nil, errors.New("the Job has more containers than the cluster's template")
	}
	for _, given := range containers {
		if err := k.applyContainer(m, given); err != nil {
			return nil, err
		}
	}
	// A later state may use the name that the definition gives.
	if name := at[string](job, "metadata.name"); objectName.MatchString(name) {
		put(m.Object, "metadata.name", name)
	}
	if life := at[any](job, "spec.ttlSecondsAfterFinished"); life != nil {
		put(m.Object, "spec.ttlSecondsAfterFinished", life)
	}
	for _, field := range []path{"metadata.labels", "metadata.annotations"} {
		for name, text := range at[*value.Object](job, field).All() {
			if _, taken := objectAt(m.Object, field).Get(name); !taken {
				objectAt(m.Object, field).Set(name, text)
			}
		}
	}
	m.label(clusterLabel, clusterDigest(call.Name))
	return m.Object, cmp.Or(
		k.checkNamespace(at[string](parameters, "Namespace")), k.checkNamespace(at[string](job, "metadata.namespace")),
		m.limitDuration(at[any](job, "spec.activeDeadlineSeconds")),
		asInTemplate(job, m.Object, "Job", "Job.metadata.generateName", "Job.metadata.namespace", "Job.spec.activeDeadlineSeconds",
			"Job.spec.template.metadata.name", "Job.spec.template.spec.containers"),
	)
}

func (k *Kubernetes) applyContainer(m manifest, given any) error {
	if given == computed {
		return nil
	}
	c, err := m.container(at[string](given, "name"))
	if err != nil {
		return err
	}
	c.Set("name", cmp.Or(at[string](given, "name"), at[string](c.Object, "name"))) // by which the result has its log
	free := []string{"container.args", "container.env", "container.resources.requests", "container.resources.limits"}
	image := cmp.Or(at[string](given, "image"), at[string](c.Object, "image"))
	if slices.ContainsFunc(k.Images, func(pattern string) bool { ok, _ := pathpkg.Match(pattern, image); return ok || image == computed }) {
		c.Set("image", image)
		if free = append(free, "container.command"); at[any](given, "command") != nil {
			c.Delete("args") // which were for the template's command
			c.setWords("command", at[[]any](given, "command"))
		}
	}
	c.setWords("args", at[[]any](given, "args"))
	for _, variable := range at[[]any](given, "env") {
		if err := only(variable, "name", "value"); err != nil {
			return err
		}
		c.setVariable(at[string](variable, "name"), at[any](variable, "value"))
	}
	for _, field := range []path{"resources.requests", "resources.limits"} {
		for name, quantity := range at[*value.Object](given, field).All() {
			objectAt(c.Object, field).Set(name, quantity)
		}
	}
	return asInTemplate(given, c.Object, "container", free...)
}

// asInTemplate refuses any part of given that differs from the template's, but for the places that are free.
func asInTemplate(given, template any, place string, free ...string) error {
	members, isObject := given.(*value.Object)
	_, isList := given.([]any)
	// A container's free places take a list or an object. Anything else there was not copied, so it is refused.
	if given == nil || given == computed || slices.Contains(free, place) && (isList || isObject || strings.HasPrefix(place, "Job.")) {
		return nil
	}
	if !isObject && !value.Equal(given, template) {
		return fmt.Errorf("the field '%s' must be left out or be as in the cluster's template", place)
	}
	for name, member := range members.All() {
		own, _ := value.Member[any](template, name)
		if err := asInTemplate(member, own, place+"."+name, free...); err != nil {
			return err
		}
	}
	return nil
}

// callablePath captures a namespace, and the name of a Job or a pod.
var callablePath = regexp.MustCompile(`^/?(?:apis/batch/v1/namespaces/([^/]+)/(jobs)|api/v1/namespaces/([^/]+)/(pods))(/[a-z0-9][a-z0-9.-]*)?(/log)?/?$`)

// A clusterResource is a collection, or if name is set an object, or if part is set too a part of that.
type clusterResource struct{ collection, name, part string }

// resourceOf returns what eks:call asks for. It may read Jobs and pods and delete a Job, since to make or change one would escape the template.
func (k *Kubernetes) resourceOf(parameters any) (r clusterResource, err error) {
	method, location := at[string](parameters, "Method"), at[string](parameters, "Path")
	parts, mayDelete := callablePath.FindStringSubmatch(location), location == computed
	if parts != nil {
		r, err = clusterResource{podsIn(k.Namespace), parts[5], parts[6]}, k.checkNamespace(parts[1]+parts[3])
		if parts[2] != "" {
			r.collection, mayDelete = jobsIn(k.Namespace), r.name != "" && r.part == ""
		}
	}
	if parts == nil && location != computed || method != http.MethodGet && method != computed && (method != http.MethodDelete || !mayDelete) {
		return r, errors.New("on a mapped cluster, eks:call can only GET a namespace's Jobs, pods and logs, and DELETE a Job")
	}
	return r, err
}

func (a *attempt) callMappedCluster(ctx context.Context, k *Kubernetes) (*value.Object, error) {
	r, err := k.resourceOf(a.parameters)
	method := at[string](a.parameters, "Method")
	if err != nil || r.collection == "" {
		return nil, &statusError{forbidden(cmp.Or(err, errors.New("the field 'Path' must be a path")))}
	}
	server, err := a.mappedServer(k)
	if err != nil {
		return nil, err
	}
	query, digest := multiMap(at[*value.Object](a.parameters, "QueryParameters")), clusterDigest(at[string](a.parameters, "ClusterName"))
	if r.name == "" {
		query.Set("labelSelector", strings.Join(append([]string{clusterLabel + "=" + digest}, query["labelSelector"]...), ","))
	} else if found, err := server.object(ctx, http.MethodGet, r.collection+r.name, nil, nil); err != nil {
		return nil, err
	} else if labelOf(found, clusterLabel) != digest {
		return nil, &statusError{forbidden(fmt.Errorf("%s was not made by eks:runJob on this cluster", r.name[1:]))}
	}
	reply, err := a.askCluster(ctx, method, r.collection+r.name+r.part, query, at[any](a.parameters, "RequestBody"))
	if err != nil {
		return nil, err
	}
	return response(reply), nil
}
