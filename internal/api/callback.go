package api

import (
	"context"
	"errors"

	"github.com/stepstead/stepstead/asl"
	"github.com/stepstead/stepstead/asl/interp"
	"github.com/stepstead/stepstead/internal/api/wire"
	"github.com/stepstead/stepstead/internal/engine"
	"github.com/stepstead/stepstead/internal/store"
)

func failureOf(in wire.Failure) *asl.Failure { return &asl.Failure{Name: in.Error, Cause: in.Cause} }

func (c *call) sendTaskSuccess(ctx context.Context, in wire.SendTaskInput) (out wire.Empty, err error) {
	// AWS checks the token before the output.
	if err := engine.CheckToken(in.Token); err != nil {
		return out, explainToken(err)
	}
	output, err := parseOutput(in.Output)
	if err != nil {
		return out, err
	}
	c.task, err = c.engine.AnswerTask(ctx, c.stored(), in.Token, interp.Outcome{Output: output, AnsweredBy: c.caller.Name})
	return out, explainToken(err)
}

func (c *call) sendTaskFailure(ctx context.Context, in wire.SendTaskInput) (out wire.Empty, err error) {
	c.task, err = c.engine.AnswerTask(ctx, c.stored(), in.Token, interp.Outcome{Failure: failureOf(in.Failure), AnsweredBy: c.caller.Name})
	return out, explainToken(err)
}

func (c *call) sendTaskHeartbeat(ctx context.Context, in wire.SendTaskInput) (out wire.Empty, err error) {
	c.task, err = c.engine.HeartbeatTask(ctx, c.stored(), in.Token)
	return out, explainToken(err)
}

func explainToken(err error) error {
	switch {
	case errors.Is(err, engine.ErrTokenInvalid):
		return errInvalidToken
	case errors.Is(err, engine.ErrTokenDead):
		return refuse("TaskTimedOut", "Task Timed Out: 'Provided task does not exist anymore'")
	case errors.Is(err, store.ErrNotFound):
		return refuse("TaskDoesNotExist", "Task Does Not Exist: 'Provided task does not exist'")
	default:
		return err
	}
}
