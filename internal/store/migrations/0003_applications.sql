-- +goose Up

-- Triggers and their deliveries.

-- Buses, rules, API destinations, schedule groups, schedules, pipes and webhooks.
CREATE TABLE triggers (
    arn            TEXT PRIMARY KEY,
    kind           TEXT NOT NULL,
    account        TEXT NOT NULL,
    region         TEXT NOT NULL,
    -- The name of a rule's bus or of a schedule's group.
    parent         TEXT NOT NULL,
    name           TEXT NOT NULL,
    enabled        BOOLEAN NOT NULL,
    revision       BIGINT NOT NULL,
    created_at     BIGINT NOT NULL,
    updated_at     BIGINT NOT NULL,
    next_firing_at BIGINT NOT NULL,
    last_firing_at BIGINT NOT NULL DEFAULT 0,
    last_result    TEXT NOT NULL DEFAULT '',
    spec           BYTEA NOT NULL,
    tags           BYTEA NOT NULL,
    -- Why a pipe cannot read or deliver.
    trouble        BYTEA
);
CREATE INDEX triggers_by_kind ON triggers (kind, account, region, parent, arn);
CREATE INDEX triggers_by_next_firing ON triggers (next_firing_at) WHERE next_firing_at <> 0;
CREATE INDEX triggers_by_account_and_next_firing ON triggers (account, next_firing_at) WHERE next_firing_at <> 0;

-- The database may have lost commits, and so firings, that were made up to this time.
ALTER TABLE installation ADD COLUMN lost_until BIGINT NOT NULL DEFAULT 0;

-- Random, and new with each change to a rule. It tells whether a process's copy of the rules is current.
ALTER TABLE installation ADD COLUMN rules_revision BIGINT NOT NULL DEFAULT 0;

-- What a trigger has yet to hand to a target. A row outlives its trigger.
CREATE TABLE deliveries (
    id            TEXT PRIMARY KEY,
    account       TEXT NOT NULL,
    region        TEXT NOT NULL,
    trigger_arn   TEXT NOT NULL,
    target_arn    TEXT NOT NULL,
    execution_arn TEXT NOT NULL,
    queued_at     BIGINT NOT NULL,
    due_at        BIGINT NOT NULL,
    attempts      BIGINT NOT NULL DEFAULT 0,
    -- When it was given up, or 0.
    failed_at     BIGINT NOT NULL DEFAULT 0,
    failure       BYTEA,
    data          BYTEA NOT NULL
);
CREATE INDEX deliveries_by_due ON deliveries (due_at, trigger_arn) WHERE failed_at = 0;
CREATE INDEX deliveries_failed ON deliveries (failed_at) WHERE failed_at <> 0;
CREATE INDEX deliveries_troubled ON deliveries (account, region, queued_at, id) WHERE failure IS NOT NULL;
CREATE INDEX deliveries_by_execution ON deliveries (execution_arn) WHERE execution_arn <> '';

-- The messages that pipes have delivered, by a digest, so that one which comes again starts nothing.
CREATE TABLE pipe_messages (
    id           TEXT PRIMARY KEY,
    delivered_at BIGINT NOT NULL
);
CREATE INDEX pipe_messages_by_time ON pipe_messages (delivered_at);


-- Finding executions.

-- An execution is indexed while its indexed_at equals its changed_at. So a start, a redrive or
-- a close, by any release, leaves it unindexed, and a search reads it until a worker has caught up.
ALTER TABLE executions ADD COLUMN indexed_at BIGINT NOT NULL DEFAULT 0;
ALTER TABLE executions ADD COLUMN first_failure BYTEA;
-- False if its machine declared no fields when it started. An earlier release cannot tell.
ALTER TABLE executions ADD COLUMN has_fields BOOLEAN NOT NULL DEFAULT TRUE;
CREATE INDEX executions_unindexed_errors ON executions (machine_id, changed_at, id)
    WHERE indexed_at <> changed_at AND label = '' AND status <> 'RUNNING' AND status <> 'SUCCEEDED';
CREATE INDEX executions_unindexed_fields ON executions (machine_id, changed_at, id)
    WHERE indexed_at <> changed_at AND label = '' AND has_fields;

-- A term is the keyed digest of an error or of a field's value.
CREATE TABLE search_terms (
    execution_id TEXT NOT NULL REFERENCES executions ON DELETE CASCADE,
    term         BIGINT NOT NULL,
    changed_at   BIGINT NOT NULL,
    PRIMARY KEY (execution_id, term)
);
CREATE INDEX search_terms_in_order ON search_terms (term, changed_at, execution_id);

-- The key of those digests. Its id is 1.
CREATE TABLE search_keys (
    id   BIGINT PRIMARY KEY,
    data BYTEA NOT NULL
);

CREATE TABLE indexed_fields (
    machine_id TEXT PRIMARY KEY REFERENCES machines ON DELETE CASCADE,
    -- The machine's earlier executions have been marked as unindexed up to this ARN. It is empty once all have.
    marked_to  TEXT NOT NULL,
    fields     BYTEA NOT NULL
);


-- Bulk actions.

CREATE TABLE bulk_actions (
    id         TEXT PRIMARY KEY,
    account    TEXT NOT NULL,
    region     TEXT NOT NULL,
    status     TEXT NOT NULL,
    created_at BIGINT NOT NULL,
    -- When a process should next work on it, or delete it. The process that does puts this off meanwhile.
    due_at     BIGINT NOT NULL,
    data       BYTEA NOT NULL
);
CREATE INDEX bulk_actions_by_due ON bulk_actions (due_at);

-- An execution that a bulk action has yet to act on, or has skipped for a reason.
CREATE TABLE bulk_items (
    action_id    TEXT NOT NULL REFERENCES bulk_actions ON DELETE CASCADE,
    ordinal      BIGINT NOT NULL,
    -- For a Map Run's child, this is its parent's.
    execution_id TEXT NOT NULL REFERENCES executions ON DELETE CASCADE,
    arn          TEXT NOT NULL,
    generation   BIGINT NOT NULL,
    reason       BYTEA,
    PRIMARY KEY (action_id, ordinal)
);
CREATE INDEX bulk_items_pending ON bulk_items (action_id, ordinal) WHERE reason IS NULL;
CREATE INDEX bulk_items_by_execution ON bulk_items (execution_id);


-- Flow control.

ALTER TABLE machines ADD COLUMN paused_at BIGINT NOT NULL DEFAULT 0;
CREATE INDEX machines_paused ON machines (arn) WHERE paused_at > 0;

-- Under a cap, queued_at is since when a running execution waits to be admitted, or 0 once it has been.
ALTER TABLE machines ADD COLUMN max_running BIGINT NOT NULL DEFAULT 0;
ALTER TABLE executions ADD COLUMN queued_at BIGINT;
CREATE INDEX executions_under_cap ON executions (machine_id, queued_at) WHERE status = 'RUNNING' AND queued_at IS NOT NULL;

-- A limit on calls is named after its entry in the settings, which have its values.
CREATE TABLE limits (
    name         TEXT PRIMARY KEY,
    next_call_at BIGINT NOT NULL
);

-- How many calls of a limit a process has in flight, and how many wait in it.
CREATE TABLE limit_usages (
    limit_name    TEXT NOT NULL,
    worker_id     TEXT NOT NULL,
    held          BIGINT NOT NULL,
    waiting       BIGINT NOT NULL,
    waiting_since BIGINT NOT NULL,
    written_at    BIGINT NOT NULL,
    PRIMARY KEY (limit_name, worker_id)
);


-- The histories of Express executions.

-- What an Express execution's history counts toward its machine's bound.
ALTER TABLE executions ADD COLUMN kept_bytes BIGINT;
CREATE INDEX executions_kept ON executions (machine_id, changed_at) WHERE kept_bytes IS NOT NULL;


-- Accounts and access keys.

-- The accounts that have a retention or a quota of their own. 0 is none.
CREATE TABLE accounts (
    id                TEXT PRIMARY KEY,
    retention         BIGINT NOT NULL,
    starts_per_second BIGINT NOT NULL,
    open_executions   BIGINT NOT NULL,
    stored_bytes      BIGINT NOT NULL,
    -- The starts that have been handed out would last until then, at the account's rate.
    starts_used_to    BIGINT NOT NULL DEFAULT 0,
    measured_bytes    BIGINT NOT NULL DEFAULT 0,
    -- When a worker should measure them again. The worker that does puts this off meanwhile.
    measure_at        BIGINT NOT NULL DEFAULT 0
);

CREATE TABLE access_key_uses (
    key_id  TEXT PRIMARY KEY,
    used_at BIGINT NOT NULL
);
