package launch

import (
	"errors"
	"fmt"
	"maps"
	"strconv"

	"github.com/weft-hpc/weft/internal/job/boot"
	"github.com/weft-hpc/weft/internal/job/pmi"
	"github.com/weft-hpc/weft/internal/job/spawn"
)

// phase is how far a rank has come, as its PMI requests tell.
type phase int

const (
	beforeInit phase = iota
	inInit
	inBarrier
	afterInit
	afterClose
)

// pmiServer is the state of the PMI-1 service: a key-value space and a barrier.
type pmiServer struct {
	size        int  // the ranks of its world that are on this host
	contacted   bool // Some rank has sent a request.
	values      map[string]string
	staged      map[string]string // put since the last barrier, and not yet visible
	waiting     []*rank           // the ranks in the barrier
	inFence     bool              // All of ours are, and they wait for those of other nodes.
	firstExited *rank             // the first that exited, after which no barrier can end
}

// newPMIServer is given the host of each node. If their mapping does not fit a line it is left
// out, and the ranks do without.
func newPMIServer(hosts []int, ranksEach int) pmiServer {
	s := pmiServer{size: ranksEach, values: map[string]string{pmi.ExtendedKey: "1"}, staged: map[string]string{}}
	if mapping := boot.FormatMapping(hosts, ranksEach); len(mapping) < pmi.MaxLine/2 {
		s.values[pmi.MappingKey] = mapping
	}
	return s
}

func (s *pmiServer) noteExit(r *rank) {
	if s.firstExited == nil {
		s.firstExited = r
	}
}

// A request is a rank's line, or the reason that it could not be parsed.
type request struct {
	from  *rank
	line  pmi.Line
	spawn spawn.Request // if that is the line's command
	err   error
}

type reply struct {
	cmd    string
	fields []string
}

// reply never blocks, because a rank has one request at a time.
func (r *rank) reply(cmd string, fields ...string) { r.replies <- reply{cmd, fields} }

// listenToPMI carries a rank's requests to the job's goroutine, and the replies back.
func (j *job) listenToPMI(r *rank) {
	conn := pmi.NewConn(r.pmi)
	for {
		line, children, err := conn.ReadRequest()
		if err != nil && !errors.Is(err, pmi.ErrMalformed) {
			return
		}
		select {
		case j.requests <- request{r, line, children, err}:
		case <-j.done:
			return
		}
		select {
		case answer := <-r.replies:
			_ = conn.Write(answer.cmd, answer.fields...) // the next Read fails too
		case <-r.retired:
			return
		case <-j.done:
			return
		}
	}
}

func (j *job) serve(req request) {
	r, s := req.from, req.from.server
	s.contacted = true
	if req.err != nil {
		j.failAndDisconnect(r, StatusFailure, "wrote to its %s: %v", pmi.EnvFD, req.err)
		return
	}
	switch cmd := req.line["cmd"]; cmd {
	case "init":
		if r.phase != beforeInit && j.underDebugger(r) && j.size > 1 {
			r.reply("response_to_init", "rc=-1", "msg=a rank cannot be run again by itself; quit the debugger and start the job again")
			return
		}
		r.phase = inInit
		r.reply("response_to_init", "rc=0", "pmi_version=1", "pmi_subversion=1")
	case "get_maxes":
		r.reply("maxes", "rc=0", "kvsname_max=256", "keylen_max=64", "vallen_max=1024")
	case "get_my_kvsname":
		r.reply("my_kvsname", "rc=0", "kvsname=weft")
	case "put":
		s.staged[req.line["key"]] = req.line["value"]
		r.reply("put_result", "rc=0")
	case "get":
		if value, found := s.values[req.line["key"]]; found {
			r.reply("get_result", "rc=0", "value="+value)
		} else {
			r.reply("get_result", "rc=-1", "msg=no such key")
		}
	case "barrier_in":
		r.phase = inBarrier
		s.waiting = append(s.waiting, r)
		j.checkBarrier(s)
	case pmi.CmdSpawn, pmi.CmdWatch, pmi.CmdSettle:
		j.serveSpawn(req)
	case "finalize":
		r.phase = afterClose
		r.reply("finalize_ack", "rc=0")
	case "abort":
		code, _ := strconv.Atoi(req.line["exitcode"])
		status := boot.FailureStatus(code)
		j.failAndDisconnect(r, status, "aborted the job with status %d", status)
	default:
		j.failAndDisconnect(r, StatusFailure, "sent the PMI command %.40q, which weft programs do not use: start other MPI programs with their own launcher", cmd)
	}
}

// failAndDisconnect records a rank's failure and closes its PMI socket. One that aborted
// waits for that, so its abort is on record before its exit.
func (j *job) failAndDisconnect(r *rank, status int, format string, args ...any) {
	r.disconnected = true
	j.rankFailed(failed(r, status, format, args...))
	r.pmi.Close()
}

// checkBarrier ends the barrier if it is complete, or can never be.
func (j *job) checkBarrier(s *pmiServer) {
	switch {
	case s.inFence:
	case len(s.waiting) == s.size && j.node != nil && s == &j.server:
		s.inFence = true
		j.node.startFence(s.staged)
	case len(s.waiting) == s.size:
		s.endBarrier()
	case len(s.waiting) > 0 && s.firstExited != nil:
		j.rankFailed(j.missedInit(s.firstExited))
		if j.LeaveRunning {
			s.release("rc=-1", fmt.Sprintf("msg=rank %d has exited", s.firstExited.id))
		}
	}
}

func (j *job) missedInit(r *rank) *failure {
	if j.underDebugger(r) {
		return failed(r, StatusFailure, "had not called Init when its debugger quit")
	}
	return failed(r, StatusFailure, "exited without calling Init, and the other ranks wait for it there; if it did call Init, a wrapper has dropped its PMI_FD")
}

func (s *pmiServer) endBarrier() {
	maps.Copy(s.values, s.staged)
	clear(s.staged)
	s.inFence = false
	s.release("rc=0")
}

func (s *pmiServer) release(fields ...string) {
	for _, r := range s.waiting {
		r.phase = afterInit
		r.reply("barrier_out", fields...)
	}
	s.waiting = nil
}
