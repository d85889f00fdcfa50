package datatype

import "iter"

// Runs yields the displacement and length, in bytes, of each contiguous run of count items of
// t, in the order of the message. Runs that touch may come one by one. It yields nothing if t is invalid.
func (t *Type) Runs(count int) iter.Seq2[int, int] {
	return func(yield func(at, size int) bool) { t.runs(count, yield) }
}

func (t *Type) runs(count int, yield func(at, size int) bool) {
	switch {
	case t.Err() != nil || count <= 0 || t.size == 0:
	case count <= t.maxRun/t.size:
		yield(t.first, count*t.size)
	default:
		t.repeatedRuns(t.first, count, t.extent, yield)
	}
}

// runs yields those of the p that starts at displacement at, and reports whether to go on.
func (p piece) runs(at int, yield func(at, size int) bool) bool {
	switch l := p.loop; {
	case l == nil:
		return yield(at, p.size)
	case l.steps == nil:
		return l.body.repeatedRuns(at, l.count, l.stride, yield)
	}
	for _, s := range p.loop.steps {
		if !s.runs(at+s.at, yield) {
			return false
		}
	}
	return true
}

func (p piece) repeatedRuns(at, count, stride int, yield func(at, size int) bool) bool {
	for i := range count {
		if !p.runs(at+i*stride, yield) {
			return false
		}
	}
	return true
}
