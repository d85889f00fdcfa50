package regcache

import (
	"runtime"
	"syscall"
	"testing"
	"time"
	"weak"

	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"
)

const size = 64 << 10

// A card counts the registrations of its cache.
type card struct {
	*Cache[region]
	made, open            int
	registering, closeErr error
	woken                 chan struct{}
}

type region struct {
	card    *card
	exposed bool
}

func (r region) Close() error {
	r.card.open--
	return r.card.closeErr
}

func newCard(t *testing.T) *card {
	c := &card{woken: make(chan struct{}, 1)}
	c.Cache = New(func(_ []byte, exposed bool) (region, error) {
		if c.registering == nil {
			c.made++
			c.open++
		}
		return region{c, exposed}, c.registering
	}, func() { c.woken <- struct{}{} })
	c.MaxIdle, c.MaxBytes = time.Hour, 1<<30
	t.Cleanup(func() {
		c.Close()
		require.Zero(t, c.open)
	})
	return c
}

// transfer reports whether the cache served a transfer of b.
func (c *card) transfer(b []byte, exposed bool) bool {
	e := c.Acquire(b, exposed)
	if e != nil {
		e.Release()
	}
	return e != nil
}

// admit returns a new slice that has an idle entry.
func (c *card) admit(t *testing.T) []byte {
	b := make([]byte, size)
	require.False(t, c.transfer(b, true))
	require.True(t, c.transfer(b, true))
	return b
}

func collected(p weak.Pointer[byte]) bool {
	runtime.GC()
	runtime.GC()
	return p.Value() == nil
}

func TestASliceIsRegisteredAtItsSecondUseAndNotAgain(t *testing.T) {
	c, whole := newCard(t), make([]byte, size+2)
	b := whole[1 : 1+size]
	for use := range 100 {
		require.Equal(t, use > 0, c.transfer(b, true))
	}
	require.True(t, c.transfer(b[100:200], false))
	require.False(t, c.transfer(whole[:size], true))
	require.False(t, c.transfer(whole[2:], true))
	require.Equal(t, 1, c.made)
}

func TestANewObjectAtAnOldAddressIsNotAdmitted(t *testing.T) {
	c, addresses := newCard(t), map[uintptr]bool{}
	for round := 0; len(addresses) == round; round++ {
		b := make([]byte, size)
		addresses[address(b)] = true
		require.False(t, c.transfer(b, true))
		require.True(t, collected(weak.Make(&b[0])))
	}
}

var global [size]byte

func TestOnlyTheHeapIsCached(t *testing.T) {
	mapped, err := unix.Mmap(-1, 0, size, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_PRIVATE|unix.MAP_ANON)
	require.NoError(t, err)
	defer func() { require.NoError(t, unix.Munmap(mapped)) }()
	c := newCard(t)
	for range 3 {
		require.False(t, c.transfer(mapped, true))
		require.False(t, c.transfer(global[:], true))
	}
}

func TestPeersCanReadOnlyWhatWasExposed(t *testing.T) {
	c, b := newCard(t), make([]byte, size)
	c.transfer(b, false)
	require.False(t, c.Acquire(b, false).Region.exposed)
	require.True(t, c.Acquire(b[:100], true).Region.exposed)
	require.False(t, c.Acquire(b[100:], false).Region.exposed)
}

func TestMemoryIsFreedOnlyOnceItIsDeregistered(t *testing.T) {
	for _, closeErr := range []error{nil, syscall.EIO} {
		c := newCard(t)
		c.closeErr = closeErr
		memory := weak.Make(&c.admit(t)[0])
		require.False(t, collected(memory))
		require.True(t, c.Trim())
		require.False(t, c.Trim())
		require.Equal(t, closeErr == nil, collected(memory))
	}
}

func TestIdleEntriesExpireAndBusyOnesDoNot(t *testing.T) {
	c := newCard(t)
	c.MaxIdle = time.Millisecond
	awaitOpen := func(want int) {
		for c.open > want {
			<-c.woken
			c.Poll()
		}
		require.Equal(t, want, c.open)
	}
	busy := c.Acquire(c.admit(t), true)
	c.admit(t)
	c.admit(t)
	awaitOpen(1)
	busy.Release()
	awaitOpen(0)
}

func TestAFullCacheDropsWhatHasBeenIdleLongest(t *testing.T) {
	c := newCard(t)
	c.MaxBytes = 2 * size
	first := c.admit(t)
	c.admit(t)
	c.transfer(first, true)
	third := c.admit(t)
	require.NotNil(t, c.Acquire(first, true))
	require.NotNil(t, c.Acquire(third, true))
	require.Equal(t, []int{3, 2}, []int{c.made, c.open})

	fourth := make([]byte, size)
	c.transfer(fourth, true)
	require.False(t, c.transfer(fourth, true), "all entries are in use")
}

func TestTheNumberOfEntriesIsBounded(t *testing.T) {
	c, b := newCard(t), make([]byte, 2*maxUses)
	for i := range b {
		c.transfer(b[i:][:1], true)
		require.True(t, c.transfer(b[i:][:1], true))
	}
	require.Equal(t, maxEntries, c.open)
	require.LessOrEqual(t, len(c.history), maxUses)
}

func TestARetiredEntryServesNoNewTransfer(t *testing.T) {
	c := newCard(t)
	b := c.admit(t)
	old := c.Acquire(b, true)
	c.Acquire(b, true).Retire()
	require.NotSame(t, old, c.Acquire(b, true))
	require.Equal(t, 2, c.open)
	old.Release()
	require.Equal(t, 1, c.open)
}

func TestWhatCannotBeRegisteredIsNotKept(t *testing.T) {
	c, b := newCard(t), make([]byte, size)
	c.registering = syscall.ENOMEM
	c.transfer(b, true)
	require.False(t, c.transfer(b, true))
	require.True(t, collected(weak.Make(&b[0])))
}
