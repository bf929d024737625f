package main

import (
	"bytes"
	"context"
	"fmt"

	"github.com/go-json-experiment/json"
)

const expressRow = "express/chain32"

var expressMeasurement = measurement{[]string{expressRow}, (*bench).measureExpress}

func (b *bench) measureExpress(ctx context.Context) error {
	j, err := b.chain32()
	if err != nil {
		return err
	}
	s, err := b.startDev(ctx)
	if err != nil {
		return err
	}
	bare, bareProcess, err := b.startEcho(ctx)
	if err != nil {
		return err
	}
	machineARN, err := s.createMachine(ctx, express, j.definition)
	if err != nil {
		return err
	}
	request := fields{"stateMachineArn": machineARN, "input": j.input}
	ours, err := s.repeater(ctx, "StartSyncExecution", request, member("output", j.output))
	if err != nil {
		return err
	}
	echoed, err := bare.repeater(ctx, "StartSyncExecution", request, member("input", j.input))
	if err != nil {
		return err
	}
	const clients = 16
	return b.compareLoads(ctx, s, row{name: expressRow},
		&load{task: ours, clients: clients, server: s.process}, &load{task: echoed, clients: clients, server: bareProcess})
}

// repeater returns the task of sending one request, whose reply must hold want.
// It decodes nothing, since a client's cost is on both sides and would flatter the slower.
func (a api) repeater(ctx context.Context, operation string, request fields, want string) (task, error) {
	s, err := a.sign(ctx, operation, request)
	wanted := []byte(want)
	return func(ctx context.Context) error {
		reply, err := s.send(ctx)
		if err == nil && !bytes.Contains(reply, wanted) {
			return fmt.Errorf("%s answered %.500s, which lacks %.200s", operation, reply, want)
		}
		return err
	}, err
}

// member returns a member of a reply as it is on the wire.
func member(name, text string) string {
	quoted, _ := json.Marshal(text) // fails only for text that is not UTF-8
	return `"` + name + `":` + string(quoted)
}
