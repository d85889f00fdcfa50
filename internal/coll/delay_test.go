package coll_test

import (
	"slices"
	"time"

	"github.com/weft-hpc/weft/mtl"
	"github.com/weft-hpc/weft/mtl/mtltest"
)

// delayedLink is the link in memory as a long network would be: each packet arrives late,
// and a rank cannot read another's memory.
type delayedLink struct {
	mtl.Link
	mtl.Sink
	delay   time.Duration
	timer   *time.Timer
	packets []delayedPacket
}

type delayedPacket struct {
	due   time.Time
	from  mtl.Peer
	bytes []byte
	lost  error // stands in place of bytes
}

func delayed(delay time.Duration) func(mtl.Config) (mtl.Link, error) {
	memory := mtltest.Memory()
	return func(cfg mtl.Config) (mtl.Link, error) {
		link, err := memory(cfg)
		return &delayedLink{Link: link, delay: delay}, err
	}
}

func (l *delayedLink) Start(sink mtl.Sink) {
	l.Sink, l.timer = sink, time.AfterFunc(l.delay, sink.Wake)
	l.Link.Start(l)
}

func (l *delayedLink) Connect(to mtl.Peer) mtl.Conn { return struct{ mtl.Conn }{l.Link.Connect(to)} }

func (l *delayedLink) Packet(from mtl.Peer, p []byte) {
	l.packets = append(l.packets, delayedPacket{due: time.Now().Add(l.delay), from: from, bytes: slices.Clone(p)})
}

func (l *delayedLink) Lost(from mtl.Peer, why error) {
	l.packets = append(l.packets, delayedPacket{due: time.Now().Add(l.delay), from: from, lost: why})
}

func (l *delayedLink) Poll() int {
	events := l.Link.Poll()
	for ; len(l.packets) > 0 && time.Until(l.packets[0].due) <= 0; events++ {
		p := l.packets[0]
		if l.packets = l.packets[1:]; p.lost != nil {
			l.Sink.Lost(p.from, p.lost)
		} else {
			l.Sink.Packet(p.from, p.bytes)
		}
	}
	return events
}

func (l *delayedLink) Arm() mtl.Rest {
	if len(l.packets) > 0 {
		l.timer.Reset(time.Until(l.packets[0].due))
	}
	return l.Link.Arm()
}
