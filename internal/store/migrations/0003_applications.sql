-- +goose Up

-- Triggers and their deliveries.


-- Finding executions.


-- Bulk actions.


-- Flow control.


-- The histories of Express executions.

