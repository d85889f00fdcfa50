package datatype

import (
	"sort"
	"unsafe"
)

// direction lets packing and unpacking share one walk of the loop form.
type direction bool

const (
	pack   direction = false
	unpack direction = true
)

// strided is a row of places in memory, stride bytes apart.
type strided struct {
	first  unsafe.Pointer
	stride int
}

func (s strided) at(i int) unsafe.Pointer { return unsafe.Add(s.first, i*s.stride) }

func (s strided) shifted(bytes int) strided { return strided{unsafe.Add(s.first, bytes), s.stride} }

func (s strided) from(i int) strided { return s.shifted(i * s.stride) }

func (d direction) copyRun(mem unsafe.Pointer, packed []byte) {
	if d == pack {
		copy(packed, bytesAt(mem, len(packed)))
	} else {
		copy(bytesAt(mem, len(packed)), packed)
	}
}

// transfer copies between packed, which is not empty, and the bytes from off
// onwards of the p that starts at mem.
func (p piece) transfer(d direction, mem unsafe.Pointer, packed []byte, off int) {
	switch l := p.loop; {
	case l == nil:
		d.copyRun(unsafe.Add(mem, off), packed)
	case l.steps == nil:
		l.body.transferRepeated(d, strided{mem, l.stride}, packed, off)
	default:
		transferSteps(d, l.steps, mem, packed, off)
	}
}

// stepAt returns the index of the step that holds the message's byte at off.
func stepAt(steps []step, off int) int {
	return sort.Search(len(steps), func(i int) bool { return steps[i].end > off })
}

func transferSteps(d direction, steps []step, mem unsafe.Pointer, packed []byte, off int) {
	i := 0
	if off > 0 {
		i = stepAt(steps, off)
		off -= steps[i].end - steps[i].size
	}
	for ; len(packed) > 0; off = 0 {
		s := &steps[i]
		n, done := min(s.size-off, len(packed)), 1
		switch {
		case s.loop != nil:
			s.transfer(d, unsafe.Add(mem, s.at), packed[:n], off)
		case n == s.size && n == 8:
			done = copyWordSteps[[8]byte](d, steps[i:], mem, packed)
			n *= done
		case n == s.size && n == 4:
			done = copyWordSteps[[4]byte](d, steps[i:], mem, packed)
			n *= done
		default:
			d.copyRun(unsafe.Add(mem, s.at+off), packed[:n])
		}
		i, packed = i+done, packed[n:]
	}
}

// transferRepeated is transfer for a row of p: the rest of one that off cuts, then
// whole ones, then the start of one that the end of packed cuts.
func (p piece) transferRepeated(d direction, mem strided, packed []byte, off int) {
	i, off := off/p.size, off%p.size
	if off > 0 {
		n := min(p.size-off, len(packed))
		p.transfer(d, mem.at(i), packed[:n], off)
		i, packed = i+1, packed[n:]
	}
	if n := len(packed) / p.size; n > 0 {
		p.transferWhole(d, mem.from(i), strided{unsafe.Pointer(&packed[0]), p.size}, n)
		i, packed = i+n, packed[n*p.size:]
	}
	if len(packed) > 0 {
		p.transfer(d, mem.at(i), packed, 0)
	}
}

// A tile is as many items as stay in the first-level cache while each of their
// runs is copied in turn.
const (
	tileItems = 256
	tileBytes = 8192
)

// transferWhole copies n whole items of p. Interpreting a small item run by run
// would cost more than the copies do, so it interchanges the loops: each run
// is copied for a tile of items at once, by the kernel for its size.
func (p piece) transferWhole(d direction, mem, packed strided, n int) {
	switch {
	case p.loop != nil:
		tile := max(1, min(tileItems, tileBytes/p.size))
		for i := 0; i < n; i += tile {
			p.transferTile(d, mem.from(i), packed.from(i), min(tile, n-i))
		}
	case d == pack:
		copyRuns(packed, mem, n, p.size)
	default:
		copyRuns(mem, packed, n, p.size)
	}
}

func (p piece) transferTile(d direction, mem, packed strided, n int) {
	switch l := p.loop; {
	case l.steps != nil && n == 1:
		transferSteps(d, l.steps, mem.first, bytesAt(packed.first, p.size), 0)
	case l.steps != nil:
		transferTileSteps(d, l.steps, mem, packed, n)
	case n > l.count:
		for i := range l.count {
			l.body.transferWhole(d, mem.shifted(i*l.stride), packed.shifted(i*l.body.size), n)
		}
	default:
		for i := range n {
			l.body.transferWhole(d, strided{mem.at(i), l.stride}, strided{packed.at(i), l.body.size}, l.count)
		}
	}
}

// transferTileSteps takes short runs two at a time. The first pass over a tile
// waits for memory, and the second run is copied during that wait.
func transferTileSteps(d direction, steps []step, mem, packed strided, n int) {
	for i := 0; i < len(steps); i++ {
		a := &steps[i]
		mem, packed := mem.shifted(a.at), packed.shifted(a.end-a.size)
		if i+1 == len(steps) || !a.isShortRun() || !steps[i+1].isShortRun() {
			a.transferWhole(d, mem, packed, n)
			continue
		}
		i++
		b := &steps[i]
		if d == pack {
			copyPairs(packed, mem, n, &pair{sizeA: a.size, sizeB: b.size, dstB: a.size, srcB: b.at - a.at})
		} else {
			copyPairs(mem, packed, n, &pair{sizeA: a.size, sizeB: b.size, dstB: b.at - a.at, srcB: a.size})
		}
	}
}

func (p piece) isShortRun() bool { return p.loop == nil && p.size >= minPaired && p.size <= maxPaired }
