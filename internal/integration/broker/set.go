package broker

import (
	"github.com/stepstead/stepstead/internal/integration"
	"github.com/stepstead/stepstead/internal/integration/mapping"
)

// A Set has the mappings of all queues and topics.
type Set struct {
	Queues, Topics mapping.Table[integration.Mapping]
	all            []*Mapping
}

// NewSet returns the mappings of valid targets. It connects to nothing.
func NewSet(queues, topics mapping.Table[Target]) *Set {
	s := new(Set)
	s.Queues, s.Topics = s.add(integration.KindQueue, queues), s.add(integration.KindTopic, topics)
	return s
}

func (s *Set) add(kind integration.Kind, targets mapping.Table[Target]) mapping.Table[integration.Mapping] {
	table := make(mapping.Table[integration.Mapping], len(targets))
	for key, target := range targets {
		m := New(kind, target)
		table[key], s.all = m, append(s.all, m)
	}
	return table
}

// Close closes each mapping.
func (s *Set) Close() {
	for _, m := range s.all {
		m.Close()
	}
}
