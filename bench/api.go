package main

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"net/http"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	v4 "github.com/aws/aws-sdk-go-v2/aws/signer/v4"
	"github.com/go-json-experiment/json"

	"github.com/stepstead/stepstead/internal/api/wire"
)

const (
	region  = "us-east-1"
	roleARN = "arn:aws:iam::123456789012:role/bench"
)

var (
	keys       = aws.Credentials{AccessKeyID: "bench", SecretAccessKey: newName() + newName()}
	signer     = v4.NewSigner()
	httpClient = &http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: 4096, DisableCompression: true}}
)

// An api is an endpoint that takes the requests of Step Functions. Unlike a
// [wire.Client], it keeps encoding, signing and decoding apart from what is timed.
type api struct{ url string }

// fields are the members of a request.
type fields map[string]any

// A signed request can be sent any number of times.
type signed struct {
	operation, url string
	header         http.Header
	body           []byte
}

func (a api) sign(ctx context.Context, operation string, request fields) (signed, error) {
	return a.signAs(ctx, keys, operation, request)
}

func (a api) signAs(ctx context.Context, keys aws.Credentials, operation string, request fields) (signed, error) {
	body, err := json.Marshal(request)
	if err != nil {
		return signed{}, err
	}
	post, err := http.NewRequestWithContext(ctx, http.MethodPost, a.url, bytes.NewReader(body))
	if err != nil {
		return signed{}, err
	}
	post.Header.Set("Content-Type", "application/x-amz-json-1.0")
	post.Header.Set("X-Amz-Target", "AWSStepFunctions."+operation)
	digest := sha256.Sum256(body)
	err = signer.SignHTTP(ctx, keys, post, hex.EncodeToString(digest[:]), "states", region, time.Now())
	return signed{operation, a.url, post.Header, body}, err
}

// send returns the whole reply. A refusal is a [*wire.Error].
func (s signed) send(ctx context.Context) ([]byte, error) {
	post, err := http.NewRequestWithContext(ctx, http.MethodPost, s.url, bytes.NewReader(s.body))
	if err != nil {
		return nil, err
	}
	post.Header = s.header
	reply, err := httpClient.Do(post)
	if err != nil {
		return nil, err
	}
	defer reply.Body.Close()
	body, err := readBody(reply.Body, reply.ContentLength)
	if err == nil && reply.StatusCode != http.StatusOK {
		refusal := &wire.Error{Code: reply.Status}
		_ = json.Unmarshal(body, refusal) // what is not AWS's shape is told by its status
		err = fmt.Errorf("%s: %w", s.operation, refusal)
	}
	return body, err
}

// An answer has those members of any reply that the measurements read.
type answer struct {
	MachineARN   string         `json:"stateMachineArn"`
	VersionARN   string         `json:"stateMachineVersionArn"`
	AliasARN     string         `json:"stateMachineAliasArn"`
	ActivityARN  string         `json:"activityArn"`
	ExecutionARN string         `json:"executionArn"`
	MapRunARN    string         `json:"mapRunArn"`
	MapRuns      []answer       `json:"mapRuns"`
	Status       string         `json:"status"`
	Input        string         `json:"input"`
	Output       string         `json:"output"`
	Error        string         `json:"error"`
	Cause        string         `json:"cause"`
	Token        string         `json:"taskToken"`
	Events       []historyEvent `json:"events"`
	NextToken    string         `json:"nextToken"`
}

type historyEvent struct {
	Entered struct {
		Input string `json:"input"`
	} `json:"stateEnteredEventDetails"`
}

func (s signed) call(ctx context.Context) (reply answer, err error) {
	body, err := s.send(ctx)
	if err == nil {
		err = json.Unmarshal(body, &reply)
	}
	return reply, err
}

func (a api) call(ctx context.Context, operation string, request fields) (answer, error) {
	s, err := a.sign(ctx, operation, request)
	if err != nil {
		return answer{}, err
	}
	return s.call(ctx)
}

type machineType string

const (
	standard machineType = "STANDARD"
	express  machineType = "EXPRESS"
)

func creation(kind machineType, definition string) fields {
	return fields{"name": newName(), "type": kind, "definition": definition, "roleArn": roleARN}
}

func (a api) createMachine(ctx context.Context, kind machineType, definition string) (arn string, err error) {
	created, err := a.call(ctx, "CreateStateMachine", creation(kind, definition))
	return created.MachineARN, err
}

func (a api) start(ctx context.Context, machineARN, input string) (executionARN string, err error) {
	started, err := a.call(ctx, "StartExecution", fields{"stateMachineArn": machineARN, "input": input})
	return started.ExecutionARN, err
}
