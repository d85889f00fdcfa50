package pml

import (
	"maps"
	"strconv"
	"strings"
	"sync/atomic"
	"weak"
)

// maxName is the most bytes that a communicator's name has.
const maxName = 128

const worldName = "world"

// commName holds the name of a communicator, which those that the library makes to serve it share.
type commName struct{ atomic.Pointer[string] }

// Name returns what the program calls c. Without a name that is "world" for the world, and
// otherwise empty. It needs no lock.
func (c *Comm) Name() string { return c.scope.name.get(c.scope.id) }

func (n *commName) get(contextID uint32) string {
	if n != nil {
		if name := n.Load(); name != nil && *name != "" {
			return *name
		}
	}
	if contextID == 0 {
		return worldName
	}
	return ""
}

// SetName names c on this rank.
func (c *Comm) SetName(name string) {
	name = printable(name)
	c.scope.name.Store(&name)
	c.engine.driver.Lock()
	defer c.engine.driver.Unlock()
	c.engine.names.add(c.scope.id, c.scope.name)
}

// printable returns at most maxName bytes of name, with Go's escapes for the characters that a
// terminal would not simply show.
func printable(name string) string {
	var b strings.Builder
	for _, r := range name {
		text := string(r)
		if !strconv.IsGraphic(r) {
			text = strings.Trim(strconv.QuoteRune(r), "'")
		}
		if b.Len()+len(text) > maxName {
			break
		}
		b.WriteString(text)
	}
	return b.String()
}

// nameTable finds a name by its context id, which is all that an envelope has. It forgets
// the communicators that the program has dropped.
type nameTable struct {
	byContext map[uint32]weak.Pointer[commName]
	sweepAt   int // It is searched for dropped ones when it has grown to this size.
}

func (t *nameTable) add(contextID uint32, name *commName) {
	if t.byContext == nil {
		t.byContext = map[uint32]weak.Pointer[commName]{}
	}
	if len(t.byContext) >= t.sweepAt {
		maps.DeleteFunc(t.byContext, func(_ uint32, w weak.Pointer[commName]) bool { return w.Value() == nil })
		t.sweepAt = 2*len(t.byContext) + 1
	}
	t.byContext[contextID] = weak.Make(name)
}

func (t *nameTable) lookup(contextID uint32) string {
	return t.byContext[contextID].Value().get(contextID)
}
