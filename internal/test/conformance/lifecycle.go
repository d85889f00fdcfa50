package conformance

import (
	"errors"
	"net/netip"
	"os"
	"runtime"
	"strconv"
	"syscall"
	"time"
)

var lifecycleRules = []rule{
	{"CloseIsOneLossAndOthersGoOn", 3, closeIsOneLoss},
	{"LossWakesASleepingRank", 2, lossWakesASleepingRank},
	{"LossIsSeenThroughAFullLink", 2, lossIsSeenThroughAFullLink},
	{"APeerThatClosedBeforeContactIsLost", 2, closedBeforeContact},
	{"ConnectMayFollowTheLoss", 2, connectMayFollowTheLoss},
	{"DropIsALossAtBothEnds", 3, dropIsALossAtBothEnds},
	{"DropInAnUpcallStopsThePackets", 2, dropInAnUpcall},
	{"DropMayComeBeforeTheConnIsOpen", 2, dropBeforeOpen},
	{"NoCallWaitsForLookup", 2, noCallWaitsForLookup},
	{"AFailedLookupIsALoss", 2, badLookup(errors.New("conformance: no such address"))},
	{"AnEmptyAddressIsALoss", 2, badLookup(nil)},
	{"OneHostListensOnLoopbackOnly", 0, oneHostListensOnLoopbackOnly},
	{"CloseLeavesNothingBehind", 2, closeLeavesNothingBehind},
}

var errDropped = errors.New("conformance: dropped on purpose")

func closeIsOneLoss(j *job) {
	a, b := j.connectedPair()
	c := j.ranks[2]
	c.send(a, 8)
	j.deliver()
	b.send(a, 1, 2, 3) // these may arrive, but only in order and before the loss
	b.close()
	_ = j.awaitLoss(a, b)
	a.send(b, 8)
	a.send(c, 8)
	c.send(a, 8)
	j.deliver()
	j.stepAWhile()
}

func lossWakesASleepingRank(j *job) {
	a, b := j.connectedPair()
	j.letSleep(a)
	b.close()
	_ = j.awaitLoss(a, b)
	j.letSleep(a)
}

func lossIsSeenThroughAFullLink(j *job) {
	a, b := j.connectedPair()
	limit := a.conn(b).Limits().Packet
	flood(j, a, b, false, func(int) int { return limit })
	b.close()
	_ = j.awaitLoss(a, b)
	j.stepAWhile()
}

func closedBeforeContact(j *job) {
	a, b := j.pair()
	j.stepAWhile()
	b.close()
	a.conn(b)
	_ = j.awaitLoss(a, b)
}

func connectMayFollowTheLoss(j *job) {
	a, b := j.pair()
	b.send(a, 8)
	j.deliver()
	limits := b.conn(a).Limits()
	b.close()
	j.stepAWhile()
	if got := a.conn(b).Limits(); got != limits {
		j.Errorf("the limits are %+v, and were %+v at the other end", got, limits)
	}
	_ = j.awaitLoss(a, b)
	a.send(b, 8)
	a.conn(b).Drop(errDropped)
	j.stepAWhile()
}

func (r *rank) drop(peer *rank) {
	peer.mayBeLost = true
	r.peers[peer.self].dropped = true
	r.conn(peer).Drop(errDropped)
}

func (j *job) awaitDrop(r, peer *rank) {
	j.Helper()
	if why := j.awaitLoss(r, peer); !errors.Is(why, errDropped) {
		j.Errorf("the reason is %q, not the one given to Drop", why)
	}
	_ = j.awaitLoss(peer, r)
	j.stepAWhile()
}

func dropIsALossAtBothEnds(j *job) {
	a, b := j.connectedPair()
	b.send(a, 1, 2, 3)
	a.drop(b)
	j.awaitDrop(a, b)
	c := j.ranks[2]
	a.send(c, 8)
	c.send(a, 8)
	j.deliver()
}

func dropInAnUpcall(j *job) {
	a, b := j.connectedPair()
	a.onPacket = func(*rank) {
		if a.peers[b.self].arrived == 3 {
			a.drop(b)
		}
	}
	for range 10 {
		b.enqueue(a, packet{8, true})
	}
	b.send(a, 8)
	j.awaitDrop(a, b)
}

func dropBeforeOpen(j *job) {
	a, b := j.pair()
	a.drop(b)
	if why := j.awaitLoss(a, b); !errors.Is(why, errDropped) {
		j.Errorf("the reason is %q, not the one given to Drop", why)
	}
	b.send(a, 8)
	_ = j.awaitLoss(b, a)
}

func noCallWaitsForLookup(j *job) {
	unblock := make(chan struct{})
	j.onLookup = func(address []byte) ([]byte, error) {
		<-unblock
		return address, nil
	}
	guard := time.AfterFunc(hangTimeout/4, func() { close(unblock) })
	a, b := j.pair()
	a.send(b, 8)
	j.stepAWhile()
	if !guard.Stop() {
		j.Fatal("a call waited for Lookup, which may block")
	}
	close(unblock)
	j.deliver()
}

// A link that needs no address may deliver all the same.
func badLookup(err error) func(*job) {
	return func(j *job) {
		j.onLookup = func([]byte) ([]byte, error) { return nil, err }
		a, b := j.pair()
		b.mayBeLost = true
		a.send(b, 8)
		j.until("Lost or the packet", func() bool { return a.peers[b.self].lost != nil || b.peers[a.self].arrived == 1 })
	}
}

// descriptors maps the open descriptors to what they name.
func descriptors(j *job) map[int]string {
	entries, err := os.ReadDir("/proc/self/fd")
	if err != nil {
		j.Fatal(err)
	}
	open := map[int]string{}
	for _, e := range entries {
		if target, err := os.Readlink("/proc/self/fd/" + e.Name()); err == nil {
			fd, _ := strconv.Atoi(e.Name())
			open[fd] = target
		}
	}
	return open
}

// listensOn returns the IP address on which fd accepts connections, if it does.
func listensOn(fd int) (netip.Addr, bool) {
	if on, _ := syscall.GetsockoptInt(fd, syscall.SOL_SOCKET, syscall.SO_ACCEPTCONN); on == 1 {
		switch name, _ := syscall.Getsockname(fd); name := name.(type) {
		case *syscall.SockaddrInet4:
			return netip.AddrFrom4(name.Addr), true
		case *syscall.SockaddrInet6:
			return netip.AddrFrom16(name.Addr).Unmap(), true
		}
	}
	return netip.Addr{}, false
}

func oneHostListensOnLoopbackOnly(outer *job) {
	before := descriptors(outer)
	j := newJob(outer.T, outer.open, 2)
	defer j.close()
	j.connectedPair()
	for fd, target := range descriptors(j) {
		if addr, ok := listensOn(fd); ok && before[fd] != target && !addr.IsLoopback() {
			j.Errorf("descriptor %d listens on %v", fd, addr)
		}
	}
}

func closeLeavesNothingBehind(first *job) {
	first.connectedPair() // a library may keep what it set up on first use
	first.close()
	goroutines, files := runtime.NumGoroutine(), len(descriptors(first))

	for _, stage := range []func(*job){
		func(*job) {}, // never started
		func(j *job) { j.ranks[0].send(j.ranks[1], 8) },
		func(j *job) { j.letSleep(j.connectedPair()) },
	} {
		j := newJob(first.T, first.open, 2)
		defer j.close()
		stage(j)
		j.close()
	}
	defer func() {
		if first.Failed() {
			stacks := make([]byte, 1<<20)
			first.Logf("descriptors: %v\n%s", descriptors(first), stacks[:runtime.Stack(stacks, true)])
		}
	}()
	first.until("goroutines to end", func() bool { return runtime.NumGoroutine() <= goroutines })
	first.until("descriptors to close", func() bool { return len(descriptors(first)) <= files })
}
