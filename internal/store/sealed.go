package store

import (
	"context"
	"crypto/hmac"
	"crypto/sha256"
	"database/sql/driver"
	"encoding/base64"
	"fmt"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/stepstead/stepstead/codec"
)

// A sealedColumn holds only ciphertext. A test keeps the list of those that do not.
type sealedColumn string

// These are sealed with the installation's key, so that all but reading a machine's data works without its own.
const (
	keyCheck           sealedColumn = "key_checks.data"
	machineTags        sealedColumn = "machines.tags"
	activityTags       sealedColumn = "activities.tags"
	versionDescription sealedColumn = "versions.description"
	aliasData          sealedColumn = "aliases.data"
	revisionSettings   sealedColumn = "revisions.settings"
	executionOrigin    sealedColumn = "execution_data.origin"
	messageData        sealedColumn = "outbox.data"
	triggerSpec        sealedColumn = "triggers.spec"
	triggerTags        sealedColumn = "triggers.tags"
	triggerTrouble     sealedColumn = "triggers.trouble"
	deliveryData       sealedColumn = "deliveries.data"
	deliveryFailure    sealedColumn = "deliveries.failure"
	searchKeyData      sealedColumn = "search_keys.data"
	indexedFields      sealedColumn = "indexed_fields.fields"
	bulkActionData     sealedColumn = "bulk_actions.data"
	bulkItemReason     sealedColumn = "bulk_items.reason"
)

// These are sealed with the machine's own key, if it has one.
const (
	revisionDefinition sealedColumn = "revisions.definition"
	executionInput     sealedColumn = "execution_data.input"
	executionOutput    sealedColumn = "execution_data.output"
	executionFailure   sealedColumn = "execution_data.failure"
	firstFailureData   sealedColumn = "executions.first_failure"
	checkpointData     sealedColumn = "checkpoints.data"
	commitLogData      sealedColumn = "commit_log.data"
	eventData          sealedColumn = "events.data"
	mapRunData         sealedColumn = "map_run_notes.data"
	childInput         sealedColumn = "map_children.input"
	childOutcomeData   sealedColumn = "map_children.outcome"
	messageJob         sealedColumn = "outbox.job"
	expressStartData   sealedColumn = "express_starts.data"
)

// A sealedLayout says how to open any value of a column.
type sealedLayout struct {
	column sealedColumn
	// rowKey lists the columns that name a cell, in the order that [key.cell] is given them. They have a unique index.
	rowKey string
	// owner is SQL for the id of the revision whose key seals a row. It is empty if the installation's key always does.
	owner string
}

const (
	revisionOfExecution = `(SELECT e.revision_id FROM executions e WHERE e.id = execution_id)`
	revisionOfMapRun    = `(SELECT e.revision_id FROM map_runs r JOIN executions e ON e.id = r.execution_id WHERE r.id = map_run)`
)

// sealedLayouts has every sealedColumn: a test compares it with the schema.
// What running executions need comes first, for a scan that has too little time for all.
var sealedLayouts = []sealedLayout{
	{keyCheck, "key_id", ""},
	{machineTags, "arn", ""},
	{activityTags, "arn", ""},
	{versionDescription, "machine_id, number", ""},
	{aliasData, "machine_id, name", ""},
	{revisionSettings, "id", ""},
	{revisionDefinition, "id", "id"},
	{messageData, "id", ""},
	{messageJob, "id", "data"}, // a message outlives its revision, and names the key itself
	{triggerSpec, "arn", ""},
	{triggerTags, "arn", ""},
	{triggerTrouble, "arn", ""},
	{deliveryData, "id", ""},
	{deliveryFailure, "id", ""},
	{expressStartData, "id", "revision_id"},
	{checkpointData, "execution_id, slot", revisionOfExecution},
	{commitLogData, "execution_id, number", revisionOfExecution},
	{executionOrigin, "execution_id", ""},
	{executionInput, "execution_id", revisionOfExecution},
	{executionOutput, "execution_id", revisionOfExecution},
	{executionFailure, "execution_id", revisionOfExecution},
	{searchKeyData, "id", ""},
	{indexedFields, "machine_id", ""},
	{bulkActionData, "id", ""},
	{bulkItemReason, "action_id, ordinal", ""},
	{firstFailureData, "id", "revision_id"},
	{mapRunData, "map_run", revisionOfMapRun},
	{childInput, "map_run, ordinal", revisionOfMapRun},
	{childOutcomeData, "map_run, ordinal", revisionOfMapRun},
	{eventData, "execution_id, last_id", revisionOfExecution},
}

// A key seals and opens cells. It never waits: a data key that is not in memory is
// an error, which [Store.Write] and [WithKeys] answer by fetching it and beginning again.
type key struct {
	ring *codec.Keyring
	own  codec.Key // zero for the installation's
	// fallback makes the installation's key seal in place of a lost one. What it seals holds none of the users' data.
	fallback bool
}

// fallbackMark begins a cell that the fallback key has sealed. No ciphertext does.
const fallbackMark = 0

func hasFallbackMark(sealed []byte) bool { return len(sealed) > 0 && sealed[0] == fallbackMark }

// installationKey is also the key of a machine that has none of its own.
func (s *Store) installationKey() key { return key{ring: s.options.Keyring} }

func (s *Store) key(own codec.Key) key { return key{ring: s.options.Keyring, own: own} }

func (k key) sealer() codec.Sealer { return k.ring.Store(k.own) }

// A cell is one column of one row. What is sealed for it opens nowhere else.
type cell struct {
	key
	name []byte
}

func (k key) cell(column sealedColumn, primaryKey ...any) cell {
	name := append(make([]byte, 0, 96), column...)
	for _, part := range primaryKey {
		name = fmt.Append(append(name, ' '), part)
	}
	return cell{k, name}
}

// ciphertext is an argument of a statement, which fails if sealing did.
type ciphertext struct {
	sealed []byte
	err    error
}

func (c ciphertext) Value() (driver.Value, error) { return c.sealed, c.err }

func (c cell) seal(data []byte) ciphertext {
	if c.fallback {
		sealed, err := c.ring.Store(codec.Key{}).TrySeal(data, c.name)
		return ciphertext{append([]byte{fallbackMark}, sealed...), err}
	}
	sealed, err := c.sealer().TrySeal(data, c.name)
	return ciphertext{sealed, err}
}

func (c cell) sealText(text string) ciphertext { return c.seal([]byte(text)) }

func (c cell) sealJSON(from any) ciphertext {
	data, err := json.Marshal(from, lenient)
	if err != nil {
		return ciphertext{err: c.malformed(err)}
	}
	return c.seal(data)
}

func (c cell) open(sealed []byte) ([]byte, error) {
	sealer := c.sealer()
	if hasFallbackMark(sealed) {
		sealer, sealed = c.ring.Store(codec.Key{}), sealed[1:]
	}
	data, err := sealer.TryOpen(sealed, c.name)
	if err != nil {
		return nil, fmt.Errorf("open %s: %w", c.name, err)
	}
	return data, nil
}

func (c cell) openText(sealed []byte, into *string) error {
	data, err := c.open(sealed)
	*into = string(data)
	return err
}

func (c cell) openJSON(sealed []byte, into any) error {
	data, err := c.open(sealed)
	if err != nil {
		return err
	}
	if err := json.Unmarshal(data, into); err != nil {
		return c.malformed(err)
	}
	return nil
}

// malformed leaves out the text of an error of JSON, which may quote data.
func (c cell) malformed(err error) error { return fmt.Errorf("%s has the wrong form: %T", c.name, err) }

// digest stands for a text that is only ever looked up, such as the name of a variable.
func (o *Origin) digest(text string) string {
	mac := hmac.New(sha256.New, []byte(o.TokenKey))
	mac.Write([]byte("digest " + text)) // as no token begins
	return base64.RawStdEncoding.EncodeToString(mac.Sum(nil)[:16])
}

// WithKeys returns what do reads. If do lacked data keys, it fetches them and calls do again.
func WithKeys[T any](ctx context.Context, s *Store, do func(Reader) (T, error)) (result T, err error) {
	err = s.options.Keyring.Do(ctx, func() error {
		result, err = do(s.Read(ctx))
		return err
	})
	return result, err
}

// queueKeyWait is how long a queue waits for the key of one entry. The fetch goes on without it.
const queueKeyWait = 500 * time.Millisecond
