package pml

import (
	"cmp"
	"maps"
	"strconv"
	"strings"
	"sync/atomic"
	"weak"
)

// maxName is the most bytes that a communicator's name has.
const maxName = 128

// commName holds the name of a communicator, which those that the library makes to serve it share.
type commName struct {
	text    atomic.Pointer[string]
	ofWorld bool
}

// given returns the name that the program has set, if any.
func (n *commName) given() string {
	if n != nil {
		if text := n.text.Load(); text != nil {
			return *text
		}
	}
	return ""
}

// shown is given, but calls the world "world" until it has another name.
func (n *commName) shown() string {
	if n != nil && n.ofWorld {
		return cmp.Or(n.given(), "world")
	}
	return n.given()
}

// Name returns what the program calls c. Without a name that is "world" for the world, and
// otherwise empty. It needs no lock.
func (c *Comm) Name() string { return c.scope.name.shown() }

// OnNamed returns the words that place an error on c, as in ` on communicator "rows"`. They are
// empty if the program has given c no name. It needs no lock.
func (c *Comm) OnNamed() string {
	if name := c.scope.name.given(); name != "" {
		return ` on communicator "` + name + `"`
	}
	return ""
}

// SetName names c on this rank.
func (c *Comm) SetName(name string) {
	c.scope.name.text.Store(new(printable(name)))
	c.engine.driver.Lock()
	defer c.engine.driver.Unlock()
	c.engine.contexts.enter(c)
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

// contextTable says what a context id stands for, as that is all that an envelope has. It
// forgets the communicators that the program has dropped.
type contextTable struct {
	labels  map[uint32]*contextLabel
	sweepAt int // It is searched for dropped ones when it has grown to this size.
}

type contextLabel struct {
	name       weak.Pointer[commName]
	collective string // In a traced rank, this names the one that began last.
}

// enter returns the label of c's context, which it adds if need be.
func (t *contextTable) enter(c *Comm) *contextLabel {
	if len(t.labels) >= t.sweepAt {
		maps.DeleteFunc(t.labels, func(_ uint32, l *contextLabel) bool { return l.name.Value() == nil })
		t.sweepAt = 2*len(t.labels) + 1
	}
	label := t.labels[c.Context()]
	if label == nil {
		label = new(contextLabel)
		t.labels[c.Context()] = label
	}
	label.name = weak.Make(c.scope.name)
	return label
}

// lookup returns what is known of the context in an envelope's bits. The name may be nil.
func (t *contextTable) lookup(bits uint64) (name *commName, collective string) {
	if label := t.labels[uint32(bits>>32)]; label != nil {
		return label.name.Value(), label.collective
	}
	return nil, ""
}
