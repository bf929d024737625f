package engine

import (
	"sync"
	"testing"
	"testing/synctest"
	"time"
)

// The clock is synctest's, so only waits for the budget take time.
func TestOnlyCostlyExpressionsWaitForTheCPU(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		e, began := &Engine{cpu: newCPUBudget()}, time.Now()
		compute := func(bytes int) {
			meter := e.NewCPUMeter(0)
			for grown := 0; grown <= bytes; grown += 64 << 10 {
				meter.Charge(t.Context(), grown)
			}
		}
		var costly sync.WaitGroup
		for range 24 {
			costly.Go(func() { compute(100 * costlyBytes) })
		}
		synctest.Wait()
		if compute(costlyBytes - 1); time.Since(began) > 0 {
			t.Error("a cheap expression waited")
		}
		costly.Wait()
		if allowed := time.Duration(time.Since(began).Seconds()*float64(e.cpu.Limit())) + cpuBurst; allowed < 24*100*leastCharge {
			t.Errorf("the costly ones finished within a budget of %v", allowed)
		}
	})
}
