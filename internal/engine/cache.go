package engine

import (
	"math"
	"sync"
	"sync/atomic"

	"github.com/hashicorp/golang-lru/v2/simplelru"

	"github.com/stepstead/stepstead/internal/memory"
)

const (
	// cacheBytes is as much as is worth caching, however much memory is free.
	cacheBytes = 64 << 20
	// maxCountedBytes lets a very large execution stay cached. It has the most steps to take, and costs the most to load for each.
	maxCountedBytes = cacheBytes / 4
)

// cache keeps recently stepped executions, so that a step neither reads nor parses what it does not change.
// It uses the part of the memory budget that is free, and gives that up as it is reserved.
type cache struct {
	budget *memory.Budget
	bytes  atomic.Int64

	mu           sync.Mutex
	byID         *simplelru.LRU[string, *execution]
	countedBytes int
}

func newCache(budget *memory.Budget) *cache {
	c := &cache{budget: budget}
	// The only error is for a size below one.
	c.byID, _ = simplelru.NewLRU(math.MaxInt, func(_ string, x *execution) { c.count(x, -1) })
	budget.OnGrowth(c.shrinkTo)
	return c
}

func (c *cache) count(x *execution, sign int) {
	c.bytes.Add(int64(sign * x.cachedBytes))
	c.countedBytes += sign * min(x.cachedBytes, maxCountedBytes)
}

func (c *cache) shrinkTo(bytes int) {
	for c.bytes.Load() > int64(max(bytes, 0)) {
		c.mu.Lock()
		c.byID.RemoveOldest()
		c.mu.Unlock()
	}
}

// take removes an execution from the cache and returns it, or nil.
func (c *cache) take(id string) *execution {
	c.mu.Lock()
	defer c.mu.Unlock()
	x, _ := c.byID.Peek(id)
	c.byID.Remove(id)
	return x
}

func (c *cache) put(x *execution) {
	c.mu.Lock()
	c.byID.Remove(x.record.ExecutionID)
	x.cachedBytes = x.Memory() + len(x.record.Output) + int(x.recent.bytes.Load())
	c.byID.Add(x.record.ExecutionID, x)
	for c.count(x, 1); c.countedBytes > cacheBytes; {
		c.byID.RemoveOldest()
	}
	c.mu.Unlock()
	usage := c.budget.Usage()
	c.shrinkTo(usage.Size - usage.Used)
}
