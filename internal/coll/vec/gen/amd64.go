package main

import (
	"bytes"

	"github.com/mmcloughlin/avo/attr"
	"github.com/mmcloughlin/avo/build"
	"github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/pass"
	"github.com/mmcloughlin/avo/printer"
	"github.com/mmcloughlin/avo/reg"
)

// amd64File returns the kernels in AVX2.
func amd64File() []byte {
	c := build.NewContext()
	c.ConstraintExpr("!purego")
	for _, k := range allKernels() {
		avx{c, k}.function()
	}
	file, err := c.Result()
	check(err)
	check(pass.Compile.Execute(file))
	text, err := printer.NewGoAsm(printer.Config{}).Print(file)
	check(err)
	_, text, _ = bytes.Cut(text, []byte("\n\n")) // drops avo's own header
	return text
}

// avx writes one kernel. A method that returns a function is called before the loop, where
// it loads the constants that it needs; the function is called inside.
type avx struct {
	*build.Context
	kernel
}

type (
	vector      = reg.VecVirtual
	instruction = func(operands ...operand.Op)
	combiner    = func(a, b vector) vector
	loopBody    = func(acc, in operand.Mem)
)

// The predicates of VCMPPS and VCMPPD.
const (
	unordered       operand.U8 = 0x03
	ordered         operand.U8 = 0x07
	notLessEqual    operand.U8 = 0x16
	notGreaterEqual operand.U8 = 0x19
)

func (x avx) function() {
	x.Function(x.name())
	x.Attributes(attr.NOSPLIT)
	x.SignatureExpr("func" + signature)
	acc, in, size, at := x.Load(x.Param("acc"), x.GP64()), x.Load(x.Param("in"), x.GP64()), x.Load(x.Param("size"), x.GP64()), x.GP64()
	stride, body := x.body()
	// loop takes as many rounds of that many bytes as fit.
	loop := func(label string, bytes int, round loopBody) {
		end := x.GP64()
		x.MOVQ(size, end)
		x.ANDQ(operand.I8(-bytes), end)
		x.JMP(operand.LabelRef(label + "Test"))
		x.Label(label)
		round(operand.Mem{Base: acc, Index: at, Scale: 1}, operand.Mem{Base: in, Index: at, Scale: 1})
		x.SUBQ(operand.I8(-bytes), at)
		x.Label(label + "Test")
		x.CMPQ(at, end)
		x.JB(operand.LabelRef(label))
	}
	x.XORQ(at, at)
	if x.class == floating && (x.op == sum || x.op == prod) {
		loop("unrolled", 4*stride, x.fourUnlessNaN)
		x.Label(afterNaN)
	} else if stride == 32 {
		loop("unrolled", 4*stride, func(acc, in operand.Mem) {
			for i := range 4 {
				body(acc.Offset(i*stride), in.Offset(i*stride))
			}
		})
	}
	loop("single", stride, body)
	x.Store(at, x.Return("done"))
	x.VZEROUPPER()
	x.RET()
}

// afterNaN labels the loop that takes over from fourUnlessNaN.
const afterNaN = "rest"

// fourUnlessNaN adds or multiplies four registers of floats. To replace NaNs would cost more than
// the arithmetic, so if there is one it stores nothing, and leaves the rest to the slower loop.
func (x avx) fourUnlessNaN(acc, in operand.Mem) {
	var results [4]vector
	for i := range results {
		results[i] = x.emit(x.floatInstruction(), in.Offset(32*i), x.load(acc.Offset(32*i)))
	}
	compare := x.byWidth(x.VCMPPS, x.VCMPPD)
	nans := x.emit(x.VORPS, x.emit(compare, unordered, results[0], results[1]), x.emit(compare, unordered, results[2], results[3]))
	x.VTESTPS(nans, nans)
	x.JNZ(operand.LabelRef(afterNaN))
	for i, v := range results {
		x.VMOVDQU(v, acc.Offset(32*i))
	}
}

// body returns the body of the loop, and the bytes that it takes at a time.
func (x avx) body() (stride int, body loopBody) {
	switch {
	case x.onLocations():
		return 64, x.locations()
	case x.element == element{complexFloat, 64}:
		return 16, x.complex64Product()
	}
	combine := x.combiner()
	return 32, func(acc, in operand.Mem) { x.VMOVDQU(combine(x.load(acc), x.load(in)), acc) }
}

func (x avx) combiner() combiner {
	switch {
	case x.class == complexFloat:
		nan := x.constant(canonicalNaN[64])
		return func(a, b vector) vector { return x.replaceNaNs(x.VCMPPD, x.complexProduct(a, b), nan) }
	case x.class == floating:
		return x.floats()
	case x.op == prod && x.bits == 8:
		return x.product8()
	case x.op == prod && x.bits == 64:
		return x.product64
	case (x.op == minimum || x.op == maximum) && x.bits == 64:
		return x.extreme64()
	}
	single := x.integerInstruction()
	return func(a, b vector) vector { return x.emit(single, b, a) }
}

// emit writes an instruction whose result goes to a new register, and returns that.
func (x avx) emit(i instruction, sources ...operand.Op) vector {
	result := x.YMM()
	i(append(sources, result)...)
	return result
}

// avo gives an instruction a fixed number of operands if AVX-512 has no masked form of it.

func three(i func(a, b, c operand.Op)) instruction {
	return func(o ...operand.Op) { i(o[0], o[1], o[2]) }
}

func four(i func(a, b, c, d operand.Op)) instruction {
	return func(o ...operand.Op) { i(o[0], o[1], o[2], o[3]) }
}

func (x avx) load(m operand.Mem) vector {
	v := x.YMM()
	x.VMOVDQU(m, v)
	return v
}

// constant returns a register with bits in each 64-bit lane.
func (x avx) constant(bits uint64) vector {
	word, v := x.GP64(), x.YMM()
	x.MOVQ(operand.U64(bits), word)
	x.VMOVQ(word, v.AsX())
	x.VPBROADCASTQ(v.AsX(), v)
	return v
}

// choose returns the bytes of yes where mask is set, and those of no elsewhere.
func (x avx) choose(mask, yes, no vector) vector { return x.emit(four(x.VPBLENDVB), mask, yes, no) }

func (x avx) integerInstruction() instruction {
	type key struct {
		operation
		class
	}
	return map[key]map[int]instruction{
		{sum, unsigned}:     {8: x.VPADDB, 16: x.VPADDW, 32: x.VPADDD, 64: x.VPADDQ},
		{prod, unsigned}:    {16: x.VPMULLW, 32: x.VPMULLD},
		{minimum, signed}:   {8: x.VPMINSB, 16: x.VPMINSW, 32: x.VPMINSD},
		{minimum, unsigned}: {8: x.VPMINUB, 16: x.VPMINUW, 32: x.VPMINUD},
		{maximum, signed}:   {8: x.VPMAXSB, 16: x.VPMAXSW, 32: x.VPMAXSD},
		{maximum, unsigned}: {8: x.VPMAXUB, 16: x.VPMAXUW, 32: x.VPMAXUD},
		{and, unsigned}:     {8: three(x.VPAND)},
		{or, unsigned}:      {8: three(x.VPOR)},
		{xor, unsigned}:     {8: three(x.VPXOR)},
	}[key{x.op, x.class}][x.bits]
}

// product8 multiplies the even bytes and the odd bytes as 16-bit numbers.
func (x avx) product8() combiner {
	evenBytes := x.constant(0x00ff00ff00ff00ff)
	return func(a, b vector) vector {
		even := x.emit(x.VPMULLW, a, b)
		odd := x.emit(x.VPMULLW, x.emit(x.VPSRLW, operand.U8(8), a), x.emit(three(x.VPANDN), b, evenBytes))
		return x.choose(evenBytes, even, odd)
	}
}

// product64 adds up the products of 32-bit halves.
func (x avx) product64(a, b vector) vector {
	const half = operand.U8(32)
	aHigh, bHigh := x.emit(x.VPSRLQ, half, a), x.emit(x.VPSRLQ, half, b)
	cross := x.emit(x.VPADDQ, x.emit(x.VPMULUDQ, aHigh, b), x.emit(x.VPMULUDQ, a, bHigh))
	return x.emit(x.VPADDQ, x.emit(x.VPMULUDQ, a, b), x.emit(x.VPSLLQ, half, cross))
}

func (x avx) extreme64() combiner {
	key := x.integerKey()
	return func(a, b vector) vector { return x.choose(x.beats(key(b), key(a)), b, a) }
}

// integerKey maps the integer at the low end of each 64-bit lane to an int64 that sorts as it does.
func (x avx) integerKey() func(vector) vector {
	var signBit vector
	if x.class == unsigned {
		signBit = x.constant(1 << 63)
	}
	return func(v vector) vector {
		if x.bits < 64 {
			v = x.emit(x.VPSLLQ, operand.U8(64-x.bits), v)
		}
		if x.class == unsigned {
			v = x.emit(three(x.VPXOR), signBit, v)
		}
		return v
	}
}

// beats marks the lanes in which a minimum or maximum prefers a to b. It takes floats,
// of which a NaN beats any number, or the keys of integers.
func (x avx) beats(a, b vector) vector {
	if x.class == floating {
		compare := x.byWidth(x.VCMPPS, x.VCMPPD)
		predicate := map[operation]operand.U8{minimum: notGreaterEqual, maximum: notLessEqual}[x.op]
		return x.emit(three(x.VPAND), x.emit(compare, predicate, b, a), x.emit(compare, ordered, b, b))
	}
	if x.op == minimum {
		a, b = b, a
	}
	return x.emit(x.VPCMPGTQ, b, a)
}

func (x avx) byWidth(single, double instruction) instruction {
	if x.bits == 32 {
		return single
	}
	return double
}

func (x avx) replaceNaNs(compare instruction, v, nan vector) vector {
	return x.choose(x.emit(compare, unordered, v, v), nan, v)
}

func (x avx) floatInstruction() instruction {
	return map[operation]instruction{
		sum: x.byWidth(x.VADDPS, x.VADDPD), prod: x.byWidth(x.VMULPS, x.VMULPD),
		minimum: x.byWidth(x.VMINPS, x.VMINPD), maximum: x.byWidth(x.VMAXPS, x.VMAXPD),
	}[x.op]
}

func (x avx) floats() combiner {
	nan, compare, operate := x.constant(canonicalNaN[x.bits]), x.byWidth(x.VCMPPS, x.VCMPPD), x.floatInstruction()
	if x.op == sum || x.op == prod {
		return func(a, b vector) vector { return x.replaceNaNs(compare, x.emit(operate, b, a), nan) }
	}
	// Of two zeros, the processor's minimum and maximum are whichever came second.
	// Asking both ways round and merging the signs orders -0 before +0.
	merge := map[operation]instruction{minimum: x.VORPS, maximum: x.VANDPS}[x.op]
	return func(a, b vector) vector {
		extreme := x.emit(merge, x.emit(operate, a, b), x.emit(operate, b, a))
		return x.choose(x.emit(compare, unordered, a, b), nan, extreme)
	}
}

// complexProduct multiplies pairs of complex128s, and rounds each of the four products.
func (x avx) complexProduct(a, b vector) vector {
	const realTwice, imagTwice, swapped operand.U8 = 0b0000, 0b1111, 0b0101
	byReal := x.emit(x.VMULPD, a, x.emit(x.VPERMILPD, realTwice, b))
	byImag := x.emit(x.VMULPD, x.emit(x.VPERMILPD, swapped, a), x.emit(x.VPERMILPD, imagTwice, b))
	return x.emit(three(x.VADDSUBPD), byImag, byReal)
}

// complex64Product multiplies in float64, as Go does.
func (x avx) complex64Product() loopBody {
	nan := x.constant(canonicalNaN[64])
	return func(acc, in operand.Mem) {
		wide, narrow := x.complexProduct(x.emit(x.VCVTPS2PD, acc), x.emit(x.VCVTPS2PD, in)), x.XMM()
		x.VCVTPD2PSY(x.replaceNaNs(x.VCMPPD, wide, nan), narrow)
		x.VMOVDQU(narrow, acc)
	}
}

// locations combines four locations at a time, each a Value in 64 bits and an Index.
func (x avx) locations() loopBody {
	v := avx{x.Context, x.ofValues()}
	key, combine := v.locationValues()
	split := func(m operand.Mem) (values, indexes vector) {
		first, second := x.load(m), x.load(m.Offset(32))
		return x.emit(x.VPUNPCKLQDQ, second, first), x.emit(x.VPUNPCKHQDQ, second, first)
	}
	return func(acc, in operand.Mem) {
		a, i := split(acc)
		b, j := split(in)
		aKey, bKey := key(a), key(b)
		aWins, bWins := v.beats(aKey, bKey), v.beats(bKey, aKey)
		jIsLower := x.emit(x.VPCMPGTQ, j, i)
		indexes := x.choose(x.emit(three(x.VPOR), bWins, x.emit(three(x.VPANDN), jIsLower, aWins)), j, i)
		values := combine(a, b, bWins)
		x.VMOVDQU(x.emit(x.VPUNPCKLQDQ, indexes, values), acc)
		x.VMOVDQU(x.emit(x.VPUNPCKHQDQ, indexes, values), acc.Offset(32))
	}
}

// locationValues returns how to compare and combine Values that each lie at the low end
// of a 64-bit lane. The rest of a lane is padding, which stays as it is in a.
func (x avx) locationValues() (key func(vector) vector, combine func(a, b, bWins vector) vector) {
	valueBytes := x.constant(1<<x.bits - 1)
	if x.class != floating {
		return x.integerKey(), func(a, b, bWins vector) vector {
			return x.choose(x.emit(three(x.VPAND), valueBytes, bWins), b, a)
		}
	}
	key = func(v vector) vector { return v }
	if x.bits == 32 {
		key = func(v vector) vector { return x.emit(x.VMOVSLDUP, v) }
	}
	extreme := x.floats()
	return key, func(a, b, _ vector) vector { return x.choose(valueBytes, extreme(a, b), a) }
}
