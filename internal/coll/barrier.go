package coll

import "context"

// Barrier returns once every rank has called it.
func Barrier(ctx context.Context, g *Group) error {
	return g.call(ctx, barrier, nil, noArguments)
}

func noArguments(*call) error { return nil }

// barrier also tells every rank whether any has failed.
func (g *Group) barrier() {
	l := g.place.hosts
	for _, child := range l.localTree.children {
		g.recv(child.rank, nil)
	}
	if l.leads() {
		g.disseminate(&l.leaders)
	} else {
		g.send(l.localTree.parent, nil)
	}
	g.sendDown(&l.localTree, nil)
}

// disseminate is the dissemination barrier: every member hears from every other, directly
// or through others.
func (g *Group) disseminate(t *team) {
	for d := 1; d < t.size; d *= 2 {
		g.exchange(t.around(d), nil, t.around(-d), nil)
	}
}
