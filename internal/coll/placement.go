package coll

import (
	"sort"

	"github.com/weft-hpc/weft/internal/coll/bracket"
)

// team is an ascending list of ranks. Launchers place ranks at even strides, and
// such a list takes no memory.
type team struct {
	first, stride int
	list          []int32 // set only if the strides are uneven
	size          int
	me            int // this rank's index, or that of its host's leader
	end           int // the rank after the last that the team represents
}

func (t *team) rank(i int) int {
	if t.list != nil {
		return int(t.list[i])
	}
	return t.first + i*t.stride
}

// start returns the first rank that member i represents, or the end of them all.
func (t *team) start(i int) int {
	if i >= t.size {
		return t.end
	}
	return t.rank(i)
}

// around returns the rank that is d members on from this one, in a circle.
func (t *team) around(d int) int { return t.rank((t.me + d + t.size) % t.size) }

// floor returns the index of the last member that is not above rank.
func (t *team) floor(rank int) int {
	return sort.Search(t.size, func(i int) bool { return t.rank(i) > rank }) - 1
}

func (t *team) add(rank int) {
	switch {
	case t.size == 0:
		t.first = rank
	case t.size == 1:
		t.stride = rank - t.first
	case t.list != nil:
		t.list = append(t.list, int32(rank))
	case rank != t.rank(t.size):
		list := make([]int32, t.size, 2*t.size)
		for i := range list {
			list[i] = int32(t.rank(i))
		}
		t.list = append(list, int32(rank))
	}
	t.size++
	t.end = rank + 1
}

// butterfly is a member's part in a team that is cut down to a power of two: the first
// members form pairs, and the lower of each pair acts for both.
type butterfly struct {
	paired   bool
	other    int   // the other rank of its pair
	partners []int // the ranks whose indexes differ from its own in one bit, lowest bit first
}

func newButterfly(t *team) butterfly {
	shape := bracket.New(t.size)
	me := shape.Leaf(t.me)
	b := butterfly{paired: me < shape.Pairs}
	if b.paired {
		b.other = t.rank(t.me ^ 1)
	}
	for bit := 1; bit < shape.Leaves; bit *= 2 {
		b.partners = append(b.partners, t.rank(shape.First(me^bit)))
	}
	return b
}

// levels divides the ranks into local teams, each led by its lowest rank.
type levels struct {
	local     team // the team that this rank is in
	leaders   team
	localTree tree      // over local, from its leader
	butterfly butterfly // over leaders
}

func (l *levels) leads() bool { return l.local.me == 0 }

// folds reports whether this rank has steps to take before and after the butterfly.
func (l *levels) folds() bool { return l.local.size > 1 || l.butterfly.paired }

// placement is how a communicator's ranks lie on hosts. It never changes.
type placement struct {
	// flat makes every rank its own leader.
	flat *levels
	// hosts has a leader for each host. It is flat if that would save nothing.
	hosts *levels
	// ordered is hosts if each holds one run of ranks, and otherwise flat. Its
	// leaders can combine and join data in rank order.
	ordered *levels
}

func newPlacement(rank, size int, host func(rank int) int) *placement {
	flat := &levels{
		local:     team{first: rank, size: 1, end: rank + 1},
		leaders:   team{stride: 1, size: size, me: rank, end: size},
		localTree: leaf(rank, nil),
	}
	hosts, runs := byHost(rank, size, host)
	flat.butterfly, hosts.butterfly = newButterfly(&flat.leaders), newButterfly(&hosts.leaders)
	switch n := hosts.leaders.size; {
	case n == 1 || n == size:
		return &placement{flat: flat, hosts: flat, ordered: flat}
	case n < runs:
		return &placement{flat: flat, hosts: hosts, ordered: flat}
	}
	return &placement{flat: flat, hosts: hosts, ordered: hosts}
}

// byHost groups the ranks by host, and counts the runs of ranks that share one.
func byHost(rank, size int, host func(rank int) int) (l *levels, runs int) {
	l = new(levels)
	seen := map[int]bool{}
	here, previous := host(rank), 0
	for r := range size {
		h := host(r)
		if r == 0 || h != previous {
			runs++
			if !seen[h] {
				seen[h] = true
				l.leaders.add(r)
			}
		}
		if h == here {
			l.local.add(r)
		}
		previous = h
	}
	l.local.me = l.local.floor(rank)
	l.leaders.me, l.leaders.end = l.leaders.floor(l.local.first), size
	l.localTree = leaf(rank, nil)
	l.localTree.binomial(rooted{&l.local, 0, l.local.first})
	return l, runs
}

// leaderOf returns the index among l's leaders of the one that represents rank.
func (g *Group) leaderOf(l *levels, rank int) int {
	if l == g.place.ordered || l == g.place.flat {
		return l.leaders.floor(rank)
	}
	i, host := 0, g.host(rank)
	for g.host(l.leaders.rank(i)) != host {
		i++
	}
	return i
}
