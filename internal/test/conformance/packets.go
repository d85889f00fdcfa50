package conformance

import "testing"

var packetRules = []rule{
	{"NamesAddressesAndLimitsAgree", 2, namesAddressesAndLimitsAgree},
	{"EverySizeArrivesWhole", 2, everySizeArrivesWhole},
	{"OrderSurvivesAFullLink", 2, orderSurvivesAFullLink},
	{"AllMayConnectAndSendAtOnce", 4, allMayConnectAndSendAtOnce},
	{"AFullConnDoesNotBlockAnother", 3, aFullConnDoesNotBlockAnother},
	{"APeerMayConnectBeforeStart", 2, aPeerMayConnectBeforeStart},
	{"HeldPacketsLeaveOnFlushOrCommit", 3, heldPacketsLeave},
	{"UpcallsMayConnectAndSend", 3, upcallsMayConnectAndSend},
	{"APacketWakesASleepingRank", 3, aPacketWakesASleepingRank},
	{"RoomWakesASleepingRank", 2, roomWakesASleepingRank},
}

// count shrinks a number for -short.
func count(n int) int {
	if testing.Short() {
		return n / 5
	}
	return n
}

// mixedSize cycles through small packets and now and then a large one.
func mixedSize(i, limit int) int {
	if i%16 == 15 {
		return limit - i%100
	}
	return 1 + i*37%min(limit, 300)
}

func namesAddressesAndLimitsAgree(j *job) {
	a, b := j.pair()
	if name := a.endpoint.Name(); name == "" || name != b.endpoint.Name() {
		j.Errorf("the names are %q and %q", name, b.endpoint.Name())
	}
	if n := len(a.endpoint.Address()); n > 160 {
		j.Errorf("the address has %d bytes", n)
	}
	limits, least := a.conn(b).Limits(), 256
	if route, ok := a.conn(b).(routeConn); ok {
		least = 128
		if route.Name() == "" {
			j.Error("the route has no name")
		}
	}
	if limits.Packet < least || limits.Eager < 0 || limits.Read < 0 || limits.Overhead < 0 {
		j.Errorf("the limits are %+v", limits)
	}
	j.connectedPair()
	if here, there := a.conn(b).Limits(), b.conn(a).Limits(); here != limits || there != limits {
		j.Errorf("the limits were %+v, and are now %+v here and %+v there", limits, here, there)
	}
}

// sizesUpTo returns every small size, and those around each power of two and the limit.
func sizesUpTo(limit int) []int {
	var sizes []int
	for n := 1; n <= min(limit, 300); n++ {
		sizes = append(sizes, n)
	}
	for n := 512; n < limit; n *= 2 {
		sizes = append(sizes, n-1, n, n+1)
	}
	for n := limit - 40; n <= limit; n++ {
		sizes = append(sizes, n)
	}
	return sizes
}

func everySizeArrivesWhole(j *job) {
	a, b := j.pair()
	a.send(b, sizesUpTo(a.conn(b).Limits().Packet)...)
	j.deliver()
	if b.peers[a.self].conn != nil {
		j.Fatal("the receiver was not meant to connect")
	}
	b.send(a, sizesUpTo(b.conn(a).Limits().Packet)...)
	j.deliver()
	j.stepAWhile()
}

// flood pauses to, and sends until the Conn stays full or has taken more than any link buffers.
func flood(j *job, from, to *rank, more bool, size func(i int) int) {
	to.paused = true
	for i, total := 0, 0; i < count(20000) && total < count(40<<20); i++ {
		from.enqueue(to, packet{size(i), more})
		total += size(i)
		for try := 0; try < 50 && from.backlog(to) > 0; try++ {
			j.step()
		}
		if from.backlog(to) > 0 {
			if j.stepAWhile(); from.backlog(to) > 0 {
				break
			}
		}
	}
	for i := range 50 {
		from.enqueue(to, packet{size(i), more})
	}
	from.send(to, 1)
}

func orderSurvivesAFullLink(j *job) {
	a, b := j.connectedPair()
	limit := a.conn(b).Limits().Packet
	for _, more := range []bool{false, true} {
		for _, size := range []func(int) int{
			func(int) int { return injectedWords },
			func(int) int { return limit },
			func(i int) int { return mixedSize(i, limit) },
		} {
			flood(j, a, b, more, size)
			b.paused = false
			j.deliver()
		}
	}
}

func allMayConnectAndSendAtOnce(j *job) {
	for i := range count(500) {
		for _, from := range j.ranks {
			for _, to := range j.ranks {
				if from != to {
					from.send(to, mixedSize(i, from.conn(to).Limits().Packet))
				}
			}
		}
	}
	j.deliver()
	j.stepAWhile()
}

func aFullConnDoesNotBlockAnother(j *job) {
	a, b := j.connectedPair()
	c, limit := j.ranks[2], a.conn(b).Limits().Packet
	flood(j, a, b, false, func(int) int { return limit })
	a.send(c, 8, a.conn(c).Limits().Packet)
	j.until("packets to the peer that polls", func() bool { return c.peers[a.self].arrived == 2 })
	b.paused = false
	j.deliver()
}

func aPeerMayConnectBeforeStart(j *job) {
	a, b := j.pair()
	b.paused = true
	a.send(b, 8, 100)
	j.stepAWhile()
	b.paused = false
	j.deliver()
}

func heldPacketsLeave(j *job) {
	a, others := j.ranks[0], j.ranks[1:]
	hold := func(n int) {
		for i := range n {
			for _, to := range others {
				a.enqueue(to, packet{mixedSize(i, a.conn(to).Limits().Packet), true})
			}
		}
		j.until("room", func() bool { return a.backlog(others[0])+a.backlog(others[1]) == 0 })
	}
	for _, n := range []int{1, 2, 3, 40, count(1000)} {
		hold(n)
		a.endpoint.Flush()
		j.deliver()

		hold(n)
		for _, to := range others {
			a.send(to, 21)
		}
		j.deliver()
	}
}

// Packets go round a ring, on which all but the first connect in an upcall.
func upcallsMayConnectAndSend(j *job) {
	left := count(1000)
	for i, r := range j.ranks {
		next := j.ranks[(i+1)%len(j.ranks)]
		r.onPacket = func(*rank) {
			if left > 0 {
				left--
				r.enqueue(next, packet{mixedSize(left, r.conn(next).Limits().Packet), left%2 == 0})
				r.endpoint.Flush()
			}
		}
	}
	for _, r := range j.ranks {
		r.start()
	}
	j.ranks[0].send(j.ranks[1], 1, 2, 3, 4, 5, 6, 7, 8)
	j.until("the ring", func() bool {
		// A packet that an upcall found no room for is committed later, and may be held.
		waiting := 0
		for i, r := range j.ranks {
			r.endpoint.Flush()
			waiting += r.backlog(j.ranks[(i+1)%len(j.ranks)])
		}
		return left == 0 && waiting == 0
	})
	j.deliver()
}

// letSleep makes ranks sleep when they are idle, and drives the job until Arm allows it.
func (j *job) letSleep(ranks ...*rank) {
	j.Helper()
	for _, r := range ranks {
		r.sleepsWhenIdle, r.armed = true, r.asleep
		j.until("Arm to say other than Busy", func() bool { return r.armed })
	}
}

func aPacketWakesASleepingRank(j *job) {
	sleeper := j.ranks[0]
	for i := range count(100) {
		j.letSleep(j.ranks...)
		from := j.ranks[1+i%2] // the first packet of each comes before any connection
		from.send(sleeper, mixedSize(i, from.conn(sleeper).Limits().Packet))
		j.deliver()
	}
}

func roomWakesASleepingRank(j *job) {
	a, b := j.pair()
	a.sleepsWhenIdle = true
	a.send(b, 8) // refused until the Conn is open
	j.deliver()
	limit := a.conn(b).Limits().Packet
	for _, size := range []int{limit, injectedWords, limit} {
		flood(j, a, b, false, func(int) int { return size })
		j.stepAWhile()
		b.paused = false
		j.deliver()
	}
}
