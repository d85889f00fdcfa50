package profile

import (
	"bytes"
	"fmt"
	"io"
	"runtime/pprof"
	"sync"
	"time"
)

const (
	// cpuDelay lets a program start its own CPU profile first, as a process can have only one.
	cpuDelay = 50 * time.Millisecond
	// cpuLimit bounds the memory of package pprof, which keeps every distinct stack until it stops.
	cpuLimit = 10 * time.Minute
)

// These say what has become of a CPU profile.
var (
	noteCPUPending = "The CPU profile is missing, since it is written only when the rank ends."
	noteCPUInUse   = "There is no CPU profile, since the program was taking its own."
	noteCPULimit   = fmt.Sprintf("The CPU profile covers only the first %.0f minutes.", cpuLimit.Minutes())
)

// cpuProfile is one run of Go's CPU profiler, which goes through its states in order.
type cpuProfile struct {
	state cpuState
	note  string
	data  lockedBuffer
}

type cpuState uint8

const (
	cpuUnwanted cpuState = iota
	cpuWanted
	cpuRunning
	cpuDone
)

func (c *cpuProfile) want() { c.state, c.note = cpuWanted, noteCPUPending }

func (c *cpuProfile) start() {
	if c.state != cpuWanted {
		return
	}
	if c.state = cpuRunning; pprof.StartCPUProfile(&c.data) != nil {
		c.state, c.note = cpuDone, noteCPUInUse
	}
}

// stop writes the profile, if there is one, and leaves a note in place of any other.
func (c *cpuProfile) stop(path, note string) error {
	if c.start(); c.state != cpuRunning {
		return nil
	}
	if c.data.isEmpty() { // Otherwise the program has stopped it, and may have started its own.
		pprof.StopCPUProfile()
	}
	c.state, c.note = cpuDone, note
	return replaceFile(path, c.data.moveTo)
}

// lockedBuffer is written by the profiler's goroutine when anybody stops it.
type lockedBuffer struct {
	mu sync.Mutex
	b  bytes.Buffer
}

func (l *lockedBuffer) Write(p []byte) (int, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.b.Write(p)
}

func (l *lockedBuffer) isEmpty() bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.b.Len() == 0
}

func (l *lockedBuffer) moveTo(w io.Writer) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	_, err := l.b.WriteTo(w)
	return err
}
