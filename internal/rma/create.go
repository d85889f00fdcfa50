package rma

import (
	"context"
	"fmt"
	"reflect"
	"slices"

	"github.com/weft-hpc/weft/internal/coll"
	"github.com/weft-hpc/weft/internal/errs"
	"github.com/weft-hpc/weft/mtl"
)

// Request is what one rank asks of a new window.
type Request struct {
	Element reflect.Type
	// Refusal, if it is not nil, is why the element type cannot be used.
	Refusal error
	Length  int
	// Lent says that the part is Memory, which is the program's.
	Lent   bool
	Memory []byte
	// Host returns a number that the world ranks of one host share.
	Host func(rank int) int
}

// terms are what each rank tells all others first.
type terms struct {
	element struct {
		width, signature int
		isNumber         bool // An array of one number has that number's signature, and allows no atomics.
	}
	length   int
	lent     bool
	canShare bool
	failure  failure
}

// outcome is what each rank tells all others last.
type outcome struct {
	key     mtl.Key
	failure failure
}

// failure is what the others need to know of a rank's error.
type failure uint8

const (
	noFailure failure = iota
	badArgument
	noMemory
)

func (f failure) err(rank int) error {
	switch f {
	case noFailure:
		return nil
	case badArgument:
		return errs.Invalid("rank %d gave a negative length, or a type that holds pointers", rank)
	}
	return fmt.Errorf("%w: rank %d cannot get the memory for its part", errs.ErrNoBuffer, rank)
}

// maxPartSize keeps the sum of the parts of any host within an int.
const maxPartSize = 1 << 44

func (r *Request) check() (failure, error) {
	switch width := int(r.Element.Size()); {
	case r.Refusal != nil:
		return badArgument, r.Refusal
	case r.Length < 0:
		return badArgument, errs.Invalid("the length %d is negative", r.Length)
	case width > 0 && r.Length > maxPartSize/width:
		return noMemory, fmt.Errorf("%w: %d elements of %d bytes are more than the limit of %d bytes for a part", errs.ErrNoBuffer, r.Length, width, maxPartSize)
	}
	return noFailure, nil
}

// builder makes a window. Every rank takes the same steps, so a refusal leaves the group usable.
type builder struct {
	Request
	ctx   context.Context
	group *coll.Group
	all   []terms
	w     *Window
}

// New makes a window on the ranks of a group, together with them. If it fails on one rank, for
// its arguments or for lack of memory, it fails on all.
func New(ctx context.Context, g *coll.Group, r Request) (*Window, error) {
	b := builder{Request: r, ctx: ctx, group: g}
	if err := b.build(); err != nil {
		if r.Lent {
			return nil, failed("WindowOver", err)
		}
		return nil, failed("NewWindow", err)
	}
	return b.w, nil
}

func (b *builder) build() error {
	own, err := coll.Dup(b.ctx, b.group)
	if err != nil {
		return err
	}
	if err := b.agreeOnTerms(); err != nil {
		return err
	}
	comm := own.Comm().Follow(b.group.Comm())
	b.w = &Window{
		driver: comm.Port().Driver(), comm: comm, rank: comm.Rank(), parts: make([]part, comm.Size()),
		width: int(b.Element.Size()), kernels: kernelsOf(b.Element), holder: newHolder(comm.Rank()),
	}
	if !comm.Profiled() {
		b.w.quick = b.w.parts
	}
	b.w.group.Store(own)
	for rank := range b.all {
		b.w.parts[rank].length = b.all[rank].length
	}
	if err := b.shareMemory(); err != nil {
		return err
	}
	return b.open(b.takePrivateMemory())
}

// exchange returns the values of all ranks.
func exchange[T any](b *builder, mine T) ([]T, error) {
	all := make([]T, b.group.Comm().Size())
	return all, coll.Allgather(b.ctx, b.group, all, []T{mine})
}

func (b *builder) agreeOnTerms() (err error) {
	mine := terms{length: b.Length, lent: b.Lent, canShare: !b.Lent && b.sharer() != nil}
	var refusal error
	if mine.failure, refusal = b.check(); refusal == nil {
		e := &mine.element
		e.width, e.signature, e.isNumber = int(b.Element.Size()), coll.Signature(b.Element), kernelsOf(b.Element).find(Sum) != nil
	}
	if b.all, err = exchange(b, mine); err != nil {
		return err
	}
	if refusal != nil {
		return refusal
	}
	if rank := slices.IndexFunc(b.all, func(t terms) bool { return t.failure != noFailure }); rank >= 0 {
		return b.all[rank].failure.err(rank)
	}
	for rank, t := range b.all {
		switch {
		case t.element != mine.element:
			return errs.Invalid("the elements are %v here, and of another type on rank %d", b.Element, rank)
		case t.lent != mine.lent:
			return errs.Invalid("one of this rank and rank %d called NewWindow, and the other WindowOver", rank)
		}
	}
	return nil
}

// open starts to serve the window, and returns when all ranks do. The refusal is this rank's lack of memory.
func (b *builder) open(refusal error) error {
	w, mine := b.w, outcome{failure: noMemory}
	if refusal == nil {
		mine = outcome{key: w.register()}
	}
	outcomes, err := exchange(b, mine)
	allKnow := err == nil
	for rank := 0; err == nil && rank < len(outcomes); rank++ {
		if err = outcomes[rank].failure.err(rank); rank != w.rank {
			w.parts[rank].key = outcomes[rank].key
		}
	}
	if refusal != nil {
		return refusal
	}
	if err != nil {
		w.free(b.ctx, allKnow)
	}
	return err
}

// register lets peers reach this rank's part, and returns its key for RDMA if it has one.
func (w *Window) register() mtl.Key {
	w.driver.Enter()
	defer w.driver.Leave()
	port, own := w.comm.Port(), &w.parts[w.rank]
	w.service = serviceOf(port)
	w.service.windows[w.comm.Context()] = w
	if port.Refusal() != nil {
		return own.key // The next collective fails.
	}
	if publisher, data := port.Publisher(), w.own().data; publisher != nil && len(w.neighbors) < len(w.parts) && len(data) >= minPublished {
		if key, err := publisher.Publish(data); err == nil {
			own.key = key
		}
	}
	return own.key
}

// minPublished is the size of the shortest part that is opened to RDMA. No link prefers that to packets for less.
const minPublished = 16 << 10
