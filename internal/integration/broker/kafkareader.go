package broker

import (
	"context"
	"errors"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
)

// maxUndeleted is the number of records at which a reader fetches no more.
const maxUndeleted = 1000

// A kafkaReader is a member of a group that all workers share. Kafka stores one offset for
// each partition and cannot offer a single record again, so the reader does that itself.
// It never commits an offset past a record that is not deleted.
type kafkaReader struct {
	client  *kgo.Client
	fifo    bool
	failed  atomic.Bool
	polling sync.Mutex // keeps the fetched records in order

	mu sync.Mutex
	// undeleted is in the order of offsets within each partition.
	undeleted []*kafkaRecord
	// next has the offset after the last fetched record of each partition.
	next map[int32]int64
}

type kafkaRecord struct {
	*kgo.Record
	reader *kafkaReader
	// These are guarded by reader.mu.
	inFlight bool
	count    int
}

func (b kafkaBroker) dialReader(ctx context.Context, name string) (_ reader, err error) {
	topic := b.target.destination(name)
	r := &kafkaReader{fifo: isFIFO(name), next: map[int32]int64{}}
	r.client, err = b.dial(ctx,
		kgo.ConsumerGroup("stepstead-"+topic), kgo.ConsumeTopics(topic), kgo.FetchIsolationLevel(kgo.ReadCommitted()),
		kgo.FetchMaxBytes(8*maxMessageBytes),
		kgo.DisableAutoCommit(), kgo.BlockRebalanceOnPoll(), kgo.OnPartitionsRevoked(r.forget), kgo.OnPartitionsLost(r.forget),
	)
	if err != nil {
		return nil, err
	}
	if err := findTopic(ctx, r.client, topic); err != nil {
		r.close()
		return nil, err
	}
	return r, nil
}

func (r *kafkaReader) broken() bool { return r.failed.Load() }

func (r *kafkaReader) close() {
	ctx, cancel := context.WithTimeout(context.Background(), time.Second)
	defer cancel()
	_ = r.client.LeaveGroupContext(ctx) // otherwise Kafka drops the member after its session's timeout
	r.client.CloseAllowingRebalance()
}

// forget drops the records of partitions that another member now reads, from the committed offset.
func (r *kafkaReader) forget(_ context.Context, _ *kgo.Client, topics map[string][]int32) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, partitions := range topics {
		r.undeleted = slices.DeleteFunc(r.undeleted, func(k *kafkaRecord) bool { return slices.Contains(partitions, k.Partition) })
		for _, partition := range partitions {
			delete(r.next, partition)
		}
	}
}

func (r *kafkaReader) receive(ctx context.Context, limit int, wait time.Duration) ([]delivery, error) {
	for deadline := time.Now().Add(wait); ; {
		deliveries, room := r.take(limit)
		if len(deliveries) > 0 || time.Now().After(deadline) {
			return deliveries, nil
		}
		// Briefly, since a record that is here already may be offered again meanwhile.
		if room == 0 {
			time.Sleep(shortPoll)
		} else if err := r.poll(ctx, min(room, limit)); err != nil {
			r.failed.Store(true)
			return nil, explainKafka(err)
		}
	}
}

func (r *kafkaReader) poll(ctx context.Context, limit int) error {
	r.polling.Lock()
	defer r.polling.Unlock()
	ctx, cancel := context.WithTimeout(ctx, shortPoll)
	defer cancel()
	fetches := r.client.PollRecords(ctx, limit)
	defer r.client.AllowRebalance()

	r.mu.Lock()
	defer r.mu.Unlock()
	fetches.EachRecord(func(record *kgo.Record) {
		r.undeleted = append(r.undeleted, &kafkaRecord{Record: record, reader: r})
		r.next[record.Partition] = record.Offset + 1
	})
	for _, failure := range fetches.Errors() {
		if !errors.Is(failure.Err, context.DeadlineExceeded) {
			return failure.Err
		}
	}
	return nil
}

// take returns the records that are not in flight, and how many more may be fetched.
// In a FIFO queue a record also waits until the earlier ones of its key are deleted.
func (r *kafkaReader) take(limit int) (deliveries []delivery, room int) {
	r.mu.Lock()
	defer r.mu.Unlock()
	earlier := map[string]bool{}
	for _, k := range r.undeleted {
		if !k.inFlight && !earlier[string(k.Key)] && len(deliveries) < limit {
			k.inFlight = true
			k.count++
			deliveries = append(deliveries, k.delivery())
		}
		if r.fifo {
			earlier[string(k.Key)] = true
		}
	}
	return deliveries, max(maxUndeleted-len(r.undeleted), 0)
}

func (k *kafkaRecord) delivery() delivery {
	headers := map[string]string{groupHeader: string(k.Key)}
	for _, header := range k.Headers {
		headers[header.Key] = string(header.Value)
	}
	return delivery{
		message: message{k.Value, headers}, receipt: k,
		// The time tells apart the records of a topic that was made again.
		id:       messageID(k.Topic, k.Partition, k.Offset, k.Timestamp.UnixNano()),
		position: uint64(k.Offset), sentAt: k.Timestamp, count: k.count,
	}
}

func (k *kafkaRecord) keep() {}

func (k *kafkaRecord) offerAgain() {
	k.reader.mu.Lock()
	defer k.reader.mu.Unlock()
	k.inFlight = false
}

func (k *kafkaRecord) delete(ctx context.Context) error {
	first, ok := k.remove()
	if !ok {
		return errNotInFlight
	}
	// A record stands for the offset after it.
	return k.reader.client.CommitRecords(ctx, &kgo.Record{Topic: k.Topic, Partition: k.Partition, Offset: first - 1, LeaderEpoch: -1})
}

// remove returns the first offset of k's partition that is not deleted once k is. It fails if the partition has moved.
func (k *kafkaRecord) remove() (first int64, ok bool) {
	r := k.reader
	r.mu.Lock()
	defer r.mu.Unlock()
	i := slices.Index(r.undeleted, k)
	if i < 0 {
		return 0, false
	}
	r.undeleted = slices.Delete(r.undeleted, i, i+1)
	for _, other := range r.undeleted {
		if other.Partition == k.Partition {
			return other.Offset, true
		}
	}
	return r.next[k.Partition], true
}
