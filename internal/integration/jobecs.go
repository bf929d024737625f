package integration

import (
	"cmp"
	"errors"
	"strings"
	"time"

	"github.com/stepstead/stepstead/asl/value"
	"github.com/stepstead/stepstead/internal/integration/awsclient"
)

// ecsPlacement has the parameters that say where on AWS a task runs and how it is listed. The template takes their place.
var ecsPlacement = []string{
	"CapacityProviderStrategy", "Cluster", "EnableECSManagedTags", "EnableExecuteCommand", "Group", "LaunchType", "NetworkConfiguration",
	"PlacementConstraints", "PlacementStrategy", "PlatformVersion", "PropagateTags", "ReferenceId", "StartedBy", "Tags",
}

const cpuPerUnit = 1.0 / 1024

func applyRunTask(m manifest, _ MappedCall, parameters any) error {
	overrides := at[any](parameters, "Overrides")
	if err := cmp.Or(
		only(parameters, append([]string{"TaskDefinition", "Overrides", "Count"}, ecsPlacement...)...),
		only(overrides, "ContainerOverrides", "Cpu", "Memory"),
		atMostOne(parameters, "Count"),
		m.allotToTask("cpu", at[any](overrides, "Cpu"), cpuPerUnit, "vcpu"),
		m.allotToTask("memory", at[any](overrides, "Memory"), 1, "gb"),
	); err != nil {
		return err
	}
	for _, o := range at[[]any](overrides, "ContainerOverrides") {
		if o == computed {
			continue
		}
		c, err := m.container(at[string](o, "Name"))
		if err != nil {
			return err
		}
		c.override(o)
		reservation, err := quantityOf("memory", at[any](o, "MemoryReservation"), 1)
		if err := cmp.Or(err,
			only(o, "Name", "Command", "Environment", "Cpu", "Memory", "MemoryReservation", "ResourceRequirements"),
			c.allot("cpu", at[any](o, "Cpu"), cpuPerUnit), c.allot("memory", at[any](o, "Memory"), 1), c.require(o),
		); err != nil {
			return err
		}
		if reservation != "" {
			objectAt(c.Object, "resources.requests").Set("memory", reservation)
		}
	}
	return nil
}

// allotToTask takes an amount such as 2048, or one in the unit that is 1024 times as large, such as "2 GB".
func (m manifest) allotToTask(resource string, amount any, scale float64, largeUnit string) error {
	if amount == nil {
		return nil
	}
	c, err := m.container("")
	if err != nil {
		return errors.New("the job's template has several containers, so Cpu and Memory must be in ContainerOverrides")
	}
	if number, isLarge := strings.CutSuffix(strings.ToLower(value.AsText(amount)), largeUnit); isLarge {
		amount, scale = number, scale*1024
	}
	return c.allot(resource, amount, scale)
}

func atMostOne(parameters any, count path) error {
	if text := value.AsText(at[any](parameters, count)); text != "" && text != "1" && text != computed {
		return errors.New("a Kubernetes Job runs its containers once, so " + string(count) + " must be 1")
	}
	return nil
}

// ecsTasks is the output of RunTask and of DescribeTasks.
func ecsTasks(call MappedCall, r *run) *value.Object {
	parameters := value.FromText(call.Parameters)
	cluster := cmp.Or(at[string](parameters, "Cluster"), "default")
	taskARN := arnOf(call, "task", cluster[strings.LastIndexByte(cluster, '/')+1:]+"/"+strings.ReplaceAll(call.Key, "-", ""))
	if r == nil {
		return object("Failures", []any{object("Arn", taskARN).Set("Reason", "MISSING")}).Set("Tasks", []any{})
	}
	task := object("TaskArn", taskARN).Set("ClusterArn", arnOf(call, "cluster", cluster)).
		Set("TaskDefinitionArn", arnOf(call, "task-definition", at[string](parameters, "TaskDefinition"))).
		Set("DesiredStatus", "RUNNING").Set("LastStatus", "PENDING")
	if overrides := at[any](parameters, "Overrides"); overrides != nil {
		task.Set("Overrides", overrides)
	}
	switch {
	case r.ended:
		task.Set("DesiredStatus", "STOPPED").Set("LastStatus", "STOPPED").Set("StoppedReason", r.reason).Set("StopCode", "TaskFailedToStart")
		if r.succeeded || r.exited() {
			task.Set("StopCode", "EssentialContainerExited")
		}
	case r.running():
		task.Set("LastStatus", "RUNNING")
	}
	format := epochMillis
	if call.Request.Style.Times == awsclient.ISO8601 {
		format = func(t time.Time) any { return t.UTC().Format(time.RFC3339) }
	}
	return object("Failures", []any{}).Set("Tasks", []any{r.withTimes(task.Set("Containers", r.containers()), format)})
}
