package coll

import (
	"github.com/weft-hpc/weft/datatype"
	"github.com/weft-hpc/weft/pml"
)

// maxPeers is how many ranks a step addresses where a collective addresses all of them. It
// bounds the memory of a step, and the messages that can arrive before their receives.
const maxPeers = 256

// transfers is a step with any number of sends and receives. They are listed first, and
// [Group.transfer] then starts them all before it waits.
type transfers struct {
	sends, recvs []pml.Transfer
	started      bool // [Group.startTransfer] has been called.
	takesShorter bool // A message need not fill its buffer.
}

func (t *transfers) addSend(to int, out datatype.Buffer) {
	if to != nobody {
		t.sends = append(t.sends, pml.Transfer{Rank: to, Buffer: out})
	}
}

func (t *transfers) addRecv(from int, in datatype.Buffer) {
	if from != nobody {
		t.recvs = append(t.recvs, pml.Transfer{Rank: from, Buffer: in})
	}
}

// transferIfFull takes the step once it addresses maxPeers ranks.
func (g *Group) transferIfFull() {
	if max(len(g.sends), len(g.recvs)) >= maxPeers {
		g.transfer()
	}
}

// startTransfer starts the step that has been listed, which transfer must then end.
func (g *Group) startTransfer() {
	g.started = true
	g.library.StartTransfers(g.sends, g.tag(), g.recvs)
}

// transfer takes the step that has been listed. It returns a bit for each of the first 64
// receives whose sender follows the long algorithm.
func (g *Group) transfer() (long uint64) {
	if !g.halted && len(g.sends)+len(g.recvs) > 0 {
		long = g.transferAndCheck()
	}
	clear(g.sends)
	clear(g.recvs)
	g.sends, g.recvs, g.started, g.takesShorter = g.sends[:0], g.recvs[:0], false, false
	return long
}

func (g *Group) transferAndCheck() (long uint64) {
	tag := g.tag()
	if !g.ok() {
		tag = g.report.tag(g.long)
		for i := range g.sends {
			g.sends[i].Buffer = datatype.Buffer{}
		}
	}
	if peer, err := g.awaitAll(tag); err != nil {
		g.halt(err, peer, nobody)
		return 0
	}
	for i := range g.recvs {
		r := &g.recvs[i]
		size := r.Buffer.Size()
		if g.takesShorter {
			size = min(size, r.Status.Bytes)
		}
		if r.Status.Tag != tag || r.Status.Bytes != size {
			g.examine(nobody, r.Rank, r.Status, size, nil)
		}
		long |= uint64(r.Status.Tag&longBit) << i
	}
	return long
}

func (g *Group) awaitAll(tag int) (peer int, err error) {
	if g.started {
		return g.library.FinishTransfers(g.ctx, g.sends, g.recvs)
	}
	return g.library.TransferAll(g.ctx, g.sends, tag, g.recvs)
}
