package conformance

import (
	"bytes"
	"fmt"
	"math"
	"os"
	"runtime"
	"strings"
	"syscall"
	"weak"

	"github.com/weft-hpc/weft/internal/matching"
	"github.com/weft-hpc/weft/mtl"
)

var publisherRules = []rule{
	{"PutsAndGetsAreExactAtAnySizeAndOffset", 2, withPublisher(putsAndGetsAreExact)},
	{"OneKeyServesEveryPeer", 3, withPublisher(oneKeyServesEveryPeer)},
	{"ManyPutsAndGetsMayRunBothWays", 2, withPublisher(manyPutsAndGetsMayRunBothWays)},
	{"PutsAndGetsUseMappedMemory", 2, withPublisher(putsAndGetsUseMappedMemory)},
	{"PutsAndGetsFinishBetweenSleepingRanks", 2, withPublisher(putsAndGetsFinishBetweenSleepingRanks)},
	{"MemoryIsKeptFromPublishToWithdraw", 2, withPublisher(memoryIsKeptFromPublishToWithdraw)},
	{"RegistrationsDoNotPileUp", 2, withPublisher(registrationsDoNotPileUp)},
	{"AKeyOutlivesAnotherToTheSameMemory", 2, withPublisher(aKeyOutlivesAnother)},
	{"PutsAndGetsStayInBounds", 2, withPublisher(putsAndGetsStayInBounds)},
	{"AWithdrawnKeyWritesNothing", 2, withPublisher(aWithdrawnKeyReachesNothing(mtl.Accessor.Put))},
	{"AWithdrawnKeyReadsNothing", 2, withPublisher(aWithdrawnKeyReachesNothing(mtl.Accessor.Get))},
	{"AnExposedBufferCannotBeWritten", 2, withPublisher(anExposedBufferCannotBeWritten)},
	{"LossEndsPutsAndGets", 2, withPublisher(lossEndsPutsAndGets)},
}

// An access is [mtl.Accessor.Put] or [mtl.Accessor.Get].
type access func(a mtl.Accessor, b []byte, k mtl.Key, offset int, id mtl.ID) error

func withPublisher(check func(j *job, origin, target *rank)) func(*job) {
	return func(j *job) {
		if j.ranks[0].publisher() == nil {
			j.skipGroup("memory cannot be published")
		}
		a, b := j.connectedPair()
		if a.conn(b).Accessor() == nil || a.conn(b).Remote() == nil {
			j.Fatal("the endpoint is a Publisher, but its Conn is not both an Accessor and a Remote")
		}
		check(j, a, b)
	}
}

func (r *rank) publisher() mtl.Publisher {
	if t, ok := r.endpoint.(matching.Transport); ok {
		return t.Publisher()
	}
	publisher, _ := r.endpoint.(mtl.Publisher)
	return publisher
}

func (r *rank) publish(b []byte) (key mtl.Key) {
	var err error
	for range tries {
		if key, err = r.publisher().Publish(b); err == nil {
			break
		}
	}
	if err != nil || key == (mtl.Key{}) {
		r.job.Fatalf("Publish of %d bytes gives the key %v and the error %v", len(b), key, err)
	}
	return key
}

// An operation is a put or a get.
type operation struct {
	access         access
	origin, target *rank
	buf            []byte
	key            mtl.Key
	offset         int
}

func (o operation) start() *pending {
	return o.origin.begin(o.target, func(id mtl.ID) error {
		return o.access(o.origin.conn(o.target).Accessor(), o.buf, o.key, o.offset, id)
	})
}

// complete runs all at once, and repeats those that fail. No rank is polled after the last Done.
func (j *job) complete(all ...operation) {
	j.Helper()
	started := make([]*pending, len(all))
	for i, o := range all {
		started[i] = o.start()
	}
	for i, p := range started {
		for try := 1; ; try++ {
			if j.until("Done", func() bool { return p.ended }); p.err == nil {
				break
			}
			if try == tries {
				j.Fatalf("a transfer of %d bytes at %d keeps failing: %v", len(all[i].buf), all[i].offset, p.err)
			}
			p = all[i].start()
		}
	}
}

// mustFail runs an operation that the contract does not allow. The job may lose its ranks by it.
func (j *job) mustFail(o operation) {
	j.Helper()
	o.target.mayBeLost = true
	p := o.start()
	if j.until("Done or Lost", func() bool { return p.ended }); p.err == nil {
		j.Errorf("a transfer of %d bytes at %d succeeded, though its key does not allow it", len(o.buf), o.offset)
	}
	j.stepAWhile()
}

func (j *job) expectBytes(what string, got, want []byte) {
	j.Helper()
	if !bytes.Equal(got, want) {
		j.Fatalf("%s does not hold what it should", what)
	}
}

func putsAndGetsAreExact(j *job, origin, target *rank) {
	const longest = 8<<20 + 13
	window, checkWindow := guarded(j, longest)
	want, key := bytes.Clone(window), target.publish(window)
	for _, c := range []struct{ n, offset int }{{1, 0}, {1, longest - 1}, {7, 4093}, {4097, 1}, {65537, longest - 65537}, {longest, 0}} {
		src := pattern(c.n+c.offset, c.n+3)[3:]
		// The target is held back from the moment of Done, so the data must be there by then.
		origin.onDone = func(err error) { target.paused = err == nil }
		j.complete(operation{mtl.Accessor.Put, origin, target, src, key, c.offset})
		copy(want[c.offset:], src)
		j.expectBytes("the published memory, after a Put is Done,", window, want)
		origin.onDone, target.paused = nil, false

		dst, checkDst := guarded(j, c.n)
		j.complete(operation{mtl.Accessor.Get, origin, target, dst, key, c.offset})
		j.expectBytes("the buffer of a Get", dst, src)
		checkDst()
	}
	checkWindow()
}

func oneKeyServesEveryPeer(j *job, first, target *rank) {
	window := make([]byte, 70000)
	key, second := target.publish(window), j.ranks[2]
	second.send(target, 8) // It makes contact only after Publish.
	target.send(second, 8)
	j.deliver()
	src, dst := pattern(1, len(window)), make([]byte, len(window))
	j.complete(operation{mtl.Accessor.Put, first, target, src, key, 0})
	j.complete(operation{mtl.Accessor.Get, second, target, dst, key, 0})
	j.expectBytes("a Get of what another rank has put", dst, src)
}

// There are more transfers than a device's queue holds, and packets between them.
func manyPutsAndGetsMayRunBothWays(j *job, a, b *rank) {
	const each = 3001
	n := count(600)
	data := pattern(2, n*each)
	var all []operation
	var results [][]byte
	for _, r := range [][2]*rank{{a, b}, {b, a}} {
		origin, target := r[0], r[1]
		put, got := make([]byte, len(data)), make([]byte, len(data))
		putKey, getKey := target.publish(put), target.publish(bytes.Clone(data))
		for at := 0; at < len(data); at += each {
			all = append(all,
				operation{mtl.Accessor.Put, origin, target, data[at : at+each], putKey, at},
				operation{mtl.Accessor.Get, origin, target, got[at : at+each], getKey, at})
			origin.send(target, 8)
		}
		results = append(results, put, got)
	}
	j.complete(all...)
	j.deliver()
	for _, result := range results {
		j.expectBytes("the destination of many transfers", result, data)
	}
}

// One source is read-only memory. The other, and both destinations, are registered.
func putsAndGetsUseMappedMemory(j *job, origin, target *rank) {
	const n = 1 << 17
	window, readOnly, registered := mapped(j, 3, 2*n), mapped(j, 4, n), mapped(j, 5, 2*n)
	if err := syscall.Mprotect(readOnly, syscall.PROT_READ); err != nil {
		j.Fatal(err)
	}
	origin.register(registered)
	target.register(window)
	key := target.publish(window)
	j.complete(
		operation{mtl.Accessor.Put, origin, target, readOnly, key, 0},
		operation{mtl.Accessor.Put, origin, target, registered[:n], key, n})
	j.complete(operation{mtl.Accessor.Get, origin, target, registered[n:], key, 0})
	j.expectBytes("the half that was put from registered memory", window[n:], registered[:n])
	j.expectBytes("what was put from read-only memory and got back", registered[n:], readOnly)
}

func putsAndGetsFinishBetweenSleepingRanks(j *job, origin, target *rank) {
	for _, n := range []int{100, 2 << 20} {
		src, dst, key := pattern(n, n), make([]byte, n), target.publish(make([]byte, n))
		j.letSleep(origin, target)
		j.complete(operation{mtl.Accessor.Put, origin, target, src, key, 0})
		j.letSleep(origin, target)
		j.complete(operation{mtl.Accessor.Get, origin, target, dst, key, 0})
		j.expectBytes("what was put and got back", dst, src)
	}
}

func memoryIsKeptFromPublishToWithdraw(j *job, origin, target *rank) {
	const n = 1 << 16
	window, src := make([]byte, n), pattern(6, n)
	weakWindow, weakSrc, key := weak.Make(&window[0]), weak.Make(&src[0]), target.publish(window)
	j.complete(operation{mtl.Accessor.Put, origin, target, src, key, 0})
	if runtime.GC(); weakWindow.Value() == nil {
		j.Fatal("published memory was collected")
	}
	target.publisher().Withdraw(key)
	j.until("the collector to free memory that was withdrawn, and the source of a Put", func() bool {
		runtime.GC()
		return weakWindow.Value() == nil && weakSrc.Value() == nil
	})
}

func registrationsDoNotPileUp(j *job, origin, target *rank) {
	const n = 1 << 16
	cycle := func() {
		buf, key := make([]byte, n), target.publish(make([]byte, n))
		j.complete(operation{mtl.Accessor.Put, origin, target, buf, key, 0})
		j.complete(operation{mtl.Accessor.Get, origin, target, buf, key, 0})
		target.publisher().Withdraw(key)
	}
	cycle() // A link may register buffers of its own at first use.
	before := j.pinnedKiB()
	if before == 0 {
		j.Skip("no device pins memory")
	}
	for range 10 {
		cycle()
	}
	// A link may keep a buffer registered for a while, in case it is used again.
	j.until(fmt.Sprintf("the memory that devices have pinned to fall back to %d KiB", before), func() bool { return j.pinnedKiB() <= before })
}

// pinnedKiB returns how much of this process's memory the kernel holds for devices.
func (j *job) pinnedKiB() (n int) {
	status, err := os.ReadFile("/proc/self/status")
	if err != nil {
		j.Fatal(err)
	}
	if _, value, found := strings.Cut(string(status), "VmPin:"); found {
		if _, err := fmt.Sscan(value, &n); err != nil {
			j.Fatal(err)
		}
	}
	return n
}

func aKeyOutlivesAnother(j *job, origin, target *rank) {
	window, src := make([]byte, 5000), pattern(7, 5000)
	first, second := target.publish(window), target.publish(window)
	target.publisher().Withdraw(first)
	j.complete(operation{mtl.Accessor.Put, origin, target, src, second, 0})
	j.expectBytes("the published memory", window, src)
}

// The memory on both sides of the window is published too, under another key.
func putsAndGetsStayInBounds(j *job, origin, target *rank) {
	const n = 5000
	whole := pattern(8, 3*n)
	target.publish(whole)
	key, buf := target.publish(whole[n:2*n]), make([]byte, 100)
	for _, offset := range []int{n - len(buf) + 1, n, -1, math.MaxInt, math.MinInt} {
		j.mustFail(operation{mtl.Accessor.Put, origin, target, buf, key, offset})
		j.mustFail(operation{mtl.Accessor.Get, origin, target, buf, key, offset})
	}
	j.expectBytes("the memory before the published part", whole[:n], pattern(8, 3*n)[:n])
	j.expectBytes("the memory after the published part", whole[2*n:], pattern(8, 3*n)[2*n:])
}

func aWithdrawnKeyReachesNothing(a access) func(*job, *rank, *rank) {
	return func(j *job, origin, target *rank) {
		window, buf := pattern(9, 5000), make([]byte, 5000)
		key := target.publish(window)
		target.publisher().Withdraw(key)
		j.mustFail(operation{a, origin, target, buf, key, 0})
		j.expectBytes("memory that was withdrawn", window, pattern(9, len(window)))
		if bytes.Equal(buf, window) {
			j.Error("a Get read memory that was withdrawn")
		}
	}
}

func anExposedBufferCannotBeWritten(j *job, origin, target *rank) {
	exposed := mapped(j, 10, 8192)
	target.register(exposed)
	j.mustFail(operation{mtl.Accessor.Put, origin, target, make([]byte, len(exposed)), target.expose(origin, exposed), 0})
	j.expectBytes("a buffer that was exposed for reading", exposed, pattern(10, len(exposed)))
}

func lossEndsPutsAndGets(j *job, origin, target *rank) {
	const n, each = 4, 1 << 20
	window, dst, src := make([]byte, 2*each), make([]byte, n*each), pattern(11, each)
	key := target.publish(window)
	origin.publish(make([]byte, each))
	for i := range n {
		operation{mtl.Accessor.Put, origin, target, src, key, 0}.start()
		operation{mtl.Accessor.Get, origin, target, dst[i*each:][:each], key, each}.start()
	}
	j.step()
	target.close()
	fill(window, 12)
	_ = j.awaitLoss(origin, target)
	fill(dst, 13)
	j.stepAWhile()
	j.expectBytes("memory that was published, after Close,", window, pattern(12, len(window)))
	j.expectBytes("the buffer of a Get, after Lost,", dst, pattern(13, len(dst)))
	j.close()
	runtime.GC() // a pin that was never released panics here
}
