package coll

import (
	"slices"

	"github.com/weft-hpc/weft/internal/coll/bracket"
)

// branch is a rank with the ranks lo to hi-1 of its subtree, itself among
// them. The bounds have a meaning only in a binomial tree over ordered levels.
type branch struct{ rank, lo, hi int }

// tree is this rank's place in a tree.
type tree struct {
	branch
	parent   int      // nobody at the root
	children []branch // smallest first; each adjoins those before it and this rank
}

func leaf(rank int, storage []branch) tree {
	return tree{branch: branch{rank, rank, rank + 1}, parent: nobody, children: storage[:0]}
}

// rooted is a team with one member singled out. A rank from outside the team may
// take that member's place, as a root does for the leader of its host.
type rooted struct {
	*team
	root, rootRank int
}

func (r rooted) member(i int) int {
	if i == r.root {
		return r.rootRank
	}
	return r.rank(i)
}

// holder returns the member that collects for the members lo to hi-1.
func (r rooted) holder(lo, hi int) int {
	if lo <= r.root && r.root < hi {
		return r.root
	}
	return lo
}

// binomial extends t over a team. Instead of renumbering ranks from the root, it merges
// the runs that a [bracket] does, so that any root gets its data in that order.
func (t *tree) binomial(r rooted) {
	b := bracket.New(r.size)
	leaf := b.Leaf(r.me)
	if leaf < b.Pairs && !t.merge(r, 2*leaf, 2*leaf+1, 2*leaf+2) {
		return
	}
	for width := 1; width < b.Leaves; width *= 2 {
		base := leaf &^ (2*width - 1)
		if !t.merge(r, b.First(base), b.First(base+width), b.First(base+2*width)) {
			return
		}
	}
}

// merge joins the members lo to mid-1 with those from mid to hi-1. This rank collects for
// one of the two runs, and merge reports whether it does so for both.
func (t *tree) merge(r rooted, lo, mid, hi int) bool {
	holder := r.holder(lo, hi)
	if r.me < mid {
		lo = mid
	} else {
		hi = mid
	}
	peer := branch{r.member(r.holder(lo, hi)), r.start(lo), r.start(hi)}
	if holder != r.me {
		t.parent = peer.rank
		return false
	}
	t.children = append(t.children, peer)
	t.lo, t.hi = min(t.lo, peer.lo), max(t.hi, peer.hi)
	return true
}

// longestChain is the largest team that a pipeline runs through as a chain. A
// chain has twice the bandwidth of a binary tree, but takes long to fill.
const longestChain = 8

// pipeline extends t over a team, with few children to a rank.
func (t *tree) pipeline(r rooted) {
	fanout := 1
	if r.size > longestChain {
		fanout = 2
	}
	at := (r.me - r.root + r.size) % r.size
	if at > 0 {
		t.parent = r.member(((at-1)/fanout + r.root) % r.size)
	}
	for child := at*fanout + 1; child <= (at+1)*fanout && child < r.size; child++ {
		t.children = append(t.children, branch{rank: r.member((child + r.root) % r.size)})
	}
}

type shape bool

const binomialTree, pipelineTree shape = false, true

func (t *tree) extend(s shape, r rooted) {
	if s == pipelineTree {
		t.pipeline(r)
	} else {
		t.binomial(r)
	}
}

// tree returns a tree from root that enters each of l's local teams once. It is
// valid until the next is made.
func (g *Group) tree(s shape, l *levels, root int) tree {
	t := leaf(g.rank, g.branches)
	top := rooted{&l.leaders, g.leaderOf(l, root), root}
	local := rooted{&l.local, 0, l.local.first}
	if top.root == top.me {
		local.root, local.rootRank = l.local.floor(root), root
	}
	t.extend(s, local)
	if t.parent == nobody {
		t.extend(s, top)
	}
	g.branches = t.children
	return t
}

// sendDown passes data from the root of t to every rank. A binomial tree serves its children
// one at a time, largest subtree first: to serve all at once would delay that one, and the
// others have time to spare.
func (g *Group) sendDown(t *tree, data []byte) {
	if t.parent != nobody {
		g.recv(t.parent, data)
	}
	for _, child := range slices.Backward(t.children) {
		g.send(child.rank, data)
	}
}

// confirm ends the first pass of a collective that flows to the root. Only the root
// knows whether all ranks agree, so those that follow the long algorithm wait for an
// empty message from it. Waiting has a bit for each child that does so.
func (g *Group) confirm(t *tree, waiting uint64) {
	if g.long {
		g.recv(t.parent, nil)
	}
	for i, child := range slices.Backward(t.children) {
		if waiting&(1<<i) != 0 {
			g.send(child.rank, nil)
		}
	}
}
