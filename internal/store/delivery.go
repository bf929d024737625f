package store

import (
	"context"
	"time"

	"github.com/stepstead/stepstead/asl"
)

// DeliveriesTopic is notified when a delivery becomes due at once.
const DeliveriesTopic = "deliveries"

// A Delivery is a payload that a trigger has yet to hand to a target.
type Delivery struct {
	ID                    string
	TriggerARN, TargetARN string
	// ExecutionARN is the execution whose data it holds, if any. It is erased with that execution.
	ExecutionARN string
	QueuedAt     time.Time
	Attempts     int
	// Untried has UpdateDelivery take back the attempt that the lease counted.
	Untried bool
	// DueAt is when it is next tried, unless it has a FailedAt.
	DueAt, FailedAt time.Time
	// Failure is that of the last attempt, or nil.
	Failure *asl.Failure

	sealed []byte
}

// Size returns the length of a leased delivery's data.
func (d *Delivery) Size() int { return len(d.sealed) }

const deliveryColumns = `id, trigger_arn, target_arn, execution_arn, queued_at, attempts, due_at, failed_at`

func (d *Delivery) columns() []any {
	return []any{&d.ID, &d.TriggerARN, &d.TargetARN, &d.ExecutionARN, (*micros)(&d.QueuedAt), &d.Attempts, (*micros)(&d.DueAt), (*micros)(&d.FailedAt)}
}

// InsertDelivery adds a delivery that is due at once, unless there is one with its id. Data is stored as JSON.
func (tx *Tx) InsertDelivery(d Delivery, data any) error {
	tx.Notify(DeliveriesTopic)
	scope := ScopeOf(d.TriggerARN)
	return tx.exec(`
		INSERT INTO deliveries (id, account, region, trigger_arn, target_arn, execution_arn, queued_at, due_at, data)
		VALUES ($1, $2, $3, $4, $5, $6, $7, $7, $8) ON CONFLICT DO NOTHING`,
		d.ID, scope.Account, scope.Region, d.TriggerARN, d.TargetARN, d.ExecutionARN, micros(tx.store.Now()),
		tx.store.installationKey().cell(deliveryData, d.ID).sealJSON(data))
}

// LeaseDeliveries returns the deliveries that have been due the longest, other than those of
// some triggers. It counts an attempt of each, and makes them due again after the lease.
func (s *Store) LeaseDeliveries(ctx context.Context, exceptTriggers []string, lease time.Duration, limit int) (leased []Delivery, err error) {
	due, args := `FROM deliveries WHERE failed_at = 0 AND due_at <= $1`, []any{micros(s.Now())}
	for _, arn := range exceptTriggers {
		args = append(args, arn)
		due += ` AND trigger_arn <> ` + placeholder(len(args))
	}
	// Nearly always there is none, and a read says so.
	if found, err := s.read(ctx).exists(`SELECT id `+due+` LIMIT 1`, args...); !found {
		return nil, err
	}
	err = s.Write(ctx, func(tx *Tx) error {
		leased, err = collect(tx.querier, func(row scanner) (d Delivery, err error) {
			err = row.Scan(append(d.columns(), &d.sealed)...)
			return d, err
		}, `
			WITH due AS MATERIALIZED (SELECT id `+due+` ORDER BY due_at LIMIT `+placeholder(len(args)+1)+` FOR UPDATE SKIP LOCKED)
			UPDATE deliveries SET due_at = `+placeholder(len(args)+2)+`, attempts = attempts + 1 WHERE id IN (SELECT id FROM due)
			RETURNING `+deliveryColumns+`, data`, append(args, limit, micros(s.Now().Add(lease)))...)
		return err
	})
	return leased, err
}

// OpenDelivery reads the data of a leased delivery.
func (s *Store) OpenDelivery(ctx context.Context, d Delivery, data any) error {
	return s.options.Keyring.Do(ctx, func() error { return s.installationKey().cell(deliveryData, d.ID).openJSON(d.sealed, data) })
}

// UpdateDelivery writes the DueAt, FailedAt and Failure of a leased delivery, unless it has been leased again.
func (tx *Tx) UpdateDelivery(d Delivery) error {
	return tx.exec(`UPDATE deliveries SET due_at = $3, failed_at = $4, failure = $5, attempts = attempts - CASE WHEN $6 THEN 1 ELSE 0 END WHERE id = $1 AND attempts = $2`,
		d.ID, d.Attempts, micros(d.DueAt), micros(d.FailedAt), tx.store.installationKey().cell(deliveryFailure, d.ID).sealJSON(d.Failure), d.Untried)
}

// DeleteDelivery deletes a delivery, and reports whether it was there.
func (tx *Tx) DeleteDelivery(id string) (bool, error) {
	count, err := tx.count(`DELETE FROM deliveries WHERE id = $1`, id)
	return count > 0, err
}

// A DeliveryFilter picks the deliveries of a scope. Each other field that is set narrows it.
type DeliveryFilter struct {
	Scope          Scope
	TriggerARN, ID string
}

const filteredDeliveries = `account = $1 AND region = $2 AND $3 IN ('', trigger_arn) AND $4 IN ('', id)`

func (f DeliveryFilter) args(more ...any) []any {
	return append([]any{f.Scope.Account, f.Scope.Region, f.TriggerARN, f.ID}, more...)
}

// TroubledDeliveries lists, oldest first, the deliveries of which an attempt has failed.
func (s *Store) TroubledDeliveries(ctx context.Context, filter DeliveryFilter, page Page) (found []Delivery, next Position, err error) {
	scan := func(row scanner) (d Delivery, err error) {
		var failure []byte
		if err = row.Scan(append(d.columns(), &failure)...); err == nil {
			err = s.installationKey().cell(deliveryFailure, d.ID).openJSON(failure, &d.Failure)
		}
		return d, err
	}
	found, err = WithKeys(ctx, s, func(q Reader) (found []Delivery, err error) {
		found, next, err = collectPage(q.querier, page, scan, func(d Delivery) Position { return Position{d.QueuedAt.UnixMicro(), d.ID} }, `
			SELECT `+deliveryColumns+`, failure FROM deliveries
			WHERE failure IS NOT NULL AND `+filteredDeliveries+` AND (queued_at, id) > ($5, $6) ORDER BY queued_at, id`,
			filter.args(page.After.Number, page.After.Text)...)
		return found, err
	})
	return found, next, err
}

// RequeueDeliveries makes as new the deliveries of which an attempt has failed, and returns how many there were.
func (tx *Tx) RequeueDeliveries(filter DeliveryFilter) (int64, error) {
	tx.Notify(DeliveriesTopic)
	return tx.count(`
		UPDATE deliveries SET queued_at = $5, due_at = $5, attempts = 0, failed_at = 0, failure = NULL
		WHERE failure IS NOT NULL AND `+filteredDeliveries, filter.args(micros(tx.store.Now()))...)
}

// DeliveryCounts counts the deliveries that will be tried, and those that will not unless they are requeued.
type DeliveryCounts struct{ Pending, Failed int64 }

// CountDeliveries returns the counts of each trigger that has any, by ARN.
func (q Reader) CountDeliveries() (map[string]DeliveryCounts, error) {
	counts := map[string]DeliveryCounts{}
	return counts, q.each(func(row scanner) error {
		var arn string
		var c DeliveryCounts
		err := row.Scan(&arn, &c.Pending, &c.Failed)
		counts[arn] = c
		return err
	}, `SELECT trigger_arn, COUNT(*) FILTER (WHERE failed_at = 0), COUNT(*) FILTER (WHERE failed_at <> 0) FROM deliveries GROUP BY trigger_arn`)
}
