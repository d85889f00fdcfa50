package conformance

import (
	"bytes"
	"runtime"
	"syscall"

	"github.com/weft-hpc/weft/mtl"
)

var remoteRules = []rule{
	{"ReadsAreExactAtAnySizeAndAlignment", 2, withRemote(readsAreExact)},
	{"AReadMayTakeOnlyTheStart", 2, withRemote(aReadMayTakeOnlyTheStart)},
	{"ManyReadsMayRunBothWays", 2, withRemote(manyReadsMayRunBothWays)},
	{"ReadOnlyMemoryCanBeExposed", 2, withRemote(readOnlyMemoryCanBeExposed)},
	{"RegisteredMemoryCanBeRead", 2, withRemote(registeredMemoryCanBeRead)},
	{"ExposeKeepsTheBufferAlive", 2, withRemote(exposeKeepsTheBufferAlive)},
	{"ReadsFinishBetweenSleepingRanks", 2, withRemote(readsFinishBetweenSleepingRanks)},
	{"ARevokedKeyEndsTheRead", 2, withRemote(badKey(func(k mtl.Key) mtl.Key { return k }))},
	{"AZeroKeyEndsTheRead", 2, withRemote(badKey(func(mtl.Key) mtl.Key { return mtl.Key{} }))},
	{"AWrongKeyEndsTheRead", 2, withRemote(badKey(func(k mtl.Key) mtl.Key { return mtl.Key{^k[0], ^k[1], ^k[2], ^k[3]} }))},
	{"LossEndsReadsAndFreesTheirBuffers", 2, withRemote(lossEndsReads)},
}

// tries bounds how often a Remote may fail, as it is allowed to, before it must work.
const tries = 50

// A pending is a read, a put or a get that has been started.
type pending struct {
	peer  mtl.Peer
	ended bool
	err   error
}

// Done implements [mtl.Sink].
func (r *rank) Done(id mtl.ID, err error) {
	r.upcall("Done", r.polling)
	p := r.transfers[id]
	if p == nil {
		r.job.Errorf("rank %d: Done(%#x, %v) for no transfer under way", r.self, id, err)
		return
	}
	delete(r.transfers, id)
	p.ended, p.err = true, err
	if r.onDone != nil {
		r.onDone(err)
	}
}

func withRemote(check func(j *job, reader, owner *rank)) func(*job) {
	return func(j *job) {
		a, b := j.connectedPair()
		if a.conn(b).Remote() == nil {
			j.skipGroup("the peer's memory cannot be read")
		}
		check(j, a, b)
	}
}

func (r *rank) expose(to *rank, b []byte) (key mtl.Key) {
	var err error
	for range tries {
		if key, err = r.conn(to).Remote().Expose(b); err == nil {
			return key
		}
	}
	r.job.Fatalf("Expose of %d bytes keeps failing: %v", len(b), err)
	return key
}

func (r *rank) startRead(from *rank, dst []byte, key mtl.Key) *pending {
	return r.begin(from, func(id mtl.ID) error { return r.conn(from).Remote().Read(dst, key, id) })
}

// begin calls start with a new id, and awaits its Done unless it fails at once.
func (r *rank) begin(peer *rank, start func(mtl.ID) error) *pending {
	id, p := r.newID(), &pending{peer: peer.self}
	if p.err = start(id); p.err != nil {
		p.ended = true
	} else {
		r.transfers[id] = p
	}
	return p
}

// A transfer reads src, or its start, into dst.
type transfer struct {
	reader, owner *rank
	dst, src      []byte
	key           mtl.Key
	read          *pending
}

// transfer runs all at once, repeats those that fail, and checks the data.
func (j *job) transfer(all ...*transfer) {
	j.Helper()
	for _, x := range all {
		x.key = x.owner.expose(x.reader, x.src)
	}
	j.finish(all...)
}

func (j *job) finish(all ...*transfer) {
	j.Helper()
	for _, x := range all {
		x.read = x.reader.startRead(x.owner, x.dst, x.key)
	}
	for _, x := range all {
		for try := 1; ; try++ {
			j.until("Done", func() bool { return x.read.ended })
			if x.read.err == nil {
				break
			}
			if try == tries {
				j.Fatalf("Read of %d bytes keeps failing: %v", len(x.dst), x.read.err)
			}
			x.read = x.reader.startRead(x.owner, x.dst, x.key)
		}
		if !bytes.Equal(x.dst, x.src[:len(x.dst)]) {
			j.Errorf("Read of %d bytes from %d gave other data", len(x.dst), len(x.src))
		}
		x.owner.conn(x.reader).Remote().Revoke(x.key)
	}
}

// guarded returns n bytes at an odd address, and a check of the bytes around them.
func guarded(j *job, n int) (b []byte, check func()) {
	const guard = 67
	whole, want := pattern(-1, guard+n+guard), pattern(-1, guard+n+guard)
	return whole[guard : guard+n], func() {
		if !bytes.Equal(whole[:guard], want[:guard]) || !bytes.Equal(whole[guard+n:], want[guard+n:]) {
			j.Errorf("a transfer wrote outside a buffer of %d bytes", n)
		}
	}
}

func readsAreExact(j *job, reader, owner *rank) {
	for _, n := range []int{1, 7, 4095, 4096, 4097, 65537, 1 << 20, 9<<20 + 13} {
		dst, check := guarded(j, n)
		j.transfer(&transfer{reader: reader, owner: owner, dst: dst, src: pattern(n, n+3)[3:]})
		check()
	}
}

func aReadMayTakeOnlyTheStart(j *job, reader, owner *rank) {
	src := pattern(1, 1<<20)
	for _, n := range []int{1, 5000, len(src) - 1} {
		dst, check := guarded(j, n)
		j.transfer(&transfer{reader: reader, owner: owner, dst: dst, src: src})
		check()
	}
}

// The exposures overlap, and there are more reads than a device's queue holds.
func manyReadsMayRunBothWays(j *job, a, b *rank) {
	src := pattern(2, 1<<16)
	var all []*transfer
	for i := range count(1500) {
		part := src[i : i+1+i*131%9000]
		all = append(all,
			&transfer{reader: a, owner: b, dst: make([]byte, len(part)), src: part},
			&transfer{reader: b, owner: a, dst: make([]byte, len(part)), src: part})
		a.send(b, 8)
	}
	j.transfer(all...)
	j.deliver()
}

// mapped returns memory outside the heap that outlives the job.
func mapped(j *job, seed, n int) []byte {
	b, err := syscall.Mmap(-1, 0, n, syscall.PROT_READ|syscall.PROT_WRITE, syscall.MAP_PRIVATE|syscall.MAP_ANON)
	if err != nil {
		j.Fatal(err)
	}
	j.Cleanup(func() { _ = syscall.Munmap(b) })
	fill(b, seed)
	return b
}

func readOnlyMemoryCanBeExposed(j *job, reader, owner *rank) {
	src := mapped(j, 3, 1<<18)
	if err := syscall.Mprotect(src, syscall.PROT_READ); err != nil {
		j.Fatal(err)
	}
	j.transfer(&transfer{reader: reader, owner: owner, dst: make([]byte, len(src)), src: src})
}

// register registers b if the endpoint is an [mtl.Registrar].
func (r *rank) register(b []byte) {
	if registrar, ok := r.endpoint.(mtl.Registrar); ok {
		if err := registrar.Register(b); err != nil {
			r.job.Fatal(err)
		}
	}
}

func registeredMemoryCanBeRead(j *job, reader, owner *rank) {
	dst, src := mapped(j, 4, 1<<18), mapped(j, 5, 1<<18)
	reader.register(dst)
	owner.register(src)
	j.transfer(&transfer{reader: reader, owner: owner, dst: dst, src: src})
	j.transfer(&transfer{reader: reader, owner: owner, dst: dst[11:9000], src: src[70001:]})
	j.transfer(&transfer{reader: owner, owner: reader, dst: src[5:50000], src: dst[100000:]})
}

func exposeKeepsTheBufferAlive(j *job, reader, owner *rank) {
	const n = 1 << 16
	key := owner.expose(reader, pattern(6, n))
	runtime.GC()
	var replacements [][]byte
	for range 64 {
		replacements = append(replacements, pattern(7, n))
	}
	j.finish(&transfer{reader: reader, owner: owner, dst: make([]byte, n), src: pattern(6, n), key: key})
	runtime.KeepAlive(replacements)
}

func readsFinishBetweenSleepingRanks(j *job, reader, owner *rank) {
	for _, n := range []int{100, 3 << 20} {
		x := &transfer{reader: reader, owner: owner, dst: make([]byte, n), src: pattern(n, n)}
		x.key = owner.expose(reader, x.src)
		j.letSleep(reader, owner)
		j.finish(x)
	}
}

// Whether a read with a bad key only fails, or also ends the connection, is the link's choice.
func badKey(corrupt func(mtl.Key) mtl.Key) func(*job, *rank, *rank) {
	return func(j *job, reader, owner *rank) {
		owner.mayBeLost = true
		src := pattern(8, 5000)
		key := owner.expose(reader, src)
		owner.conn(reader).Remote().Revoke(key)
		dst, check := guarded(j, len(src))
		rd := reader.startRead(owner, dst, corrupt(key))
		j.until("Done or Lost", func() bool { return rd.ended })
		j.stepAWhile()
		check()
		runtime.KeepAlive(src)
	}
}

func lossEndsReads(j *job, reader, owner *rank) {
	const n, each = 8, 1 << 20
	dst, src := make([]byte, n*each), pattern(9, each)
	reader.expose(owner, src)
	for i := range n {
		reader.startRead(owner, dst[i*each:][:each], owner.expose(reader, src))
	}
	j.step()
	owner.close()
	_ = j.awaitLoss(reader, owner)
	fill(dst, 10)
	j.stepAWhile()
	if !bytes.Equal(dst, pattern(10, len(dst))) {
		j.Error("a read wrote to its buffer after Lost")
	}
	j.close()
	runtime.GC() // a pin that was never released panics here
}
