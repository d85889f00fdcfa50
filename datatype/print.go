package datatype

import (
	"fmt"
	"slices"
	"strings"
)

// call records how a type was made, for printing.
type call struct {
	name  string // of the constructor, or of the Go type if args is nil
	args  []any  // ints and slices of them
	elems []*Type
}

// These two constructors print differently, as their last argument is not one element type.
const (
	structName  = "Struct"
	resizedName = "Resized"
)

// String returns the calls that made t, such as "Vector(4, 1, 16, float64)". A
// derived type that occurs more than once is spelled out the first time, after
// "#1=", and is "#1" from then on.
func (t *Type) String() string {
	if err := t.Err(); err != nil {
		return fmt.Sprintf("Invalid(%v)", err)
	}
	p := printer{labels: map[*Type]int{}}
	_, p.uses = t.reachable()
	p.print(t)
	return p.String()
}

// reachable lists t and the types inside it, each once, and counts their uses.
func (t *Type) reachable() (types []*Type, uses map[*Type]int) {
	types, uses = []*Type{t}, map[*Type]int{}
	for i := 0; i < len(types); i++ {
		for _, elem := range types[i].call.elems {
			if uses[elem]++; uses[elem] == 1 {
				types = append(types, elem)
			}
		}
	}
	return types, uses
}

type printer struct {
	strings.Builder
	uses, labels map[*Type]int
}

func (p *printer) print(t *Type) {
	switch {
	case t.call.args == nil:
		p.WriteString(t.call.name)
	case p.labels[t] > 0:
		fmt.Fprintf(p, "#%d", p.labels[t])
	case p.uses[t] > 1:
		p.labels[t] = len(p.labels) + 1
		fmt.Fprintf(p, "#%d=", p.labels[t])
		fallthrough
	default:
		p.printCall(t.call)
	}
}

func (p *printer) printCall(c call) {
	args := c.numbers()
	before, after := args+", ", ""
	switch c.name {
	case structName:
		before, after = before+"[", "]"
	case resizedName:
		before, after = "", ", "+args
	}
	p.WriteString(c.name + "(" + before)
	for i, elem := range c.elems {
		if i > 0 {
			p.WriteByte(' ')
		}
		p.print(elem)
	}
	p.WriteString(after + ")")
}

// numbers returns the arguments other than types.
func (c call) numbers() string {
	texts := make([]string, len(c.args))
	for i, arg := range c.args {
		texts[i] = fmt.Sprint(arg)
	}
	return strings.Join(texts, ", ")
}

// Graphviz returns t as a graph in the DOT language. Each distinct type is a box
// with its size and bounds, and has an arrow to each type that it is made of.
func (t *Type) Graphviz() string {
	var g strings.Builder
	g.WriteString("digraph datatype {\n\tnode [shape=box];\n")
	if t.Err() != nil {
		fmt.Fprintf(&g, "\tt0 [label=\"%s\"];\n}\n", dotEscaper.Replace(t.String()))
		return g.String()
	}
	types, _ := t.reachable()
	ids := make(map[*Type]int, len(types))
	for id, t := range types {
		ids[t] = id
		fmt.Fprintf(&g, "\tt%d [label=\"%s\\nsize %d, lb %d, extent %d\"];\n",
			id, dotEscaper.Replace(t.call.title()), t.size, t.lb, t.extent)
	}
	for id, t := range types {
		targets := make([]int, len(t.call.elems))
		for i, elem := range t.call.elems {
			targets[i] = ids[elem]
		}
		slices.Sort(targets)
		for _, target := range slices.Compact(targets) {
			fmt.Fprintf(&g, "\tt%d -> t%d;\n", id, target)
		}
	}
	g.WriteString("}\n")
	return g.String()
}

// dotEscaper keeps a label text: the name of a Go type includes its field tags,
// and Graphviz expands both backslash sequences and HTML entities.
var dotEscaper = strings.NewReplacer(`\`, `\\`, `"`, `\"`, `&`, `&amp;`)

// title returns c without its element types, cut to a length that suits a box.
func (c call) title() string {
	const maxRunes = 100
	title := c.name
	if c.args != nil {
		title += "(" + c.numbers() + ")"
	}
	if cut := fmt.Sprintf("%.*s", maxRunes, title); cut != title {
		return cut + "..."
	}
	return title
}
