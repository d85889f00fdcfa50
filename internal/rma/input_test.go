package rma

import (
	"bytes"
	"context"
	"fmt"
	"math"
	"reflect"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/weft-hpc/weft/internal/coll"
	"github.com/weft-hpc/weft/internal/errs"
	"github.com/weft-hpc/weft/internal/job/local"
	"github.com/weft-hpc/weft/internal/job/rank"
)

const (
	partSize = 64
	guard    = 0xee
)

// A pair is two ranks with a window of float32s. Each part lies between guard bytes.
type pair struct {
	ctx     context.Context
	windows [2]*Window
	memory  [2][]byte
	resume  func()
}

// newPair returns ranks of which the second is stopped until resume is called.
func newPair(t *testing.T, options ...rank.Option) *pair {
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	t.Cleanup(cancel)
	p, launcher := &pair{ctx: ctx}, local.NewJob(2)
	var ranks sync.WaitGroup
	for id := range 2 {
		launch := launcher.Launch(id)
		launch.ManualProgress = true
		option := rank.WithLaunch(launch).Then(rank.WithSetting("transport", "auto"))
		for _, o := range options {
			option = option.Then(o)
		}
		ranks.Go(func() { assert.NoError(t, p.join(t, id, option)) })
	}
	ranks.Wait()
	require.False(t, t.Failed())
	p.windows[1].driver.Lock()
	p.resume = sync.OnceFunc(p.windows[1].driver.Unlock)
	t.Cleanup(p.resume)
	return p
}

func (p *pair) join(t *testing.T, id int, o rank.Option) (err error) {
	var r rank.Rank
	if err := r.Open(p.ctx, o, func(rank int, why error) error { return fmt.Errorf("%w: %d: %w", errs.ErrPeerLost, rank, why) }); err != nil {
		return err
	}
	t.Cleanup(func() { assert.NoError(t, r.Engine.Shutdown()) })
	group := coll.New(coll.Config{
		WorldSize: 2, Host: r.Host, MaxAlloc: r.Settings.MaxAlloc, Limits: coll.DefaultLimits(),
	}, r.Engine.World())
	p.memory[id] = bytes.Repeat([]byte{guard}, 3*partSize)
	p.windows[id], err = New(p.ctx, group, Request{
		Element: reflect.TypeFor[float32](), Length: partSize / 4, Lent: true, Memory: p.memory[id][partSize : 2*partSize], Host: r.Host,
	})
	return err
}

// forge sends a packet from rank 1 to rank 0. A record for window 0 is made to name the pair's window.
func (p *pair) forge(t *testing.T, packet []byte) {
	w := p.windows[1]
	channel := w.peer(0).channel
	room := channel.Reserve(min(len(packet), channel.MaxPayload()))
	require.NotNil(t, room)
	copy(room, packet)
	for r := (record{}); len(room) > 0; {
		_, rest, err := r.decode(room)
		if err == nil && r.window == 0 {
			le.PutUint32(room[4:], w.comm.Context())
		}
		room = rest
	}
	channel.Commit()
}

// hear makes rank 0 take a packet and then a notice, and returns what became of its wait for that.
func (p *pair) hear(t *testing.T, packet []byte) error {
	p.forge(t, packet)
	p.forge(t, encoded(record{kind: notify}))
	return p.windows[0].WaitNotify(p.ctx, 1)
}

func encoded(records ...record) (packet []byte) {
	for _, r := range records {
		p := make([]byte, recordSize+min(max(r.payloadSize(), 0), 2*partSize))
		r.encode(p)
		packet = append(packet, p...)
	}
	return packet
}

var (
	writeLock = record{kind: lock, detail: uint8(writing)}

	violations = map[string]struct {
		packet []byte
		why    error
	}{
		"PutPastTheEnd":           {encoded(record{kind: put, offset: partSize - 3, size: 4}), errOutside},
		"PutBeforeTheStart":       {encoded(record{kind: put, offset: -4, size: 4}), errMalformed},
		"PutWhoseEndOverflows":    {encoded(record{kind: put, offset: math.MaxInt, size: 4}), errOutside},
		"PutLongerThanItsPacket":  {encoded(record{kind: put, size: 8})[:recordSize+7], errMalformed},
		"PutToAnotherWindow":      {encoded(record{kind: put, window: 999, size: 4}), errNoWindow},
		"GetPastTheEnd":           {encoded(record{kind: get, size: partSize + 1}), errOutside},
		"GetOfANegativeSize":      {encoded(record{kind: get, size: -1}), errMalformed},
		"AccumulatePastTheEnd":    {encoded(record{kind: accumulate, detail: uint8(Swap), offset: partSize, size: 4}), errOutside},
		"AccumulateOfHalfANumber": {encoded(record{kind: accumulate, detail: uint8(Swap), size: 6}), errOutside},
		"FetchAtTheEnd":           {encoded(record{kind: fetch, detail: uint8(Swap), offset: partSize}), errOutside},
		"FetchAcrossTwoNumbers":   {encoded(record{kind: fetch, detail: uint8(Swap), offset: 2}), errOutside},
		"BitwiseAtomicOnFloats":   {encoded(record{kind: fetch, detail: uint8(And)}), errNoAtomic},
		"UnknownAtomic":           {encoded(record{kind: accumulate, detail: 200, size: 4}), errNoAtomic},
		"UnlockWithNoLock":        {encoded(record{kind: unlock, detail: uint8(writing)}), errLockOrder},
		"UnlockInTheOtherMode":    {encoded(writeLock, record{kind: unlock, detail: uint8(reading)}), errLockOrder},
		"LockInNoMode":            {encoded(record{kind: lock}), errLockOrder},
		"TwoRequestsForTheLock":   {encoded(writeLock, writeLock, writeLock), errLockOrder},
		"DataForNoGet":            {encoded(record{kind: data, size: 4}), errUnasked},
		"GrantOfNoRequest":        {encoded(record{kind: lockAnswer, detail: uint8(granted)}), errUnasked},
		"HintAboutNoRank":         {encoded(record{kind: relay, offset: 2}), errNoRank},
		"UnknownKind":             {encoded(record{kind: kindsEnd}), errMalformed},
		"HalfARecord":             {encoded(record{kind: flush})[:recordSize-1], errMalformed},
	}
)

func TestABadRecordDropsItsSenderAndChangesNothing(t *testing.T) {
	for name, v := range violations {
		t.Run(name, func(t *testing.T) {
			p := newPair(t)
			err := p.hear(t, v.packet)
			require.ErrorIs(t, err, errs.ErrPeerLost)
			require.ErrorContains(t, err, v.why.Error())
			require.Equal(t, bytes.Repeat([]byte{guard}, 3*partSize), p.memory[0])
		})
	}
}

func TestAGoodRecordIsApplied(t *testing.T) {
	p := newPair(t)
	require.NoError(t, p.hear(t, encoded(record{kind: put, offset: partSize - 4, size: 4})))
	require.Equal(t, []byte{guard, 0, 0, 0, 0, guard}, p.memory[0][2*partSize-5:][:6])
}

// startGet has rank 0 await 8 bytes, which are to go between guard bytes.
func (p *pair) startGet(t *testing.T) (memory []byte) {
	w := p.windows[0]
	memory = bytes.Repeat([]byte{guard}, 24)
	require.NoError(t, w.Get(memory[8:16], 2, 1, 0))
	w.driver.Enter()
	defer w.driver.Leave()
	w.driver.Poll()
	return memory
}

func TestAReplyThatDoesNotFitItsGetDropsItsSender(t *testing.T) {
	for _, reply := range []record{{kind: data, size: 9}, {kind: value}, {kind: done}} {
		p := newPair(t)
		memory := p.startGet(t)
		p.forge(t, encoded(reply))
		require.ErrorContains(t, p.windows[0].Flush(p.ctx, 1), errUnasked.Error())
		require.Equal(t, bytes.Repeat([]byte{guard}, 24), memory)
	}
}

func FuzzRecords(f *testing.F) {
	for _, v := range violations {
		f.Add(v.packet)
	}
	f.Add(encoded(record{kind: data, size: 8}, writeLock, record{kind: get, size: 8}, record{kind: watch}, record{kind: closed}))
	f.Fuzz(func(t *testing.T, packet []byte) {
		p := newPair(t)
		lent := p.startGet(t)
		require.NotErrorIs(t, p.hear(t, packet), context.DeadlineExceeded)
		guards := slices.Concat(p.memory[0][:partSize], p.memory[0][2*partSize:], lent[:8], lent[16:])
		require.Equal(t, bytes.Repeat([]byte{guard}, len(guards)), guards)
	})
}
