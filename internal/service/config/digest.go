package config

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"maps"
	"slices"
	"strconv"

	"github.com/knadh/koanf/v2"
)

// The keys that exist only in the file, and decide what a call does.
const (
	Roles       Setting = "roles"
	Connections Setting = "connections"
	Functions   Setting = "functions"
	Machines    Setting = "machines"
	Nexus       Setting = "nexus"
	Queues      Setting = "queues"
	Topics      Setting = "topics"
	Jobs        Setting = "jobs"
	Services    Setting = "services"
	AWS         Setting = "aws"
)

// digestSections takes the sections as they were written, since that form is the same in every release.
// They name secrets and do not hold them.
func digestSections(merged *koanf.Koanf) map[Setting]string {
	digests := map[Setting]string{}
	for _, s := range []Setting{Roles, Connections, Functions, Machines, Nexus, Queues, Topics, Jobs, Services} {
		// Maps are printed in the order of their keys.
		if text := fmt.Sprintf("%q", merged.Get(string(s))); merged.Get(string(s)) != nil && text != "[]" && text != "map[]" {
			digests[s] = digest(text)
		}
	}
	return digests
}

func digest(text string) string {
	sum := sha256.Sum256([]byte(text))
	return hex.EncodeToString(sum[:8])
}

// Digests returns a short text for each setting that all processes of an installation should
// share. Two processes have the same text if they have the same setting.
func (c *Config) Digests() map[string]string {
	functionNames := slices.Sorted(maps.Keys(c.Functions)) // those of the library are in no section
	return map[string]string{
		string(Roles):               c.SectionDigests[Roles],
		string(Connections):         c.SectionDigests[Connections],
		string(Functions):           digest(fmt.Sprint(c.SectionDigests[Functions], functionNames)),
		string(Machines):            c.SectionDigests[Machines],
		string(Nexus):               c.SectionDigests[Nexus],
		string(Queues):              c.SectionDigests[Queues],
		string(Topics):              c.SectionDigests[Topics],
		string(Jobs):                c.SectionDigests[Jobs],
		string(Services):            c.SectionDigests[Services],
		string(AWS):                 c.AWS,
		string(AssumeExecutionRole): strconv.FormatBool(c.AssumeExecutionRole),
		string(Events):              strconv.FormatBool(c.OwnsEvents()),
		string(MockConfig):          strconv.FormatBool(c.MockConfig != ""),
		string(MaxPayloadSize):      fmt.Sprint(c.MaxPayloadSize),
		string(MaxHistoryEvents):    fmt.Sprint(c.MaxHistoryEvents),
	}
}
