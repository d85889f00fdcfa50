package progress

import (
	"runtime"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestTheLockExcludesByEveryWayIn(t *testing.T) {
	const goroutines, rounds = 8, 20000
	d, _ := newDriver(Config{})
	var running sync.WaitGroup
	count := 0
	for g := range goroutines {
		enter, leave := d.Enter, d.Leave
		if g%2 == 0 {
			enter, leave = d.Lock, d.Unlock
		}
		running.Go(func() {
			for i := range rounds {
				enter()
				seen := count
				if i%500 == g {
					runtime.Gosched()
				}
				count = seen + 1
				leave()
			}
		})
	}
	running.Wait()
	assert.Equal(t, goroutines*rounds, count)
	assert.Zero(t, d.lock.state.Load())
}

func TestAGoroutineThatHardlyLetsGoStarvesNoOther(t *testing.T) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(1))
	d, _ := newDriver(Config{})
	var served atomic.Bool
	d.Enter()
	go func() {
		d.Enter()
		served.Store(true)
		d.Leave()
	}()
	turns := 0
	for ; !served.Load() && turns < 1000; turns++ {
		runtime.Gosched() // The other goroutine only ever runs while the lock is held.
		d.Leave()
		d.Enter()
	}
	d.Leave()
	assert.True(t, served.Load())
}
