package rendezvous

import (
	"context"
	"fmt"
	"log"
	"net"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestMembersMeetInAnyOrderAndShareTheirData(t *testing.T) {
	j := newJob(t, 6)
	asked := []int{4, AnyIndex, 2, AnyIndex, AnyIndex, 0}
	var processes []*process
	for _, index := range asked {
		processes = append(processes, j.start(index))
	}
	var fencing sync.WaitGroup
	for i, p := range processes {
		m := p.joins()
		require.Contains(t, []int{m.Index, AnyIndex}, asked[i])
		require.Equal(t, make([]int, 6), m.Hosts)
		require.True(t, m.LocalAddr.IsLoopback())
		fencing.Go(func() {
			for round := range 3 {
				all, err := m.Fence(t.Context(), fmt.Append(nil, round, m.Index))
				assert.NoError(t, err)
				assert.Equal(t, fmt.Sprintf("[%d 0 %[1]d 1 %[1]d 2 %[1]d 3 %[1]d 4 %[1]d 5]", round), fmt.Sprintf("%s", all))
			}
		})
	}
	fencing.Wait()
}

func TestUnnamedMembersAreNumberedAsTheyArrive(t *testing.T) {
	j := newJob(t, 4)
	j.start(0)
	first, second := j.seat(hello{Index: AnyIndex}), j.seat(hello{Index: AnyIndex})
	named := j.seat(hello{Index: 1})
	for _, c := range []*conn{first, second, named} {
		expect(t, c, kindPing)
		c.send(message{Kind: kindPong})
	}
	require.Equal(t, []int{2, 3}, []int{expect(t, first, kindStart).Index, expect(t, second, kindStart).Index})
}

func TestAProcessAtFaultIsRefusedAndTheRestComplete(t *testing.T) {
	for want, spoil := range map[string]func(*job){
		"another token: give the whole job the same WEFT_TOKEN":          func(j *job) { j.Token += "x" },
		"expects 4 ranks, and rank 0 expects 3: give all the same":       func(j *job) { j.Members = 4 },
		"wire version 3 and rank 0 version 2: build all with one":        func(j *job) { j.Version = 3 },
		`is a "weft run --nodes": start all in the same way`:             func(j *job) { j.Nodes = true },
		"a job of 3 has no rank 3: WEFT_RANK counts from 0":              func(j *job) { j.Index = 3 },
		"rank 1 is claimed twice: give each process a WEFT_RANK of its ": func(j *job) { j.Index = 1 },
		"is in use: choose another":                                      func(j *job) { j.Index = 0 },
	} {
		t.Run(want, func(t *testing.T) {
			j := newJob(t, 3)
			first := j.start(0)
			holder := j.seat(hello{Index: 1})
			var holding sync.WaitGroup
			holding.Go(func() { finishJoining(t, holder) })
			spoiled := j
			spoiled.Index = 2
			spoil(&spoiled)
			_ = spoiled.start(spoiled.Index).fails(want)

			require.Equal(t, 2, j.start(2).joins().Index)
			first.joins()
			holding.Wait()
			holder.close()
		})
	}
}

func TestAProcessThatComesAfterTheStartIsRefused(t *testing.T) {
	j := newJob(t, 2)
	members := j.joinAll()
	_ = j.start(1).fails("rank 1 is claimed twice")
	_ = j.start(AnyIndex).fails("already has all of its 2 ranks")
	requireSuccess(t, members)
}

func TestAPortThatAnotherProgramHasIsNamed(t *testing.T) {
	j := newJob(t, 2)
	other, err := net.Listen("tcp", j.Address)
	require.NoError(t, err)
	defer other.Close()
	_ = j.start(0).fails("is in use: choose another")
}

func TestRankZeroNamesThoseThatNeverCame(t *testing.T) {
	j := newJob(t, 9)
	first := j.start(0)
	waiting := j.seat(hello{Index: 2})
	leaving := j.seat(hello{Index: 8})
	leaving.send(message{Kind: kindGiveUp})
	require.Equal(t, "ranks 1, 3-7 never came", expect(t, leaving, kindRefuse).Text)
	leaving.close()
	j.Members = 10
	_ = j.start(1).fails("expects 10")

	first.cancel()
	const want = `ranks 1, 3-7 never came; rank 8 came and left; a process was refused with "this process expects 10`
	require.Contains(t, expect(t, waiting, kindRefuse).Text, "rank 0 has given up waiting: "+want)
	waiting.close()
	require.ErrorIs(t, first.fails(want), context.Canceled)
}

func TestTheTimeoutSaysWhatWasMissing(t *testing.T) {
	j := newJob(t, 3)
	j.InitTimeout = 50 * time.Millisecond
	require.ErrorIs(t, j.start(0).fails("within 50ms (WEFT_INIT_TIMEOUT): ranks 1, 2 never came"), context.DeadlineExceeded)
	require.ErrorIs(t, j.start(1).fails("check that a process with WEFT_RANK 0 runs there"), context.DeadlineExceeded)
}

// A cancelingWriter is a log that ends a context at its first line.
type cancelingWriter struct {
	strings.Builder
	cancel context.CancelFunc
}

func (w *cancelingWriter) Write(p []byte) (int, error) {
	w.cancel()
	return w.Builder.Write(p)
}

func TestALongWaitForTheAddressIsLoggedOnce(t *testing.T) {
	defer log.SetOutput(log.Writer())
	for index, cure := range []string{"check that the address is this host's", "check that a process with WEFT_RANK 0 runs there"} {
		ctx, cancel := context.WithTimeout(t.Context(), hangGuard)
		logged := &cancelingWriter{cancel: cancel}
		log.SetOutput(logged)
		j := &joiner{Config: newJob(t, 2).Config, warnAt: time.Now()}
		j.Index = index
		require.ErrorIs(t, j.retry(ctx, nil), context.Canceled)
		j.warnOnce()
		assert.Equal(t, 1, strings.Count(logged.String(), "still trying to reach the rendezvous at "+j.Address))
		assert.Contains(t, logged.String(), "connection refused: "+cure)
	}
}

func TestAMemberThatHasGoneFreesItsPlace(t *testing.T) {
	j := newJob(t, 3)
	first := j.start(0)
	j.seat(hello{Index: 1}).close()
	j.seat(hello{Index: AnyIndex}).close()
	second, third := j.start(1), j.start(AnyIndex)
	requireSuccess(t, []*Member{first.joins(), second.joins(), third.joins()})
}

// Its host has lost power, so its connection seems whole.
func TestASilentMemberIsReplacedAndNeverCounted(t *testing.T) {
	for _, index := range []int{1, AnyIndex} {
		t.Run(fmt.Sprint(index), func(t *testing.T) {
			t.Parallel()
			j := newJob(t, 2)
			first := j.start(0)
			silent := j.seat(hello{Index: index})
			second := j.start(index)
			requireSuccess(t, []*Member{first.joins(), second.joins()})
			require.Contains(t, expect(t, silent, kindRefuse).Text, "a newer process has taken this one's place")
		})
	}
}

// lastAttempt returns a process that an earlier member 0 has admitted before it died.
func (j job) lastAttempt(index int) *process {
	security, err := tlsConfig(j.Token)
	require.NoError(j.t, err)
	a, err := listen(j.t.Context(), j.Config, security)
	require.NoError(j.t, err)
	a.start(func(c *conn) {
		defer c.close()
		_, _ = readMessage(c)
		_, _ = c.Write(message{Kind: kindAdmit}.encode())
		a.close()
	})
	p := j.start(index)
	a.running.Wait()
	return p
}

func TestARankOfTheLastAttemptIsRefusedOrReplaced(t *testing.T) {
	for _, index := range []int{1, AnyIndex} {
		j := newJob(t, 3)
		old := j.lastAttempt(index)
		first, second, third := j.start(0), j.start(index), j.start(2)
		// The old one stays only if this machine stalls for seconds.
		<-old.done
		<-second.done
		if old.err == nil {
			old, second = second, old
		}
		require.Regexp(t, "newer process|claimed twice|already has all", old.err)
		requireSuccess(t, []*Member{first.joins(), second.joins(), third.joins()})
	}
}

func TestANewProcessTakesThePlaceOfALeftover(t *testing.T) {
	j := newJob(t, 3)
	j.start(0)
	old := j.seat(hello{Index: 1, Leftover: true})
	current := j.seat(hello{Index: 1})
	require.Contains(t, expect(t, old, kindRefuse).Text, "a newer process")
	old.close()
	current.close()
}

func TestAMemberOutlastsARestartOfRankZero(t *testing.T) {
	t.Parallel()
	j := newJob(t, 2)
	old := j.lastAttempt(1)
	requireSuccess(t, []*Member{j.start(0).joins(), old.joins()})
}

func TestTheNextJobMayStartWhileThisOneEnds(t *testing.T) {
	j := newJob(t, 2)
	members := j.joinAll()
	members[1].Leave()
	members[1].Close()
	early := j.start(1)
	requireSuccess(t, members[:1])
	members[0].Close()
	requireSuccess(t, []*Member{j.start(0).joins(), early.joins()})
}
