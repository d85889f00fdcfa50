package cpu

import (
	"fmt"
	"math"
	"os"
	"sync"
)

// minOverflow is the shortest copy for which the size of the cache is looked up.
const minOverflow = 1 << 20

// OverflowsCache reports whether a copy of n bytes is too long to stay in the last cache, so that
// [CopyBypassingCache] is faster. That is when its two sides take more than half of the cache.
func OverflowsCache(n int) bool { return n > minOverflow && n > lastCacheSize()/4 }

// lastCacheSize is that of the level 3 cache. If the kernel names none, no copy is too long.
var lastCacheSize = sync.OnceValue(func() int {
	text, _ := os.ReadFile("/sys/devices/system/cpu/cpu0/cache/index3/size") // An error leaves it empty.
	var kib int
	if _, err := fmt.Sscanf(string(text), "%dK", &kib); err != nil || kib <= 0 {
		return math.MaxInt
	}
	return kib << 10
})
