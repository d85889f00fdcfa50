package main

import (
	"bytes"
	"fmt"
	"math/bits"
)

// arm64File returns the kernels in NEON.
func arm64File() []byte {
	b := bytes.NewBufferString("//go:build !purego\n\n#include \"textflag.h\"\n")
	for _, k := range allKernels() {
		(&neon{out: b, kernel: k}).function()
	}
	return b.Bytes()
}

// neon writes one kernel. R0 and R1 step through acc and in, and R2 counts the bytes left.
// No kernel needs all of the vector registers, so each result gets a new one.
type neon struct {
	out *bytes.Buffer
	kernel
	used register
}

// register is the number of a vector register.
type register uint32

// The loop loads acc into the first two registers and in into the next two, and stores the first two.
const (
	a0, a1, b0, b1 register = 0, 1, 2, 3
	nan            register = 4 // the canonical NaN in each lane
	valueBytes     register = 5 // marks the bytes of a location's Value in each 64-bit lane
	firstFree      register = 6
)

// opcodes has the instructions on three registers of one shape, with all their fields zero.
// Go's assembler lacks most of them, so all are written as words, with ARM's name beside.
var opcodes = map[string]uint32{
	"add": 0x4e208400, "mul": 0x4e209c00, "cmgt": 0x4e203400, "cmhi": 0x6e203400,
	"smin": 0x4e206c00, "smax": 0x4e206400, "umin": 0x6e206c00, "umax": 0x6e206400,
	"and": 0x4e201c00, "bic": 0x4e601c00, "orr": 0x4ea01c00, "eor": 0x6e201c00, "bit": 0x6ea01c00, "bif": 0x6ee01c00,
	"fadd": 0x4e20d400, "fsub": 0x4ea0d400, "fmul": 0x6e20dc00, "fmin": 0x4ea0f400, "fmax": 0x4e20f400,
	"fcmeq": 0x4e20e400, "fcmgt": 0x6ea0e400, "trn1": 0x4e002800, "uzp1": 0x4e001800,
}

// shapes names the arrangements of a register by the bits in a lane.
var shapes = map[int]string{8: "16b", 16: "8h", 32: "4s", 64: "2d"}

func (n *neon) line(format string, args ...any) { fmt.Fprintf(n.out, "\t"+format+"\n", args...) }

func (n *neon) word(code uint32, format string, args ...any) {
	n.line("WORD $%#08x // %s", code, fmt.Sprintf(format, args...))
}

// into writes d = a op b, on lanes of that many bits. Bitwise instructions take 8.
func (n *neon) into(d register, op string, lane int, a, b register) {
	size := uint32(bits.TrailingZeros(uint(lane / 8)))
	if op[0] == 'f' {
		size -= 2 // Floats have only the two largest sizes.
	}
	n.word(opcodes[op]|size<<22|uint32(b<<16|a<<5|d), "%s v%d.%[5]s, v%[3]d.%[5]s, v%[4]d.%[5]s", op, d, a, b, shapes[lane])
}

func (n *neon) fresh() register {
	n.used++
	return firstFree + n.used - 1
}

// emit is into with a new register, which it returns.
func (n *neon) emit(op string, lane int, a, b register) register {
	d := n.fresh()
	n.into(d, op, lane, a, b)
	return d
}

// constant puts bits in each 64-bit lane of d.
func (n *neon) constant(d register, bits uint64) {
	n.line("MOVD $%#x, R3", bits)
	n.line("VDUP R3, V%d.D2", d)
}

func (n *neon) function() {
	// LD2 puts the real and imaginary parts, or the Values and Indexes, in separate registers.
	structure, shape, stride, body := 1, "D2", 32, func() { n.combine(a0, b0); n.combine(a1, b1) }
	switch {
	case n.onLocations():
		structure, body = 2, n.locations
	case n.element == element{complexFloat, 64}:
		structure, shape, stride, body = 2, "S2", 16, n.complex64Product
	case n.class == complexFloat:
		structure, body = 2, n.complexProduct
	}
	fmt.Fprintf(n.out, "\n// func %s%s\nTEXT ·%[1]s(SB), NOSPLIT, $0-32\n", n.name(), signature)
	n.line("MOVD acc+0(FP), R0")
	n.line("MOVD in+8(FP), R1")
	n.line("MOVD size+16(FP), R2")
	n.line("AND $%d, R2", -stride)
	n.line("MOVD R2, done+24(FP)")
	n.line("CBZ R2, end")
	n.constants()
	n.out.WriteString("loop:\n")
	n.line("VLD%d (R0), [V0.%s, V1.%[2]s]", structure, shape)
	n.line("VLD%d.P %d(R1), [V2.%s, V3.%[3]s]", structure, stride, shape)
	body()
	n.line("VST%d.P [V0.%s, V1.%[2]s], %d(R0)", structure, shape, stride)
	n.line("SUB $%d, R2", stride)
	n.line("CBNZ R2, loop")
	n.out.WriteString("end:\n\tRET\n")
}

func (n *neon) constants() {
	switch n.class {
	case floating:
		n.constant(nan, canonicalNaN[n.bits])
	case complexFloat:
		n.constant(nan, canonicalNaN[64])
	}
	if n.onLocations() {
		n.constant(valueBytes, 1<<n.bits-1)
	}
}

// combine writes a = a op b.
func (n *neon) combine(a, b register) {
	switch {
	case n.class == floating:
		n.floats(a, n.op, a, b)
	case n.op == prod && n.bits == 64:
		n.product64(a, b)
	case (n.op == minimum || n.op == maximum) && n.bits == 64:
		n.into(a, "bit", 8, b, n.beats(n.op, b, a))
	default:
		sign := map[class]string{signed: "s", unsigned: "u"}[n.class]
		names := map[operation]string{
			sum: "add", prod: "mul", minimum: sign + "min", maximum: sign + "max", and: "and", or: "orr", xor: "eor",
		}
		n.into(a, names[n.op], n.bits, a, b)
	}
}

// floats writes d = a op b. NEON's minimum and maximum treat NaNs and zeros as Go's do.
func (n *neon) floats(d register, op operation, a, b register) {
	n.into(d, map[operation]string{sum: "fadd", prod: "fmul", minimum: "fmin", maximum: "fmax"}[op], n.bits, a, b)
	n.replaceNaNs(d, n.bits)
}

func (n *neon) replaceNaNs(v register, lane int) {
	n.into(v, "bif", 8, nan, n.emit("fcmeq", lane, v, v))
}

// product64 adds up the products of 32-bit halves.
func (n *neon) product64(a, b register) {
	aLow, bLow, swapped := n.emit("uzp1", 32, a, a), n.emit("uzp1", 32, b, b), n.fresh()
	n.line("VREV64 V%d.S4, V%d.S4", b, swapped)
	cross := n.emit("mul", 32, a, swapped)
	n.word(0x6ea02800|uint32(cross<<5|a), "uaddlp v%d.2d, v%d.4s", a, cross)
	n.line("VSHL $32, V%d.D2, V%[1]d.D2", a)
	n.word(0x2ea08000|uint32(bLow<<16|aLow<<5|a), "umlal v%d.2d, v%d.2s, v%d.2s", a, aLow, bLow)
}

// beats marks the lanes in which op, a minimum or maximum, prefers a to b. A NaN beats any
// number. Integers must fill 64 bits.
func (n *neon) beats(op operation, a, b register) register {
	greater, lesser := a, b
	if op == minimum {
		greater, lesser = b, a
	}
	if n.class != floating {
		return n.emit(map[class]string{signed: "cmgt", unsigned: "cmhi"}[n.class], 64, greater, lesser)
	}
	onlyAIsNaN := n.emit("bic", 8, n.emit("fcmeq", n.bits, b, b), n.emit("fcmeq", n.bits, a, a))
	return n.emit("orr", 8, onlyAIsNaN, n.emit("fcmgt", n.bits, greater, lesser))
}

// complexProduct multiplies complex128s, and rounds each of the four products.
func (n *neon) complexProduct() {
	times := func(a, b register) register { return n.emit("fmul", 64, a, b) }
	reals, imags, first, second := times(a0, b0), times(a1, b1), times(a0, b1), times(a1, b0)
	n.into(a0, "fsub", 64, reals, imags)
	n.into(a1, "fadd", 64, first, second)
	n.replaceNaNs(a0, 64)
	n.replaceNaNs(a1, 64)
}

// complex64Product multiplies in float64, as Go does.
func (n *neon) complex64Product() {
	for _, v := range []register{a0, a1, b0, b1} {
		n.word(0x0e617800|uint32(v<<5|v), "fcvtl v%d.2d, v%[1]d.2s", v)
	}
	n.complexProduct()
	for _, v := range []register{a0, a1} {
		n.word(0x0e616800|uint32(v<<5|v), "fcvtn v%d.2s, v%[1]d.2d", v)
	}
}

// locations combines the Values in a0 and b0, and the Indexes in a1 and b1. The padding
// after a Value stays as it is in a0.
func (n *neon) locations() {
	op, aKey, bKey := n.ofValues().op, n.key(a0), n.key(b0)
	aWins, bWins := n.beats(op, aKey, bKey), n.beats(op, bKey, aKey)
	bIsLower := n.emit("cmgt", 64, a1, b1)
	n.into(a1, "bit", 8, b1, n.emit("orr", 8, bWins, n.emit("bic", 8, bIsLower, aWins)))
	if n.class == floating {
		n.floats(b0, op, a0, b0)
		n.into(a0, "bit", 8, b0, valueBytes)
	} else {
		n.into(a0, "bit", 8, b0, n.emit("and", 8, bWins, valueBytes))
	}
}

// key fills each 64-bit lane from the Value at its low end, so that comparing keys marks whole lanes.
func (n *neon) key(v register) register {
	switch {
	case n.bits == 64:
		return v
	case n.class == floating:
		return n.emit("trn1", 32, v, v)
	}
	d := n.fresh()
	n.line("VSHL $%d, V%d.D2, V%d.D2", 64-n.bits, v, d)
	return d
}
