package datatype

import "github.com/weft-hpc/weft/internal/typemap"

func init() { typemap.Of = func(t any) typemap.Map { return (*typeMap)(t.(*Type)) } }

// typeMap is a Type as a [typemap.Map].
type typeMap Type

func (t *typeMap) Span(count int) (lo, hi int, ok bool) {
	var m checked
	all := t.data.spread(0, count, t.extent, &m)
	return all.lo, all.hi, !m.overflowed
}

func (t *typeMap) RunAt(count, offset int) (at, size int) {
	if total := count * t.size; total <= t.maxRun {
		return t.first + offset, total - offset
	}
	p, at, offset := t.piece, t.first+offset/t.size*t.extent, offset%t.size
	for l := p.loop; l != nil; l = p.loop {
		if l.steps == nil {
			p, at, offset = l.body, at+offset/l.body.size*l.stride, offset%l.body.size
		} else {
			s := &l.steps[stepAt(l.steps, offset)]
			p, at, offset = s.piece, at+s.at, offset-(s.end-s.size)
		}
	}
	return at + offset, p.size - offset
}
