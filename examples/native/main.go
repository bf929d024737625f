// Native is a Temporal worker that imports nothing of Stepstead. Its workflow Checkout calls the
// machine fulfil, which calls its workflow Ship. See docs/guides/native-workflows.md.
package main

import (
	"errors"
	"log"
	"os"

	"go.temporal.io/sdk/client"
	"go.temporal.io/sdk/temporal"
	"go.temporal.io/sdk/worker"
	"go.temporal.io/sdk/workflow"
)

const machineARN = "arn:aws:states:us-east-1:123456789012:stateMachine:fulfil"

// An Order is the input and the output of both the machine and Ship.
type Order struct {
	Item    string `json:"item"`
	Carrier string `json:"carrier,omitempty"`
}

// Checkout runs the machine, and waits for its output.
func Checkout(ctx workflow.Context, item string) (string, error) {
	request := map[string]any{"stateMachineArn": machineARN, "input": Order{Item: item}}
	var order Order
	err := workflow.NewNexusClient("shop", "stepstead").
		ExecuteOperation(ctx, "StartExecution", request, workflow.NexusOperationOptions{}).Get(ctx, &order)
	if failure, ok := errors.AsType[*temporal.ApplicationError](err); ok && failure.Type() == "OutOfStock" {
		return "Sorry: " + failure.Message(), nil
	} else if err != nil {
		return "", err
	}
	return order.Item + " went by " + order.Carrier, nil
}

// Ship waits for a signal that names the carrier.
func Ship(ctx workflow.Context, order Order) (Order, error) {
	if order.Item == "unicorn" {
		return order, temporal.NewApplicationError("we have no unicorns", "OutOfStock")
	}
	workflow.GetLogger(ctx).Info("Waiting for the signal collected")
	collected := workflow.GetSignalChannel(ctx, "collected")
	if err := workflow.Await(ctx, func() bool { return collected.Len() > 0 }); err != nil {
		return order, err // it was cancelled
	}
	collected.Receive(ctx, &order.Carrier)
	return order, nil
}

func main() {
	c, err := client.Dial(client.Options{HostPort: os.Getenv("TEMPORAL_ADDRESS")})
	if err != nil {
		log.Fatal(err)
	}
	w := worker.New(c, "shop", worker.Options{})
	w.RegisterWorkflow(Checkout)
	w.RegisterWorkflow(Ship)
	if err := w.Run(worker.InterruptCh()); err != nil {
		log.Fatal(err)
	}
}
