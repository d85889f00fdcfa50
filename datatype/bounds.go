package datatype

import "math"

// bounds summarizes a type map as far as the MPI standard's definitions of lower
// bound and extent need it.
type bounds struct {
	data    span // the bytes of the elements
	markers span // the least lower-bound marker and the greatest upper-bound marker
	align   int  // the strictest alignment among the elements

	lb, extent int // These follow from the fields above.
}

// span is a pair of displacements, or nothing. Markers may have hi below lo.
type span struct {
	lo, hi int
	set    bool
}

func (s span) union(o span) span {
	switch {
	case !s.set:
		return o
	case !o.set:
		return s
	}
	return span{min(s.lo, o.lo), max(s.hi, o.hi), true}
}

// spread returns what count copies of s cover, stride apart from displacement at.
func (s span) spread(at, count, stride int, m *checked) span {
	if !s.set || count == 0 {
		return span{}
	}
	last := m.mul(count-1, stride)
	return span{m.add(m.add(s.lo, at), min(last, 0)), m.add(m.add(s.hi, at), max(last, 0)), true}
}

func (s shape) bounds(m *checked) bounds {
	var all bounds
	if s.repeats == 0 {
		return all
	}
	for _, b := range s.blocks {
		if b.count > 0 {
			all.data = all.data.union(b.elem.data.spread(b.at, b.count, b.elem.extent, m))
			all.markers = all.markers.union(b.elem.markers.spread(b.at, b.count, b.elem.extent, m))
			all.align = max(all.align, b.elem.align)
		}
	}
	all.data = all.data.spread(0, s.repeats, s.stride, m)
	all.markers = all.markers.spread(0, s.repeats, s.stride, m)
	all.setExtent(m)
	return all
}

// setExtent works out lb and extent. If there are markers, they decide both, whatever the elements are.
func (b *bounds) setExtent(m *checked) {
	width := m.sub(b.data.hi, b.data.lo) // It must fit even with markers, as compiled offsets range over it.
	switch {
	case b.markers.set:
		b.lb, b.extent = b.markers.lo, m.sub(b.markers.hi, b.markers.lo)
	case b.data.set:
		b.lb, b.extent = b.data.lo, m.add(width, -width&(b.align-1))
	}
}

// checked does arithmetic and remembers whether any of it overflowed.
type checked struct{ overflowed bool }

func (m *checked) add(a, b int) int {
	sum := a + b
	m.overflowed = m.overflowed || (sum > a) != (b > 0)
	return sum
}

func (m *checked) sub(a, b int) int {
	diff := a - b
	m.overflowed = m.overflowed || (diff < a) != (b > 0)
	return diff
}

func (m *checked) mul(a, b int) int {
	product := a * b
	if a != int(int16(a)) || b != int(int16(b)) { // Small factors need no division.
		m.overflowed = m.overflowed || a != 0 && (product/a != b || a == -1 && b == math.MinInt)
	}
	return product
}
