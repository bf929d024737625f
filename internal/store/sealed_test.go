package store_test

import (
	"bytes"
	"errors"
	"fmt"
	"os/exec"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/stepstead/stepstead/asl"
	"github.com/stepstead/stepstead/asl/interp"
	"github.com/stepstead/stepstead/codec"
	"github.com/stepstead/stepstead/internal/engine"
	"github.com/stepstead/stepstead/internal/engine/enginetest"
	"github.com/stepstead/stepstead/internal/engine/search"
	"github.com/stepstead/stepstead/internal/store"
	"github.com/stepstead/stepstead/internal/testenv"
	"github.com/stepstead/stepstead/internal/testenv/codectest"
	"github.com/stepstead/stepstead/internal/testenv/interptest"
)

// clearColumns hold ids, the names of resources and states, statuses, counts and digests. docs/reference/security.md tells of them.
var clearColumns = map[string]string{
	"installation":    "home id server_started server_address",
	"restarts":        "id loss",
	"restart_leases":  "restart_id worker_id",
	"holds":           "execution_id restart_id",
	"key_checks":      "key_id",
	"machines":        "id arn account region name type status revision_id",
	"versions":        "machine_id revision_id",
	"aliases":         "machine_id name",
	"revisions":       "id machine_id",
	"executions":      "id arn name machine_id revision_id version_arn alias_arn label status failed_state header started_by",
	"execution_data":  "execution_id",
	"checkpoints":     "execution_id slot state activity",
	"commit_log":      "execution_id",
	"events":          "execution_id",
	"holdups":         "execution_id reason",
	"redrives":        "execution_id client_token",
	"map_runs":        "arn execution_id status verdict progress",
	"map_children":    "status",
	"accounts":        "id",
	"access_key_uses": "key_id",
	"limits":          "name",
	"limit_usages":    "limit_name worker_id",
	"sessions":        "id",
	"triggers":        "arn kind account region parent name last_result",
	"deliveries":      "id account region trigger_arn target_arn execution_arn",
	"pipe_messages":   "id", // a digest
	"outbox":          "id",
	"write_probes":    "id data", // random bytes
	"processes":       "worker_id summary",
	"workers":         "id key_ids",
	"activities":      "arn account region name key_id",
	"search_terms":    "execution_id",
	"indexed_fields":  "machine_id marked_to",
	"bulk_actions":    "id account region status",
	"bulk_items":      "action_id execution_id arn",
	"express_starts":  "id worker_id revision_id",
}

func values(t *testing.T, db *enginetest.DB, query string) [][]byte {
	t.Helper()
	all, err := db.Values(t.Context(), query)
	db.Check(err)
	return all
}

// textColumns returns every column of text or bytes, as "table.column".
func textColumns(t *testing.T, db *enginetest.DB) (columns []string) {
	query := `SELECT t.name || '.' || c.name FROM sqlite_schema t, pragma_table_info(t.name) c
		WHERE t.type = 'table' AND t.name NOT IN ('schema_versions', 'sqlite_sequence') AND c.type NOT IN ('BIGINT', 'INTEGER', 'BOOLEAN')`
	if testenv.OnPostgres() {
		query = `SELECT table_name || '.' || column_name FROM information_schema.columns
			WHERE table_schema = 'public' AND table_name <> 'schema_versions' AND data_type NOT IN ('bigint', 'integer', 'boolean')`
	}
	for _, column := range values(t, db, query) {
		columns = append(columns, string(column))
	}
	return slices.Sorted(slices.Values(columns))
}

func columnValues(t *testing.T, db *enginetest.DB, qualified string) [][]byte {
	table, column, _ := strings.Cut(qualified, ".")
	return values(t, db, fmt.Sprintf(`SELECT %s FROM %s WHERE %[1]s IS NOT NULL`, column, table))
}

func TestEveryColumnIsSealedOrKnownToBeClear(t *testing.T) {
	var listed []string
	for table, columns := range clearColumns {
		for column := range strings.FieldsSeq(columns) {
			listed = append(listed, table+"."+column)
		}
	}
	for _, column := range store.SealedColumns {
		listed = append(listed, string(column))
	}
	if diff := cmp.Diff(slices.Sorted(slices.Values(listed)), textColumns(t, enginetest.Open(t, store.Options{}))); diff != "" {
		t.Errorf("seal each new column, or list it as clear (-listed +schema):\n%s", diff)
	}
}

const (
	watchesJob = `{"StartAt":"T","States":{"T":{"Type":"Task","Resource":"arn:aws:states:::glue:startJobRun.sync","Parameters":{"JobName.$":"$"},"End":true}}}`
	echoes     = `{"StartAt":"P","States":{"P":{"Type":"Pass","End":true}}}`
)

// fillEveryColumn puts a text into all that the store keeps of its users'. It returns a task token that is still live.
func fillEveryColumn(t *testing.T, db *enginetest.DB, text string) (token string) {
	ctx, input, tags := t.Context(), `"`+text+`"`, store.Tags{text: text}
	creation := enginetest.NewCreation("fails", strings.ReplaceAll(`{"Comment":"@","StartAt":"P","States":{
		"P":{"Type":"Pass","Assign":{"@":"@"},"Next":"F"},"F":{"Type":"Fail","Error":"@","Cause":"@"}}}`, "@", text))
	creation.Tags, creation.Publish = tags, &store.Publication{Description: text}
	saved, err := db.CreateMachine(ctx, creation)
	db.Check(err)
	_, err = db.CreateAlias(ctx, saved.ID, store.Alias{Name: "live", Description: text, Routes: []store.Route{{Version: 1, Weight: store.TotalWeight}}})
	db.Check(err)
	failed := db.Begin(saved.Revision, "run", input)
	db.Settle(failed.Generation)
	db.Check(db.Retag(ctx, store.MachineTags(saved.ARN), store.Tags{store.IndexTag: "input." + text}, nil))
	db.Check(search.Index(ctx, db.Engine))
	db.Check(db.Write(ctx, func(tx *store.Tx) error {
		return errors.Join(tx.SaveBulkAction(store.BulkAction{ID: "bulk", Data: []byte(text)}),
			tx.SaveBulkItem("bulk", store.BulkItem{ExecutionID: failed.ExecutionID, ARN: failed.ARN, Reason: text}))
	}))
	_, err = db.RedriveExecution(ctx, engine.Redrive{ARN: failed.ARN, ClientToken: text})
	db.Check(err)

	start := enginetest.NewStart(db.Define("echoes", echoes), "run", input)
	start.TraceHeader = text
	_, err = db.StartExecution(ctx, start)
	db.Check(err)
	db.Settle(db.Describe(start.ARN).Generation)
	_, err = db.AcceptExpress(ctx, "gone", start)
	db.Check(err)

	watching := db.Begin(db.Define("watches", watchesJob), "run", input)
	db.Settle(watching.Generation)
	_, err = db.StopExecution(ctx, watching.ARN, asl.NewFailure(text, text))
	db.Check(err)

	claim := db.Distribute(db.Define("distributes", enginetest.Distributes("EXPRESS")), input, input)
	_, err = claim.Exchange(ctx, nil, 2)
	db.Check(err)
	_, err = claim.Exchange(ctx, []interp.Child{{Items: 1, Status: interp.Succeeded, Output: input}}, 0)
	db.Check(err)

	db.Check(db.Write(ctx, func(tx *store.Tx) error {
		return errors.Join(tx.InsertTrigger(&store.Trigger{ARN: "rule", Kind: store.Rule, Spec: []byte(input)}, tags),
			tx.InsertDelivery(store.Delivery{ID: "failed"}, text), tx.UpdateDelivery(store.Delivery{ID: "failed", Failure: asl.NewFailure(text, text)}))
	}))
	db.Check(db.SetTrouble(ctx, "rule", text))

	db.CreateWork(store.Encryption{}, tags)
	db.Settle(db.Begin(db.Define("offers", withVariables(enginetest.QueuesWork, text)), "run", input).Generation)
	task, err := db.TakeActivityTask(ctx, enginetest.WorkARN, text)
	db.Check(err)
	return task.Token
}

func TestNoColumnShowsASecret(t *testing.T) {
	location, mark := enginetest.Location(t), testenv.NewMark()
	db := enginetest.OpenAt(t, location, store.Options{Throwaway: true})
	token := fillEveryColumn(t, db, string(mark))
	control := testenv.NewMark()
	db.Define(string(control), echoes) // a machine's name is in clear

	opener := codectest.Keyring(t).Store(codec.Key{})
	for _, column := range store.SealedColumns {
		all := columnValues(t, db, string(column))
		if len(all) == 0 {
			t.Errorf("the test has put nothing in %s", column)
		}
		for _, sealed := range all {
			if _, err := opener.TryOpen(sealed, nil); !errors.As(err, new(*codec.MissingKeyError)) {
				t.Errorf("%s holds what is no ciphertext: %q", column, sealed)
			}
		}
	}

	var dump []byte
	for _, column := range textColumns(t, db) {
		dump = append(dump, bytes.Join(columnValues(t, db, column), nil)...)
	}
	if testenv.OnPostgres() {
		dump = append(dump, pgDump(t, location)...)
	}
	nonce := testenv.Mark(token[24:]) // it begins with the execution's id
	if mark.In(dump) || nonce.In(dump) || !control.In(dump) {
		t.Errorf("found the secret %t, the token %t, and the control %t", mark.In(dump), nonce.In(dump), control.In(dump))
	}
}

// pgDump has bytes written as text where they are text, and not in hex.
func pgDump(t *testing.T, url string) []byte {
	cmd := exec.CommandContext(t.Context(), testenv.DumpProgram(t, url), url)
	cmd.Env = append(cmd.Environ(), "PGOPTIONS=-c bytea_output=escape")
	dump, err := cmd.Output()
	if err != nil || !bytes.Contains(dump, []byte(`"lastEvent"`)) {
		t.Fatalf("pg_dump does not show the headers, which are bytes in clear: %v", err)
	}
	return dump
}

func TestAnAlteredOrSwappedRecordIsRefused(t *testing.T) {
	const mine, other = `(SELECT id FROM executions WHERE name = 'mine')`, `(SELECT id FROM executions WHERE name = 'other')`
	swap := func(table, column string) string {
		return fmt.Sprintf(`UPDATE %[1]s SET %[2]s = (SELECT %[2]s FROM %[1]s WHERE execution_id = %[3]s LIMIT 1) WHERE execution_id = %[4]s`, table, column, other, mine)
	}
	for name, statement := range map[string]string{
		"another's input":        swap("execution_data", "input"),
		"another's origin":       swap("execution_data", "origin"),
		"another's events":       swap("events", "data"),
		"another's checkpoint":   swap("checkpoints", "data"),
		"another column":         `UPDATE execution_data SET input = origin WHERE execution_id = ` + mine,
		"another place":          `UPDATE events SET last_id = last_id + 100 WHERE execution_id = ` + mine,
		"cut short":              `UPDATE checkpoints SET data = SUBSTR(data, 1, LENGTH(data) - 1) WHERE execution_id = ` + mine,
		"in clear":               `UPDATE execution_data SET input = (SELECT header FROM executions LIMIT 1) WHERE execution_id = ` + mine,
		"another's definition":   `UPDATE revisions SET definition = (SELECT definition FROM revisions ORDER BY id DESC LIMIT 1)`,
		"a success that was not": `UPDATE executions SET status = 'SUCCEEDED' WHERE name = 'mine'`,
	} {
		t.Run(name, func(t *testing.T) {
			db := enginetest.Open(t, store.Options{})
			victim, bystander := db.Begin(db.Define("a", enginetest.WaitsAnHour), "mine", `1`), db.Begin(db.Define("b", enginetest.WaitsAnHour), "other", `2`)
			db.Check(db.Exec(t.Context(), statement))
			db.Reopen()
			use := func(e *store.Execution) error {
				_, _, err := db.History(t.Context(), store.HistoryQuery{ARN: e.ARN, Limit: 10})
				return errors.Join(err, db.Step(t.Context(), e.Generation, 0, func(*interp.Execution, *store.Revision) {}))
			}
			if err := use(victim); !errors.Is(err, codec.ErrCorrupt) && !errors.Is(err, codec.ErrNewerFormat) {
				t.Errorf("got %v, want a refusal", err)
			}
			db.Check(use(bystander))
		})
	}
}

func TestABadRecordBlocksNoQueue(t *testing.T) {
	clock := interptest.NewClock()
	db, ctx := enginetest.Open(t, store.Options{Now: clock.Now}), t.Context()
	db.CreateWork(store.Encryption{}, nil)
	revision := db.Define("m", enginetest.QueuesWork)
	enqueue := func(name string) *store.Execution {
		clock.Time = clock.Time.Add(time.Microsecond)
		e := db.Begin(revision, name, `"`+name+`"`)
		db.Settle(e.Generation)
		_, err := db.AcceptExpress(ctx, "gone", enginetest.NewStart(revision, name, `{}`))
		db.Check(err)
		return e
	}
	bad := enqueue("bad")
	for _, table := range []string{"outbox", "express_starts", "checkpoints"} {
		db.Check(db.Exec(ctx, `UPDATE `+table+` SET data = SUBSTR(data, 1, LENGTH(data) - 1)`))
	}
	enqueue("good")
	db.Reopen()
	clock.Time = clock.Time.Add(time.Minute)

	if messages, err := db.OverdueMessages(ctx, 1); err != nil || len(messages) != 1 || messages[0].Name != "good" {
		t.Errorf("the outbox gave %+v, %v", messages, err)
	}
	if orphan, err := db.AdoptExpress(ctx, "heir", ""); err != nil || orphan.Name != "good" {
		t.Errorf("adopted %+v, %v", orphan, err)
	}
	if task, err := db.TakeQueuedTask(ctx, enginetest.WorkARN, ""); err != nil || task == nil || task.Input != `"good"` {
		t.Errorf("the activity gave %+v, %v", task, err)
	}
	if _, err := db.StopExecution(ctx, bad.ARN, nil); err != nil || db.Describe(bad.ARN).Status != interp.Aborted {
		t.Errorf("the bad execution cannot be stopped: %v", err)
	}
}

func TestAStoreRemembersItsKeyThroughARotation(t *testing.T) {
	location, service, ctx := enginetest.Location(t), new(codectest.Service), t.Context()
	wantRefused := func(keys ...string) {
		t.Helper()
		_, err := store.Open(ctx, location, store.Options{Keyring: service.Keyring(t, keys...)})
		if !errors.As(err, new(*store.KeyMismatchError)) {
			t.Errorf("with the keys %v: got %v", keys, err)
		}
	}
	open := func(keys ...string) *enginetest.DB {
		return enginetest.OpenAt(t, location, store.Options{Keyring: service.Keyring(t, keys...), Throwaway: true})
	}
	if _, err := store.Open(ctx, location, store.Options{}); !errors.Is(err, codec.ErrNoKey) {
		t.Errorf("with no key: got %v", err)
	}
	if _, err := store.Inspect(ctx, location, service.Keyring(t, "stranger")); err != nil {
		t.Fatal(err)
	}

	before := open("old")
	e := before.Begin(before.Define("m", enginetest.WaitsAnHour), "run", `"kept"`)
	wantRefused("new")
	if got := open("new", "old").Describe(e.ARN).Input; got != `"kept"` {
		t.Errorf("after the rotation the input is %s", got)
	}
	wantRefused("old")
	if survey, err := store.Inspect(ctx, location, service.Keyring(t, "new")); err != nil || len(survey.DroppedKeys) != 1 {
		t.Errorf("without the old key: got %+v, %v", survey, err)
	}
}
