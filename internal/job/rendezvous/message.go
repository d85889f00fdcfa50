package rendezvous

import (
	"bytes"
	"encoding/binary"
	"encoding/json"
	"fmt"
	"io"
	"net/netip"

	"github.com/weft-hpc/weft/internal/job/hang"
	"github.com/weft-hpc/weft/internal/job/monitor"
)

// A kind says what a message means, and which of its fields count.
type kind string

// A member sends these.
const (
	kindHello  kind = "hello"  // Hello: it asks for a place.
	kindPong   kind = "pong"   // It is still there.
	kindGiveUp kind = "giveup" // It will wait no longer for the start, and asks who is missing.
	kindFail   kind = "fail"   // Failure: the job must end.
	kindLeave  kind = "leave"  // Failures: its ranks have ended, and these have failed.
	kindAsk    kind = "ask"    // It wants every rank's hang report.
	kindBye    kind = "bye"    // It wants to hear nothing more.
)

// The coordinator sends these.
const (
	kindRefuse kind = "refuse" // Text: the member will not be part of the job.
	kindAdmit  kind = "admit"  // The member may wait for the start.
	kindPing   kind = "ping"   // Is the member still there?
	kindStart  kind = "start"  // Index, Address: all members have come.
	kindSurvey kind = "survey" // Serial: what do the member's ranks wait for?
	kindStop   kind = "stop"   // Failure: the member is to end its ranks, and then leave.
	kindEnd    kind = "end"    // Failure: the job's outcome, with a status of 0 if all went well.
)

// Both send these: a member its own part, and the coordinator those of all.
const (
	kindFence   kind = "fence"   // Data
	kindReports kind = "reports" // Serial, Reports
)

// A message travels as JSON, after its length in four bytes. A hello and its refusal keep
// their form in every version, so that any two versions can refuse each other by name.
type message struct {
	Kind     kind
	Hello    hello             `json:",omitzero"`
	Text     string            `json:",omitzero"`
	Index    int               `json:",omitzero"`
	Address  netip.Addr        `json:",omitzero"` // where other hosts have reached member 0
	Data     [][]byte          `json:",omitzero"`
	Failure  monitor.Failure   `json:",omitzero"`
	Failures []monitor.Failure `json:",omitzero"`
	Serial   int               `json:",omitzero"`
	Reports  []hang.Report     `json:",omitzero"`
}

type hello struct {
	Terms
	Index int
	// Process is random, and lets member 0 know itself when it tries its own address.
	Process string
	// Leftover says that an earlier member 0 had admitted this process, and then ended.
	Leftover bool
}

// maxMessage holds the addresses of MaxRanks ranks.
const maxMessage = 1 << 30

func (m message) encode() []byte {
	body, _ := json.Marshal(m) // A message holds nothing that JSON cannot.
	return append(binary.LittleEndian.AppendUint32(make([]byte, 0, 4+len(body)), uint32(len(body))), body...)
}

// readMessage takes memory only as the bytes come, whatever length they claim.
func readMessage(r io.Reader) (m message, err error) {
	var length uint32
	if err := binary.Read(r, binary.LittleEndian, &length); err != nil {
		return m, err
	}
	if length > maxMessage {
		return m, fmt.Errorf("a message of %d bytes is over the limit of %d", length, maxMessage)
	}
	var body bytes.Buffer
	if _, err := io.CopyN(&body, r, int64(length)); err != nil {
		return m, err
	}
	err = json.Unmarshal(body.Bytes(), &m)
	return m, err
}

func (m message) unexpected() error {
	return fmt.Errorf("it sent a %.20q message that breaks the protocol", m.Kind)
}
