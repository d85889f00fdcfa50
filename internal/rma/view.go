package rma

import (
	"github.com/weft-hpc/weft/datatype"
	"github.com/weft-hpc/weft/internal/coll"
	"github.com/weft-hpc/weft/internal/errs"
	"github.com/weft-hpc/weft/internal/typemap"
	"github.com/weft-hpc/weft/pml"
)

// Layout says where the bytes of a view lie in the target's part.
type Layout struct {
	At    int // This is the element that is the type's origin.
	Type  *datatype.Type
	Count int
}

// PutView starts to copy the bytes of src into a rank's part, as the layout says.
func (w *Window) PutView(src datatype.Buffer, rank int, l Layout) error {
	return failed("PutView", w.startView(put, src, rank, l))
}

// GetView is [Window.PutView] in the other direction.
func (w *Window) GetView(dst datatype.Buffer, rank int, l Layout) error {
	return failed("GetView", w.startView(get, dst, rank, l))
}

func (w *Window) startView(k kind, here datatype.Buffer, rank int, l Layout) error {
	if w.profiled() {
		defer w.recordAccess(nil, rank, here.Size()).End()
	}
	if err := l.checkAgainst(here); err != nil {
		return err
	}
	a := w.direct(rank, l.At, 0)
	if a == nil {
		var err error
		if a, err = w.startRuns(k, here, rank, l); a == nil {
			return err
		}
	}
	switch there := datatype.ViewAt(a.data, l.At*w.width, l.Type, l.Count); {
	case there.Err() != nil:
		return w.outside(rank, l)
	case k == put:
		coll.CopyBuffer(there, here)
	default:
		coll.CopyBuffer(here, there)
	}
	return nil
}

func (l Layout) checkAgainst(here datatype.Buffer) error {
	if err := here.Err(); err != nil {
		return err
	}
	if err := l.Type.Err(); err != nil {
		return err
	}
	size := l.Type.Size()
	if l.Count < 0 || size > 0 && l.Count > here.Size()/size || l.Count*size != here.Size() {
		return errs.Invalid("the buffer has %d bytes, and the target's layout is %d item(s) of %d; they must be equally long", here.Size(), l.Count, size)
	}
	return nil
}

func (w *Window) outside(rank int, l Layout) error {
	return errs.Invalid("%d item(s) of the layout from index %d do not lie in rank %d's part, which has %d element(s)", l.Count, l.At, rank, w.parts[rank].length)
}

// startRuns is [Window.start] for a view. Each contiguous run at the target becomes an operation.
func (w *Window) startRuns(k kind, here datatype.Buffer, rank int, l Layout) (*area, error) {
	if rank == pml.ProcNull {
		return nil, w.checkOpen()
	}
	t, err := w.enter(rank, l.At, 0)
	if err != nil {
		return nil, err
	}
	defer w.driver.Leave()
	if t.err != nil {
		return nil, t.err
	}
	if a := t.area(); a != nil {
		return a, nil
	}
	there, origin := typemap.Of(l.Type), l.At*w.width
	if lo, hi, ok := there.Span(l.Count); !ok || lo < -origin || hi > t.part.length*w.width-origin {
		return nil, w.outside(rank, l)
	}
	r := w.record(k)
	for from := 0; from < here.Size(); from += r.size {
		at, size := there.RunAt(l.Count, from)
		r.offset, r.size = origin+at, size
		if err := t.start(r, here, from); err != nil {
			return nil, err
		}
	}
	return nil, nil
}
