package rma

import (
	"context"

	"github.com/weft-hpc/weft/datatype"
	"github.com/weft-hpc/weft/internal/container/list"
	"github.com/weft-hpc/weft/mtl"
	"github.com/weft-hpc/weft/pml"
)

// transfer is a long put or get that the link carries out by RDMA. Records are reused.
type transfer struct {
	record
	target *target
	data   []byte
	index  uint32 // in the table
	serial uint64
	node   list.Node[transfer] // in the target's list
}

// transferTable names a rank's transfers to its link.
type transferTable struct {
	all, spare []*transfer
	started    uint64
}

func (table *transferTable) take() *transfer {
	if len(table.spare) == 0 {
		x := &transfer{index: uint32(len(table.all))}
		table.all, table.spare = append(table.all, x), append(table.spare, x)
	}
	last := len(table.spare) - 1
	x := table.spare[last]
	table.spare = table.spare[:last]
	table.started++
	x.serial = table.started
	return x
}

// startTransfer reports false if the operation has to go by records.
func (t *target) startTransfer(r record, data datatype.Buffer, from int) bool {
	p := t.peer
	if r.size < p.minTransfer || p.accessor == nil || r.kind == accumulate || t.part.key == (mtl.Key{}) {
		return false
	}
	b, contiguous := data.Bytes()
	if !contiguous {
		return false
	}
	t.takeKey()
	x := p.service.transfers.take()
	x.record, x.target, x.data = r, t, b[from:from+r.size]
	t.transfers.Push(&x.node, x)
	p.transfers++
	var err error
	if r.kind == put {
		err = p.accessor.Put(x.data, t.part.key, r.offset, pml.TransferID(x.index))
	} else {
		err = p.accessor.Get(x.data, t.part.key, r.offset, pml.TransferID(x.index))
	}
	if err != nil {
		x.release()
	}
	return err == nil
}

// Done implements [pml.OneSided]. After a failure the operation goes by records instead.
func (s *service) Done(id mtl.ID, err error) {
	x := s.transfers.all[uint32(id)]
	t := x.target
	if err == nil {
		t.peer.channel.CountTransfer(x.size)
	} else if t.err == nil {
		o := t.request(x.record)
		o.data = datatype.Slice(x.data)
		t.peer.sendLater()
	}
	x.release()
	t.releaseIfLeaving()
	t.returnKeyIfDone()
	t.peer.noteProgress()
	s.wake(&t.others)
}

func (x *transfer) release() {
	t := x.target
	t.transfers.Remove(&x.node)
	t.peer.transfers--
	x.target, x.data = nil, nil
	table := &t.window.service.transfers
	table.spare = append(table.spare, x)
}

// awaitTransfers returns when those that have started so far are done, or have become records.
func (t *target) awaitTransfers(ctx context.Context) error {
	if t.transfers.Empty() {
		return nil
	}
	last := t.window.service.transfers.started
	w := t.newWaiter(ctx, forFlush, &t.others)
	defer w.release()
	return w.until(func() bool { return t.err == nil && (t.transfers.Empty() || t.transfers.First().serial > last) })
}
