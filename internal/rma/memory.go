package rma

import (
	"fmt"
	"slices"

	"golang.org/x/sys/unix"

	"github.com/weft-hpc/weft/internal/errs"
	"github.com/weft-hpc/weft/internal/sys/arena"
	"github.com/weft-hpc/weft/mtl"
)

// lastingSharer is an [mtl.Sharer] that can make memory for windows.
type lastingSharer interface {
	// Lasting returns a sharer whose memory can still be loaded and stored after Detach.
	Lasting() mtl.Sharer
}

func (b *builder) sharer() mtl.Sharer {
	if s, ok := b.group.Comm().Sharer().(lastingSharer); ok {
		return s.Lasting()
	}
	return nil
}

// hostRanks returns the window's ranks on this host.
func (b *builder) hostRanks() (ranks []int) {
	comm := b.w.comm
	here := b.Host(comm.WorldRank(b.w.rank))
	for rank := range comm.Size() {
		if b.Host(comm.WorldRank(rank)) == here {
			ranks = append(ranks, rank)
		}
	}
	return ranks
}

// hostSize returns the memory that the areas of some ranks take together.
func (b *builder) hostSize(ranks []int) (size int) {
	for _, rank := range ranks {
		size += sharedAreaSize(len(b.all), b.partSize(rank))
	}
	return size
}

func (b *builder) partSize(rank int) int { return b.all[rank].length * b.w.width }

// checkFits refuses what could never be backed. The kernel would map it, and kill the rank that fills it.
func checkFits(size int) error {
	var info unix.Sysinfo_t
	if unix.Sysinfo(&info) != nil {
		return nil
	}
	if has := (info.Totalram + info.Totalswap) * uint64(info.Unit); uint64(size) > has {
		return fmt.Errorf("%w: the parts on this host take %d bytes, and it has %d of memory and swap", errs.ErrNoBuffer, size, has)
	}
	return nil
}

// offer is what the first rank of a host tells the others.
type offer struct {
	key  mtl.Key
	made bool
}

// shareMemory gives all ranks of a host one piece of memory with all their areas, or gives
// it to none of them. They then send records to each other, as ranks of different hosts do.
func (b *builder) shareMemory() error {
	if !slices.ContainsFunc(b.all, func(t terms) bool { return t.canShare }) {
		return nil
	}
	var (
		memory mtl.Memory
		mine   offer
	)
	sharer, ranks := b.sharer(), b.hostRanks()
	size, first := b.hostSize(ranks), ranks[0]
	if first == b.w.rank && sharer != nil && checkFits(size) == nil {
		if made, key, err := sharer.Share(size); err == nil {
			defer sharer.Unshare(key)
			memory, mine = made, offer{key, true}
		}
	}
	offers, err := exchange(b, mine)
	if err == nil && first != b.w.rank && offers[first].made && sharer != nil {
		if attached, err := sharer.Attach(offers[first].key, size); err == nil {
			memory = attached
		}
	}
	var have []bool
	if err == nil {
		have, err = exchange(b, memory != nil)
	}
	if err == nil && !slices.ContainsFunc(ranks, func(rank int) bool { return !have[rank] }) {
		b.placeAreas(memory, ranks)
	} else if memory != nil {
		memory.Detach()
	}
	return err
}

func (b *builder) placeAreas(memory mtl.Memory, ranks []int) {
	b.w.memory, b.w.neighbors = memory, ranks
	for i, a := range b.w.areasIn(memory.Bytes()) {
		b.w.parts[ranks[i]].area.Store(a)
	}
}

// areasIn returns the area of each neighbor in the memory that they share.
func (w *Window) areasIn(memory []byte) (areas []*area) {
	for _, rank := range w.neighbors {
		size := w.parts[rank].length * w.width
		areas = append(areas, sharedArea(memory, len(w.parts), size))
		memory = memory[sharedAreaSize(len(w.parts), size):]
	}
	return areas
}

// takePrivateMemory gives this rank its area, unless it has a shared one.
func (b *builder) takePrivateMemory() error {
	w, data := b.w, b.Memory
	if w.memory != nil {
		return nil
	}
	if size := b.partSize(w.rank); !b.Lent && size > 0 {
		if err := checkFits(b.hostSize(b.hostRanks())); err != nil {
			return err
		}
		memory, err := arena.Map(size)
		if err != nil {
			return err
		}
		w.memory, data = memory, memory
	}
	w.neighbors = []int{w.rank}
	w.parts[w.rank].area.Store(privateArea(data, len(b.all)))
	return nil
}
