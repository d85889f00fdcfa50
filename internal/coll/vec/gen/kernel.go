package main

import (
	"bytes"
	"fmt"
	"go/format"
	"slices"
)

// class is a family of element types, named as reflect's kinds begin.
type class string

const (
	signed       class = "Int"
	unsigned     class = "Uint"
	floating     class = "Float"
	complexFloat class = "Complex"
)

// element is the type of an element, or of the Value in a location.
type element struct {
	class
	bits int
}

// kind is a reflect.Kind, with the element that it is on a 64-bit processor.
type kind struct {
	name string
	element
}

var (
	integers = []kind{
		{"Int", element{signed, 64}},
		{"Int8", element{signed, 8}},
		{"Int16", element{signed, 16}},
		{"Int32", element{signed, 32}},
		{"Int64", element{signed, 64}},
		{"Uint", element{unsigned, 64}},
		{"Uint8", element{unsigned, 8}},
		{"Uint16", element{unsigned, 16}},
		{"Uint32", element{unsigned, 32}},
		{"Uint64", element{unsigned, 64}},
		{"Uintptr", element{unsigned, 64}},
	}
	reals   = slices.Concat(integers, []kind{{"Float32", element{floating, 32}}, {"Float64", element{floating, 64}}})
	numbers = slices.Concat(reals, []kind{{"Complex64", element{complexFloat, 64}}, {"Complex128", element{complexFloat, 128}}})
)

// operation is the name of one of vec's constants.
type operation string

const (
	sum     operation = "sum"
	prod    operation = "prod"
	minimum operation = "minimum"
	maximum operation = "maximum"
	and     operation = "and"
	or      operation = "or"
	xor     operation = "xor"
	minLoc  operation = "minLoc"
	maxLoc  operation = "maxLoc"
)

var operations = []struct {
	operation
	kinds []kind
}{
	{sum, numbers}, {prod, numbers}, {minimum, reals}, {maximum, reals},
	{and, integers}, {or, integers}, {xor, integers}, {minLoc, reals}, {maxLoc, reals},
}

// kernel is one function in assembly.
type kernel struct {
	op operation
	element
}

const signature = "(acc, in *byte, size int) (done int)"

// The NaNs that kernels write, each repeated to fill 64 bits.
var canonicalNaN = map[int]uint64{32: 0x7fc00000_7fc00000, 64: 0x7ff80000_00000000}

// kernelFor returns the same kernel for all elements on which op has the same effect.
func kernelFor(op operation, e element) kernel {
	switch {
	case op == and || op == or || op == xor:
		e = element{unsigned, 8}
	case op == sum && e.class == complexFloat:
		e = element{floating, e.bits / 2}
	case (op == sum || op == prod) && e.class == signed:
		e.class = unsigned
	}
	return kernel{op, e}
}

func (k kernel) name() string { return fmt.Sprint(k.op, k.class, k.bits) }

func (k kernel) onLocations() bool { return k.op == minLoc || k.op == maxLoc }

// ofValues returns the kernel that combines the Values of k's locations.
func (k kernel) ofValues() kernel {
	return kernel{map[operation]operation{minLoc: minimum, maxLoc: maximum}[k.op], k.element}
}

func allKernels() (all []kernel) {
	for _, o := range operations {
		for _, kind := range o.kinds {
			if k := kernelFor(o.operation, kind.element); !slices.Contains(all, k) {
				all = append(all, k)
			}
		}
	}
	return all
}

// goFile declares the kernels, and lists them by operation and kind.
func goFile() []byte {
	var b bytes.Buffer
	b.WriteString("//go:build (amd64 || arm64) && !purego\n\npackage vec\n\nimport \"reflect\"\n\nvar kernels = kernelTable{\n")
	for _, o := range operations {
		fmt.Fprintf(&b, "%s: {\n", o.operation)
		for _, kind := range o.kinds {
			fmt.Fprintf(&b, "reflect.%s: %s,\n", kind.name, kernelFor(o.operation, kind.element).name())
		}
		b.WriteString("},\n")
	}
	b.WriteString("}\n\n")
	for _, k := range allKernels() {
		fmt.Fprintf(&b, "func %s%s\n", k.name(), signature)
	}
	text, err := format.Source(b.Bytes())
	check(err)
	return text
}
