package check

import (
	"errors"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/weft-hpc/weft/internal/job/local"
	"github.com/weft-hpc/weft/internal/job/rank"
	"github.com/weft-hpc/weft/internal/link/mem"
	"github.com/weft-hpc/weft/mpi"
	"github.com/weft-hpc/weft/mtl"
)

// A badLink passes each packet from one peer through change, and holds it for delay.
type badLink struct {
	mtl.Link
	mtl.Sink
	from   mtl.Peer
	delay  time.Duration
	change func([]byte)
	held   []heldUpcall
}

type heldUpcall struct {
	due  time.Time
	call func()
}

func (l *badLink) Start(sink mtl.Sink) {
	l.Sink = sink
	l.Link.Start(l)
}

func (l *badLink) pass(from mtl.Peer, call func()) {
	if from != l.from {
		call()
		return
	}
	l.held = append(l.held, heldUpcall{time.Now().Add(l.delay), call})
}

func (l *badLink) Packet(from mtl.Peer, p []byte) {
	if p = slices.Clone(p); from == l.from && l.change != nil {
		l.change(p)
	}
	l.pass(from, func() { l.Sink.Packet(from, p) })
}

func (l *badLink) Lost(peer mtl.Peer, why error) { l.pass(peer, func() { l.Sink.Lost(peer, why) }) }

func (l *badLink) Poll() int {
	moved := l.Link.Poll()
	for ; len(l.held) > 0 && time.Since(l.held[0].due) >= 0; moved++ {
		l.held[0].call()
		l.held = l.held[1:]
	}
	return moved
}

func (l *badLink) Arm() mtl.Rest {
	if len(l.held) > 0 {
		return min(l.Link.Arm(), mtl.Nap)
	}
	return l.Link.Arm()
}

// checkWith checks four hosts of one rank each, of which the third has the bad link.
func checkWith(t *testing.T, bad *badLink) *Report {
	const size = 4
	launcher, network := local.NewJob(size), mem.NewNetwork()
	launcher.Host = func(rank int) int { return rank }
	reports, failures := make([]*Report, size), make([]error, size)
	var ranks sync.WaitGroup
	for id := range size {
		open := func(cfg mtl.Config) (link mtl.Link, err error) {
			if link, err = network.Open(cfg); id == 2 {
				bad.Link, link = link, bad
			}
			return link, err
		}
		ranks.Go(func() {
			var self *rank.Rank
			job, err := mpi.Init(t.Context(), mpi.Option(launcher.Option(id)), mpi.WithLink(open), mpi.Option(rank.Into(&self)))
			if err == nil {
				reports[id], err = Run(t.Context(), job.World(), self, 1024)
				err = errors.Join(err, job.Close(t.Context()))
			}
			failures[id] = err
		})
	}
	ranks.Wait()
	require.NoError(t, errors.Join(failures...))
	return reports[0]
}

func TestAPairThatWasSlowedIsFound(t *testing.T) {
	const delay = 100 * time.Millisecond
	report := checkWith(t, &badLink{from: 1, delay: delay})
	require.Contains(t, summary(report.Findings), "slow-pair 1-2")
	require.False(t, report.Failed())
	require.Len(t, report.Pairs, 4)
	for _, p := range report.Pairs {
		require.Equal(t, p.Ranks == [2]int{1, 2}, p.Latency >= float64(delay.Microseconds()/2), "%+v", p)
	}
}

func TestAChangedByteIsFoundInEitherDirection(t *testing.T) {
	for from, want := range map[mtl.Peer]string{1: "wrong-data, ranks 1-2", 3: "wrong-data, ranks 2-3"} {
		message := pattern(make([]byte, 513), int(from))
		report := checkWith(t, &badLink{from: from, change: func(p []byte) {
			if strings.HasSuffix(string(p), string(message[500:])) {
				p[len(p)-1]++
			}
		}})
		require.True(t, report.Failed())
		var text strings.Builder
		require.NoError(t, report.WriteText(&text))
		require.Contains(t, text.String(), want+": Messages of 513 bytes arrived changed")
		require.Equal(t, 1, strings.Count(text.String(), "WRONG"))
	}
}
