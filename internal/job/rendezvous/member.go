package rendezvous

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"errors"
	"fmt"
	"net/netip"
	"os"
	"sync"
	"time"

	"github.com/weft-hpc/weft/internal/job/hang"
	"github.com/weft-hpc/weft/internal/job/monitor"
)

// Member is one process's part in a job that has started. It is safe for concurrent use.
type Member struct {
	Terms
	Index int
	// Hosts gives each member's host, numbered from 0 in the order of their first members.
	Hosts []int
	// LocalAddr is this host's address on the network by which the members met.
	LocalAddr netip.Addr

	conn        *conn
	coordinator *coordinator // nil except in member 0
	fences      chan [][]byte
	surveys     chan []hang.Report

	stopping, ended chan struct{}
	cause, outcome  monitor.Failure // set before stopping and ended, in turn, are closed

	mu      sync.Mutex
	failure monitor.Failure // the first of this member's own

	reporting sync.Mutex
	report    func() []hang.Report
}

func newMember(terms Terms, c *conn, start message, coordinator *coordinator) *Member {
	m := &Member{
		Terms: terms, Index: start.Index, LocalAddr: start.Address, conn: c, coordinator: coordinator,
		fences: make(chan [][]byte, 1), surveys: make(chan []hang.Report, 1),
		stopping: make(chan struct{}), ended: make(chan struct{}),
	}
	go m.run()
	return m
}

// FirstRank returns the lowest of this member's ranks.
func (m *Member) FirstRank() int { return m.Index * m.RanksEach }

// findHosts fills in Hosts and LocalAddr. A member on the coordinator's host may have reached
// it by loopback, and so takes the address that other hosts used.
func (m *Member) findHosts(ctx context.Context) error {
	ids, err := m.Fence(ctx, hostID())
	if err != nil {
		return err
	}
	numbers := map[string]int{}
	m.Hosts = make([]int, m.Members)
	for index, id := range ids {
		if _, seen := numbers[string(id)]; !seen {
			numbers[string(id)] = len(numbers)
		}
		m.Hosts[index] = numbers[string(id)]
	}
	if m.Hosts[m.Index] != 0 {
		m.LocalAddr = ipOf(m.conn.LocalAddr())
	}
	return nil
}

// hostID is the same for processes that can share memory: those of one kernel and network
// namespace. The host's name tells apart virtual machines that were cloned while running.
func hostID() []byte {
	boot, bootErr := os.ReadFile("/proc/sys/kernel/random/boot_id")
	namespace, namespaceErr := os.Readlink("/proc/self/ns/net")
	name, nameErr := os.Hostname()
	if errors.Join(bootErr, namespaceErr, nameErr) != nil {
		name = rand.Text() // The network reaches any rank.
	}
	id := sha256.Sum256(fmt.Append(boot, namespace, name))
	return id[:9]
}

// run reads the coordinator's messages until the job has ended for this member.
func (m *Member) run() {
	err := m.listen()
	m.conn.close()
	if err != nil {
		m.outcome = m.outcomeWithoutCoordinator(err)
	}
	if m.cause.Status == 0 && m.outcome.Status != 0 {
		m.cause = m.outcome
		close(m.stopping)
	}
	close(m.ended)
}

func (m *Member) listen() error {
	for {
		msg, err := readMessage(m.conn)
		switch {
		case err != nil:
			return err
		case msg.Kind == kindEnd:
			m.outcome = msg.Failure
			return nil
		case msg.Kind == kindStop && m.cause.Status == 0 && msg.Failure.Status != 0:
			m.cause = msg.Failure
			close(m.stopping)
		case msg.Kind == kindFence && len(msg.Data) == m.Members:
			offer(m.fences, msg.Data)
		case msg.Kind == kindReports:
			offer(m.surveys, msg.Reports)
		case msg.Kind == kindSurvey:
			go func() { m.conn.send(message{Kind: kindReports, Serial: msg.Serial, Reports: m.ownReports()}) }()
		default:
			return msg.unexpected()
		}
	}
}

func offer[T any](c chan<- T, value T) {
	select {
	case c <- value:
	default:
	}
}

// outcomeWithoutCoordinator is this member's best knowledge, once its connection has ended.
func (m *Member) outcomeWithoutCoordinator(why error) monitor.Failure {
	m.mu.Lock()
	defer m.mu.Unlock()
	switch {
	case m.cause.Status != 0:
		return m.cause
	case m.failure.Status != 0 && (m.failure.Lost == monitor.NoRank || !hungUp(why) || m.KeepGoing):
		return m.failure
	case m.KeepGoing:
		return monitor.Failure{}
	}
	return m.lossOf(0, why)
}

// Fence gives the data to all members, waits until each has done the same, and returns
// theirs by index. A member calls it once at a time, and not again after an error.
func (m *Member) Fence(ctx context.Context, data []byte) ([][]byte, error) {
	m.conn.send(message{Kind: kindFence, Data: [][]byte{data}})
	select {
	case all := <-m.fences:
		return all, nil
	case <-ctx.Done():
		return nil, context.Cause(ctx)
	case <-m.ended:
	}
	if len(m.fences) > 0 {
		return <-m.fences, nil
	}
	if m.outcome.Status == 0 {
		return nil, fmt.Errorf("%s has left the job", m.name(0))
	}
	return nil, m.outcome
}

// Fail ends the job. If the coordinator does not answer soon, it ends for this member alone.
func (m *Member) Fail(f monitor.Failure) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.failure.Status != 0 {
		return
	}
	m.failure = f
	m.conn.send(message{Kind: kindFail, Failure: f})
	go func() {
		select {
		case <-m.stopping:
		case <-m.ended:
		case <-time.After(answerTime):
			m.conn.close()
		}
	}()
}

// Leave says that this member's ranks have ended, and which of them have failed.
func (m *Member) Leave(failures ...monitor.Failure) {
	m.conn.send(message{Kind: kindLeave, Failures: failures})
}

// Stopping is closed when the job has failed. The member should then end its ranks, and leave.
func (m *Member) Stopping() <-chan struct{} { return m.stopping }

// Cause returns the failure for which the job is stopping, which may not be the one that came first.
func (m *Member) Cause() monitor.Failure {
	<-m.stopping
	return m.cause
}

// Ended is closed when [Member.Outcome] is known.
func (m *Member) Ended() <-chan struct{} { return m.ended }

// Outcome waits for the job's end, and returns its first failure. The status is 0 if there was
// none by the time that all members had left, or that member 0 closed.
func (m *Member) Outcome() monitor.Failure {
	<-m.ended
	return m.outcome
}

// Close hangs up, which fails the job unless the member has left. Member 0 first waits until
// the others have heard the outcome, for a few seconds at most.
func (m *Member) Close() {
	m.conn.sendLast(message{Kind: kindBye})
	<-m.ended
	if m.coordinator != nil {
		m.coordinator.close()
	}
}

// SetReporter names the function that gives the hang reports of this member's ranks. It is
// called once at a time, and not after SetReporter has returned with another.
func (m *Member) SetReporter(report func() []hang.Report) {
	m.reporting.Lock()
	defer m.reporting.Unlock()
	m.report = report
}

func (m *Member) ownReports() []hang.Report {
	m.reporting.Lock()
	defer m.reporting.Unlock()
	if m.report == nil {
		return hang.Absent(m.FirstRank(), m.RanksEach, hang.InInit)
	}
	return m.report()
}

// Survey returns the hang report of every rank of the job. A member calls it once at a time.
func (m *Member) Survey() []hang.Report {
	if len(m.surveys) > 0 {
		<-m.surveys // It came too late for the last call.
	}
	m.conn.send(message{Kind: kindAsk})
	select {
	case reports := <-m.surveys:
		return reports
	case <-m.ended:
	case <-time.After(2 * answerTime):
	}
	if len(m.surveys) > 0 {
		return <-m.surveys
	}
	reports := hang.Absent(0, m.Ranks(), fmt.Sprintf("cannot be asked, as %s does not answer", m.name(0)))
	copy(reports[m.FirstRank():], m.ownReports())
	return reports
}
