package pml

import (
	"time"

	"github.com/weft-hpc/weft/datatype"
	"github.com/weft-hpc/weft/internal/container/list"
	"github.com/weft-hpc/weft/internal/container/pool"
	"github.com/weft-hpc/weft/internal/matching"
	"github.com/weft-hpc/weft/internal/progress"
	"github.com/weft-hpc/weft/mtl"
)

// Status describes a message. Bytes is what was sent, and Stored is what the buffer took.
type Status struct{ Source, Tag, Bytes, Stored int }

var (
	noStatus   = Status{Source: AnySource, Tag: AnyTag}
	nullStatus = Status{Source: ProcNull, Tag: AnyTag}
)

// role is what an operation is for.
type role uint8

const (
	sending    role = iota
	receiving       // It receives into a buffer.
	probing         // It describes a message, and leaves it.
	claiming        // It is a matched probe, and takes the message for a later receive.
	measuring       // It is a probe that becomes a claim if the message is short enough to allocate.
	sweeping        // It is Close's claim of whatever no receive wants.
	discarding      // It receives a message that no call can, into no buffer.
)

// state is how far an operation has come.
type state uint8

const (
	complete  state = iota
	delegated       // A [Task] is under way. It has no id.

	queued      // A send's envelope has not left.
	fragmenting // An eager send has more packets to go.
	offered     // A send awaits the receiver's answer to its envelope.
	streaming   // A send has been told to send its data in packets.

	posted     // A receive or probe has no match yet.
	assembling // A receive awaits the fragments of an eager message.
	reading    // A receive is reading the sender's memory.
	cleared    // A receive has told the sender to stream, and awaits the data.
)

// op is one send, receive or probe. Records are reused, and gen tells their uses apart.
// A spare record is complete and has no extension; whoever takes it sets the other fields.
type op struct {
	engine      *Engine // It never changes, so it can be read without the lock.
	gen         uint64
	completions progress.Count
	role        role
	state       state
	mode        matching.Mode // of a receive or probe
	id          mtl.ID
	ticket      matching.Ticket // This names a posted operation to the transport.
	comm        *Comm
	peer        *peer // It is nil while a receive from AnySource is unmatched.
	buf         datatype.Buffer
	status      Status
	nextSpare   *op
	*extension
	recorded recordedUse
}

// extension holds the fields of an op that a short message does not need, if it succeeds
// before anybody has to sleep for it. It is nil until extend is called.
type extension struct {
	err            error         // This is the result, once the op is complete.
	withdrawReason error         // The op is being withdrawn, and this will be its error if that succeeds.
	node           list.Node[op] // This is its place in a peer's queue, in the claims, or in the unreported errors.
	waits          []*wait
	done           chan struct{} // See [Request.Done].
	task           *Task
	unreported     bool // It failed, and Close must say so unless a wait does.
	abandoned      bool // No rank can match it any more, so a wait for it gets no grace.

	sendMode     SendMode
	style        sendStyle
	envelope     matching.Envelope // A receive has the one that it matched. A send has only Kind: kindSync or kindRendezvous.
	copied       []byte            // This is a claim's payload, or a buffered send's message.
	exposed      bool              // The peer may read the buffer, with key.
	key          mtl.Key
	receiver     mtl.ID        // This is the peer's operation that a stream goes to.
	moved, total int           // These count the bytes of a message in several packets.
	movingSince  time.Duration // In a profile, this is when the peer was ready for a long message.
}

// extend gives o its extension, if it has none yet.
func (o *op) extend() {
	if o.extension == nil {
		o.extension = o.engine.extensions.Get()
	}
}

// waitsForMatch reports whether a post waits for its match, as all do but those of Iprobe and Improbe.
func (o *op) waitsForMatch() bool { return o.mode&matching.WaitForMatch != 0 }

// withdrawing reports whether a pending operation is being withdrawn.
func (o *op) withdrawing() bool { return o.extension != nil && o.withdrawReason != nil }

// failure returns the error of a complete operation.
func (o *op) failure() error {
	if o.extension == nil {
		return nil
	}
	return o.err
}

// spareOps is a chain of records to reuse. It is cheaper than a [pool.Records], and as bounded.
type spareOps struct {
	first *op
	count int
}

func (s *spareOps) take() *op {
	o := s.first
	s.first, o.nextSpare = o.nextSpare, nil // A record in use must not keep a dropped one alive.
	s.count--
	return o
}

func (s *spareOps) put(o *op) {
	o.nextSpare, s.first = s.first, o
	s.count++
}

// hasSpares reports whether an operation can become pending with no allocation.
func (e *Engine) hasSpares() bool { return e.spareOps.first != nil && !e.slots.full() }

func (e *Engine) addSpares() {
	e.spareOps.put(e.newOp())
	e.slots.reserve()
}

// newOp returns a spare or new op in the state complete. Its other fields may be stale.
func (e *Engine) newOp() *op {
	if e.spareOps.first == nil {
		return &op{engine: e}
	}
	return e.spareOps.take()
}

// completedOp returns an operation that is complete from the start.
func (e *Engine) completedOp(status Status, err error) *op {
	o := e.newOp()
	o.status, o.peer = status, nil
	if err != nil {
		o.fail(err)
	}
	return o
}

// complete ends a pending operation with no error, and tells whoever waits for it.
func (o *op) complete() {
	o.markComplete()
	if o.extension != nil {
		o.notifyWaiters()
	}
}

func (o *op) markComplete() {
	o.engine.slots.release(o.id)
	o.state, o.buf = complete, datatype.Buffer{}
	o.completions++
}

// completeWith is complete, with an error unless err is nil.
func (o *op) completeWith(err error) {
	o.complete()
	if err != nil {
		o.fail(err)
	}
}

// fail gives a complete operation its error.
func (o *op) fail(err error) {
	o.extend()
	if o.err = err; !expected(err) && !o.engine.excusesError(err) {
		o.engine.unreported.add(o)
	}
}

func (o *op) notifyWaiters() {
	driver := &o.engine.driver
	for _, w := range o.waits {
		driver.Satisfy(&w.Waiter)
	}
	o.withdrawReason, o.waits = nil, o.waits[:0]
	if o.done != nil {
		close(o.done)
		driver.Unsubscribe()
	}
}

// collect returns the error of a complete operation, and puts its record back for reuse.
// Its status can be read until the next operation starts, or the lock is released.
func (o *op) collect() error {
	if o.tryRecycle() {
		return nil
	}
	return o.collectSlowly()
}

// tryRecycle puts back a record that has no extension, if there is room for it.
func (o *op) tryRecycle() bool {
	spare := &o.engine.spareOps
	if o.extension != nil || spare.count >= pool.MaxRecords {
		return false
	}
	o.gen++
	spare.put(o)
	return true
}

func (o *op) collectSlowly() (err error) {
	e := o.engine
	if e == noEngine { // The caller may hold only another engine's lock, so nothing shared is touched.
		o.gen++
		return o.err
	}
	if x := o.extension; x != nil {
		if err = x.err; x.unreported {
			e.unreported.remove(o)
		}
		*x, o.extension = extension{waits: x.waits}, nil
		e.extensions.Put(x)
	}
	if !o.tryRecycle() {
		o.gen++
		e.slots.shrinkAfterBurst()
	}
	return err
}
