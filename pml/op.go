package pml

import (
	"time"

	"github.com/weft-hpc/weft/datatype"
	"github.com/weft-hpc/weft/internal/container/list"
	"github.com/weft-hpc/weft/internal/matching"
	"github.com/weft-hpc/weft/mtl"
)

// Status describes a message. Bytes is what was sent, Stored what the buffer took.
type Status struct{ Source, Tag, Bytes, Stored int }

var (
	noStatus   = Status{Source: AnySource, Tag: AnyTag}
	nullStatus = Status{Source: ProcNull, Tag: AnyTag}
)

type role uint8

const (
	sending   role = iota
	receiving      // into a buffer
	peeking        // a probe
	claiming       // a matched probe
	sweeping       // Close's receive of whatever nobody else wants
)

type state uint8

const (
	complete state = iota

	queued      // a send whose envelope has not left
	fragmenting // an eager send with more packets to go
	offered     // a send that awaits the receiver's answer
	streaming   // a send that was cleared to go

	posted     // a receive or probe with no match yet
	assembling // a receive that awaits eager fragments
	reading    // a receive that reads the sender's memory
	cleared    // a receive that awaits the stream
)

// op is one send, receive or probe. Records are recycled, and gen tells the uses
// of one record apart.
type op struct {
	engine    *Engine // never changes, so it can be read without the lock
	gen       uint64
	ends      ends
	waiters   []*waiter
	nextSpare *op
	use
}

// use is the part of an op that starts from zero each time.
type use struct {
	role        role
	state       state
	synchronous bool
	stays       bool // a post that waits for its match
	unreported  bool // it failed, and Close must tell unless a wait does
	ticket      matching.Ticket
	id          mtl.ID
	comm        *Comm
	peer        *peer // nil while a wildcard is unmatched
	buf         datatype.Buffer
	status      Status
	err         error         // the result; before completion, why it is being withdrawn
	node        list.Node[op] // in a peer's queue, the claims or the unwaited
	done        chan struct{}
	*transfer
}

// transfer is what a message needs if it is not received whole as it is matched.
type transfer struct {
	envelope     matching.Envelope // as it came
	copied       []byte            // a claim's payload, or a buffered send's message
	buffered     bool
	manner       manner
	began        time.Duration // since the epoch, if the transfer is being timed
	exposed      bool
	key          mtl.Key
	receiver     mtl.ID // of a streaming send
	moved, total int
}

// maxSpareOps bounds the records kept after a burst.
const maxSpareOps = 1 << 15

func (e *Engine) newOp(c *Comm, r role, status Status) *op {
	e.stock()
	return e.takeOp(c, r, status)
}

// stocked reports whether an operation can start with no allocation. The paths of
// short messages ask this along with their other rare cases: Go keeps a function's
// values in registers only if they have just one call to survive.
func (e *Engine) stocked() bool { return e.spareOp != nil && !e.slots.full() }

func (e *Engine) stock() {
	if e.spareOp == nil {
		e.spareOp = &op{engine: e}
		e.spareRoom--
	}
	if e.slots.full() {
		e.slots.grow()
	}
}

// takeOp is newOp for an engine that is stocked.
func (e *Engine) takeOp(c *Comm, r role, status Status) *op {
	o := e.spareOp
	e.spareOp = o.nextSpare
	e.spareRoom++
	o.nextSpare, o.comm, o.role, o.status = nil, c, r, status
	return o
}

// settled returns an operation that ended as it began.
func (e *Engine) settled(status Status, err error) *op {
	o := e.newOp(nil, sending, status)
	if o.err = err; err != nil {
		e.unwaited.add(o)
	}
	return o
}

// turnAway returns the operation for a call that cannot or need not start, or else nil.
func (e *Engine) turnAway(invalid error, rank int) *op {
	if err := e.admit(invalid); err != nil {
		return e.settled(noStatus, err)
	}
	if rank == ProcNull {
		return e.settled(nullStatus, nil)
	}
	return nil
}

// extend gives o its transfer, if it has none yet.
func (e *Engine) extend(o *op) {
	if o.transfer == nil {
		o.transfer = e.transfers.Get()
	}
}

// complete ends a pending operation and tells whoever waits for it.
func (e *Engine) complete(o *op, err error) {
	e.slots.release(o.id)
	o.state, o.err, o.buf = complete, err, datatype.Buffer{}
	o.ends++
	if err != nil && !expected(err) {
		e.unwaited.add(o)
	}
	if len(o.waiters) > 0 || o.done != nil {
		e.announce(o)
	}
}

func (e *Engine) announce(o *op) {
	for _, w := range o.waiters {
		e.satisfy(w)
	}
	o.waiters = o.waiters[:0]
	if o.done != nil {
		close(o.done)
		e.selectors--
	}
}

// collect returns a complete operation's result and recycles its record.
func (e *Engine) collect(o *op) (Status, error) {
	status, err := o.status, o.err
	e.recycle(o)
	return status, err
}

func (e *Engine) recycle(o *op) {
	if o.unreported {
		e.unwaited.remove(o)
	}
	if o.transfer != nil {
		*o.transfer = transfer{}
		e.transfers.Put(o.transfer)
	}
	e.putOp(o)
}

// bare reports whether a complete operation succeeded and holds nothing, so that putOp
// is all of its recycling.
func (o *op) bare() bool { return o.err == nil && o.transfer == nil }

func (e *Engine) putOp(o *op) {
	o.gen++
	o.use = use{}
	if e.spareRoom > 0 {
		o.nextSpare, e.spareOp = e.spareOp, o
		e.spareRoom--
	}
}
