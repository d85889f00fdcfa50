package suite_test

import (
	"context"
	"math"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/weft-hpc/weft/datatype"
	"github.com/weft-hpc/weft/mpi"
)

var misuseScenarios = []scenario{
	{name: "BadRanksAndTagsAreNamed", ranks: 2, run: badRanksAndTagsAreNamed},
	{name: "BadBuffersAreNamedAndConsumeNothing", ranks: 2, run: badBuffersAreNamed},
	{name: "ABadHalfOfSendrecvStartsNeither", ranks: 2, run: aBadHalfOfSendrecvStartsNeither},
	{name: "AMessageIsReceivedOnce", ranks: 2, run: aMessageIsReceivedOnce},
	{name: "AnActivePersistentRequestCannotStart", ranks: 2, run: anActivePersistentRequestCannotStart},
	{name: "NilHandlesAreErrors", ranks: 1, run: nilHandlesAreErrors},
}

// everySend returns the result of each call that sends.
func everySend(t *T, c *mpi.Comm, buf mpi.Buffer, dst, tag int) map[string]error {
	errs := map[string]error{
		"Sendrecv":        errOf(c.Sendrecv(t.ctx, buf, dst, tag, mpi.Join(), mpi.ProcNull, 0)),
		"SendrecvReplace": errOf(c.SendrecvReplace(t.ctx, buf, dst, tag, mpi.ProcNull, 0)),
	}
	for _, send := range sendCalls() {
		errs[send.name] = send.call(t.ctx, c, buf, dst, tag)
	}
	return errs
}

// everyReceive returns the result of each call that receives or probes.
func everyReceive(t *T, c *mpi.Comm, src, tag int) map[string]error {
	errs := map[string]error{
		"Probe":      errOf(c.Probe(t.ctx, src, tag)),
		"Iprobe":     errOf2(c.Iprobe(src, tag)),
		"Improbe":    errOf2(c.Improbe(src, tag)),
		"RecvSlice":  errOf2(mpi.RecvSlice[byte](t.ctx, c, src, tag)),
		"RecvAppend": errOf2(mpi.RecvAppend(t.ctx, c, []byte{}, src, tag)),
	}
	for _, recv := range allRecvCalls {
		errs[recv.name] = errOf(recv.call(t.ctx, c, mpi.Slice(blank(8)), src, tag))
	}
	return errs
}

func (t *T) allAre(errs map[string]error, target error, words ...any) {
	for name, err := range errs {
		t.at("%s %v", name, words)
		t.is(err, target, words...)
	}
}

func badRanksAndTagsAreNamed(_ context.Context, t *T, world *mpi.Comm) {
	buf := mpi.Slice(blank(8))
	for _, rank := range []int{world.Size(), -1, -2, 1 << 32, math.MinInt} {
		t.allAre(everySend(t, world, buf, rank, 0), mpi.ErrInvalid, rank)
		t.allAre(everyReceive(t, world, rank, 0), mpi.ErrInvalid, rank)
	}
	for _, tag := range []int{-1, mpi.MaxTag + 1, 1<<32 + 5, math.MinInt} {
		for _, peer := range []int{0, mpi.ProcNull} {
			t.allAre(everySend(t, world, buf, peer, tag), mpi.ErrInvalid, "tag", tag)
			t.allAre(everyReceive(t, world, peer, tag), mpi.ErrInvalid, "tag", tag)
		}
	}
	t.allAre(everySend(t, world, buf, mpi.AnySource, 0), mpi.ErrInvalid)
	t.allAre(everySend(t, world, buf, 0, mpi.AnyTag), mpi.ErrInvalid)
	t.allAre(everyReceive(t, world, mpi.AnyTag, mpi.AnySource), mpi.ErrInvalid) // swapped
}

func badBuffersAreNamed(ctx context.Context, t *T, world *mpi.Comm) {
	type node struct {
		ID   int
		Name string
	}
	other, memory := 1-world.Rank(), make([]int32, 10)
	sent := world.Isend(mpi.Slice(payload(1, 8)), other, 0)
	t.probe(other, 0)
	m, err := world.Mprobe(ctx, other, 0)
	t.ok(err)
	again := world.Isend(mpi.Slice(payload(1, 8)), other, 0)
	t.probe(other, 0)
	for _, bad := range []struct {
		buf  mpi.Buffer
		word string
	}{
		{mpi.Slice([]*int{nil}), "pointer"},
		{mpi.Slice([]node{{}}), "node"},
		{mpi.Value(&[]int{1}), "[]int"},
		{mpi.Value[int](nil), "nil"},
		{mpi.View(memory, nil, 1), "nil"},
		{mpi.View(memory[:8], int32s, 9), ""},
		{mpi.View(memory, datatype.Vector(4, 2, 3, int32s), 1), ""},
		{mpi.ViewAt(memory, -1, int32s, 1), ""},
		{mpi.View(memory, int32s, -3), "-3"},
		{mpi.View(memory, datatype.Contiguous(-4, int32s), 1), "-4"},
		{mpi.View(memory, int32s, math.MaxInt/2+2), ""},
		{mpi.View(memory, datatype.Contiguous(1<<40, datatype.Contiguous(1<<40, int32s)), 1), ""},
		{mpi.Join(mpi.Slice(memory), mpi.Slice([]string{""})), "string"},
	} {
		errs := everySend(t, world, bad.buf, other, 1)
		for _, recv := range recvCalls {
			errs["receive by "+recv.name] = errOf(recv.call(ctx, world, bad.buf, other, 0))
		}
		errs["Message.Recv"] = errOf(m.Recv(ctx, bad.buf))
		errs["Message.Irecv"] = errOf(m.Irecv(bad.buf).Wait(ctx))
		t.allAre(errs, mpi.ErrInvalid, bad.word)
	}
	t.at("afterwards")
	t.is(errOf2(mpi.RecvSlice[*int](ctx, world, other, 0)), mpi.ErrInvalid, "pointer")
	require.Equal(t, make([]int32, 10), memory)
	t.status(t.wait(m.Irecv(mpi.Slice(blank(8)))), other, 0, 8)
	t.expect(other, 0, 1, 8)
	t.ok(mpi.WaitAll(ctx, sent, again))
}

func aBadHalfOfSendrecvStartsNeither(ctx context.Context, t *T, world *mpi.Comm) {
	other, out, in := 1-world.Rank(), mpi.Slice(payload(1, 8)), mpi.Slice(blank(8))
	sent := world.Isend(out, other, 0)
	t.probe(other, 0)
	t.is(errOf(world.Sendrecv(ctx, out, other, -7, in, other, 0)), mpi.ErrInvalid, -7)
	t.is(errOf(world.Sendrecv(ctx, out, other, 1, in, other, -7)), mpi.ErrInvalid, -7)
	t.is(errOf(world.SendrecvReplace(ctx, in, other, 1, 77, 0)), mpi.ErrInvalid, 77)
	t.expect(other, 0, 1, 8)
	t.wait(sent)
}

func aMessageIsReceivedOnce(ctx context.Context, t *T, world *mpi.Comm) {
	if world.Rank() == 0 {
		t.send(1, 0, 1, 8)
		t.send(1, 0, 2, 8)
		return
	}
	var taken []mpi.Message
	for seed := 1; seed <= 2; seed++ {
		m, err := world.Mprobe(ctx, 0, 0)
		t.ok(err)
		in := blank(8)
		for _, old := range append(taken, mpi.Message{}) {
			t.is(errOf(old.Recv(ctx, mpi.Slice(in))), mpi.ErrInvalid)
		}
		first := m.Irecv(mpi.Slice(in))
		t.is(errOf(m.Irecv(mpi.Slice(blank(8))).Wait(ctx)), mpi.ErrInvalid)
		t.wait(first)
		t.same(payload(seed, 8), in)
		taken = append(taken, m)
	}
}

func anActivePersistentRequestCannotStart(ctx context.Context, t *T, world *mpi.Comm) {
	other, in := 1-world.Rank(), blank(8)
	send, recv := world.SsendInit(mpi.Slice(payload(1, 8)), other, 1), world.RecvInit(mpi.Slice(in), other, 2)
	for range 2 {
		sending, receiving := send.Start(), recv.Start()
		for range 2 {
			t.is(errOf(send.Start().Wait(ctx)), mpi.ErrInvalid)
			t.is(errOf(recv.Start().Wait(ctx)), mpi.ErrInvalid)
		}
		t.barrier()
		t.expect(other, 1, 1, 8)
		t.send(other, 2, 2, 8)
		t.wait(sending)
		t.status(t.wait(receiving), other, 2, 8)
		t.barrier()
	}
}

func nilHandlesAreErrors(ctx context.Context, t *T, _ *mpi.Comm) {
	for _, c := range []*mpi.Comm{nil, {}} {
		t.allAre(everySend(t, c, mpi.Join(), 0, 0), mpi.ErrInvalid)
		t.allAre(everyReceive(t, c, 0, 0), mpi.ErrInvalid)
	}
	for _, p := range []*mpi.Persistent{nil, {}} {
		t.is(errOf(p.Start().Wait(ctx)), mpi.ErrInvalid)
	}
	r := t.fromSelf(8)
	t.is(mpi.WaitAllStatus(ctx, make([]mpi.Status, 1), r, r), mpi.ErrInvalid, "statuses")
	t.status(t.wait(r), 0, 3, 8)
}

func TestInitNamesABadChoiceAndTheGoodOnes(t *testing.T) {
	noProvider := []string{"pigeon", "tcp"}
	if len(fabrics) == 0 {
		noProvider = []string{"cgo"}
	}
	for name, bad := range map[string]struct {
		option mpi.Option
		words  []string
	}{
		"transport":   {mpi.WithTransport("pigeon"), []string{"pigeon", "shm", "fabric", "verbs"}},
		"provider":    {mpi.WithTransport("fabric:pigeon"), noProvider},
		"device":      {mpi.WithTransport("verbs:pigeon"), []string{"verbs"}},
		"protocol":    {mpi.WithSetting("PROTOCOL", "psychic"), []string{"psychic", "eager", "stream", "read"}},
		"setting":     {mpi.WithSetting("EAGER_LIMT", "1"), []string{"EAGER_LIMT", "EAGER_LIMIT"}},
		"size":        {mpi.WithSetting("CREDIT", "plenty"), []string{"CREDIT", "plenty"}},
		"negative":    {mpi.WithSetting("BSEND_POOL", "-1"), []string{"BSEND_POOL", "-1"}},
		"zero length": {mpi.WithSetting("FRAGMENT", "0"), []string{"FRAGMENT"}},
	} {
		t.Run(name, func(t *testing.T) {
			_, err := mpi.Init(t.Context(), bad.option)
			for _, word := range bad.words {
				require.ErrorContains(t, err, word)
			}
		})
	}
}
