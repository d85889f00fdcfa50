package coll

import (
	"cmp"
	"context"
	"errors"
	"hash/fnv"
	"slices"

	"github.com/weft-hpc/weft/datatype"
	"github.com/weft-hpc/weft/internal/errs"
	"github.com/weft-hpc/weft/internal/sys/raw"
	"github.com/weft-hpc/weft/pml"
)

// subsetContext carries the messages of every [Subset], where no collective can take them.
// [Group.takeOwnID] gives only greater ids.
const subsetContext = 1

// subsetOffer is what the first member of a subset sends down a tree to the others.
type subsetOffer struct {
	id, parent uint32
	members    uint64 // a hash of the list
	lost       int    // This is one more than the member whose loss has kept the offer from coming, or 0.
}

// Subset returns the group of some of g's ranks, in the order given. Only they call it, so it
// is not one of g's collectives. Calls that are under way at once must differ in their tags.
func Subset(ctx context.Context, g *Group, ranks []int, tag int) (*Group, error) {
	if g == nil {
		return nil, subset.wrap(errNilComm)
	}
	if err := g.checkSubset(ctx, ranks, tag); err != nil {
		return nil, subset.wrap(err)
	}
	if g.comm.MustRecord(ctx) {
		defer g.comm.Record(&ctx).End()
	}
	members := g.comm.Subset(subsetContext, ranks).Follow(g.comm)
	if g.traced {
		members.TraceCollective(kindNames[subset])
	}
	id, err := g.agreeOnSubset(ctx, members.Library(), ranks, tag)
	if err != nil {
		return nil, subset.wrap(err)
	}
	return New(g.cfg, members.Dup(id)), nil
}

func (g *Group) checkSubset(ctx context.Context, ranks []int, tag int) error {
	if ctx == nil {
		return errNilContext
	}
	if tag < 0 || tag > pml.MaxTag {
		return errs.Invalid("tag %d is not 0 to %d", tag, pml.MaxTag)
	}
	seen := make(map[int]bool, len(ranks))
	for i, rank := range ranks {
		switch {
		case rank < 0 || rank >= g.size:
			return errs.Invalid("ranks[%d] is %d, which is outside 0..%d", i, rank, g.size-1)
		case seen[rank]:
			return errs.Invalid("ranks has %d twice", rank)
		}
		seen[rank] = true
	}
	if !seen[g.rank] {
		return errs.Invalid("ranks does not have this rank, %d; only the members make the call", g.rank)
	}
	return g.checkOpen(ctx)
}

// agreeOnSubset returns the id that the first member takes.
func (g *Group) agreeOnSubset(ctx context.Context, members *pml.Comm, ranks []int, tag int) (uint32, error) {
	hash := fnv.New64a()
	_, _ = hash.Write(raw.Bytes(ranks)) // A hash takes everything.
	want := subsetOffer{parent: g.comm.Context(), members: hash.Sum64()}
	// The factor is odd and large, so that the small tags of different parents stay apart.
	tag = int((uint32(tag) + want.parent*0x9e3779b1) & pml.MaxTag)

	t, got := leaf(members.Rank(), nil), want
	t.binomial(rooted{team: &team{stride: 1, size: len(ranks), me: members.Rank(), end: len(ranks)}})
	if t.parent != nobody {
		if _, err := members.Recv(ctx, datatype.Value(&got), t.parent, tag); errors.Is(err, errs.ErrPeerLost) {
			got.lost = t.parent + 1
		} else if err != nil {
			return 0, err
		}
	} else {
		got.id = g.takeOwnID()
	}
	for _, child := range slices.Backward(t.children) {
		if err := unlessLost(members.Send(ctx, datatype.Value(&got), child.rank, tag, pml.Standard)); err != nil {
			return 0, err
		}
	}
	switch want.id = got.id; {
	case got.lost > 0 && got.lost <= len(ranks):
		return 0, awaitLoss(ctx, members, got.lost-1, tag)
	case got != want:
		return 0, errs.Invalid("rank %d and this rank disagree on the members; all must give the same ranks in the same order, "+
			"and calls that are under way at once must differ in their tags", ranks[t.parent])
	case got.id == noContext:
		return g.cfg.ids.agree(1, maximumOver(ctx, members, &t, tag))
	}
	return got.id, nil
}

// lossMark, plus the rank of a member that is lost, is greater than any value of an agreement on ids.
const lossMark = 1 << 63

// maximumOver combines values up a tree and sends the result down, by messages with one tag. The
// news of a loss takes the place of a value, so that no member waits for one that has given up.
func maximumOver(ctx context.Context, members *pml.Comm, t *tree, tag int) maximum {
	return func(value uint64) (_ uint64, err error) {
		receive := func(from int) {
			var theirs uint64
			if _, failed := members.Recv(ctx, datatype.Value(&theirs), from, tag); errors.Is(failed, errs.ErrPeerLost) {
				theirs = lossMark + uint64(from)
			} else {
				err = cmp.Or(err, failed)
			}
			value = max(value, theirs)
		}
		send := func(to int) {
			if err == nil {
				err = unlessLost(members.Send(ctx, datatype.Value(&value), to, tag, pml.Standard))
			}
		}
		for _, child := range t.children {
			receive(child.rank)
		}
		if t.parent != nobody {
			send(t.parent)
			receive(t.parent)
		}
		for _, child := range t.children {
			send(child.rank)
		}
		if err == nil && value >= lossMark {
			err = awaitLoss(ctx, members, int(value-lossMark), tag)
		}
		return value, err
	}
}

// unlessLost drops the error of a send to a lost member, whom those that wait for it will miss.
func unlessLost(err error) error {
	if errors.Is(err, errs.ErrPeerLost) {
		return nil
	}
	return err
}

// awaitLoss returns the error for a member that another has lost, once this rank's own link reports that too.
func awaitLoss(ctx context.Context, members *pml.Comm, lost, tag int) error {
	_, err := members.Probe(ctx, lost, tag)
	return cmp.Or(err, errs.ErrPeerLost)
}
