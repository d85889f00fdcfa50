package coll

import (
	"unsafe"

	"github.com/weft-hpc/weft/datatype"
	"github.com/weft-hpc/weft/internal/errs"
	"github.com/weft-hpc/weft/internal/sys/raw"
)

// operator is an operation with its element type erased. The lengths of its slices count
// elements and not bytes, so only [Group.apply] may call it.
type operator func(acc, in []byte)

// erase relies on all slices having one representation. A closure around op would cost
// every reduction a further call, or an allocation.
func erase[T any](op func(acc, in []T)) operator { return *(*operator)(unsafe.Pointer(&op)) }

// checkOp accepts an operation and its element type.
func checkOp[T any](g *Group, c *call, op func(acc, in []T)) error {
	if op == nil {
		return errs.Invalid("op is nil")
	}
	code := codeOf(erase(op))
	r := g.cfg.Builtins.slot(code).Load()
	if r == nil || r.code != code || !is[*T](r.pointer) {
		if err := checkType[T](); err != nil {
			return err
		}
		r = g.cfg.Builtins.describe(reductionKey{code, (*T)(nil)})
	}
	c.reduction = r
	return nil
}

// checkVectors accepts the arguments of a reduction whose dst is as long as its src.
func checkVectors[T any](g *Group, c *call, dst, src []T, op func(acc, in []T)) error {
	c.dst, c.src, c.length = raw.Bytes(dst), raw.Bytes(src), len(src)
	if err := checkOp(g, c, op); err != nil || sameOrDisjoint(dst, src) {
		return err
	}
	return checkSameOrDisjoint(dst, src)
}

// agreeOnReduction adds an operation and its element type to what the ranks must agree on.
func (g *Group) agreeOnReduction(r *reduction) { g.reduction, g.signature, g.op = r, r.signature, r.op }

func is[T any](v any) bool {
	_, ok := v.(T)
	return ok
}

// agreeOnVector has the ranks agree on a vector's length, and chooses the algorithm by whether
// it has more than short bytes.
func (g *Group) agreeOnVector(length, short int) {
	g.agreeOn(length)
	g.long = length*g.reduction.width > short
}

// wholeElements rounds size down to a whole number of elements, but to at least one.
func (g *Group) wholeElements(size int) int {
	return max(1, size/g.reduction.width) * g.reduction.width
}

// apply combines in into acc, unless the call has failed.
func (g *Group) apply(op operator, acc, in []byte) {
	if n := uint(len(acc)) / uint(g.reduction.width); n > 0 && g.ok() {
		op(acc[:n:n], in[:n:n])
	}
}

// operands are one step of a reduction: acc becomes mine combined with what a
// peer sends. Mine is only read, unless it is acc.
type operands struct {
	acc, mine []byte
	from      int
	before    bool // The peer's ranks come before those in mine.
}

// receivesIntoAcc reports whether the peer's operand can go straight into acc, which saves a
// copy. The operation writes to its left operand.
func (g *Group) receivesIntoAcc(acc, mine []byte, before bool) bool {
	return !same(acc, mine) && (before || g.reduction.commutes)
}

// combine takes a step of a reduction while it sends out to a rank, or to nobody.
func (g *Group) combine(op operator, to int, out datatype.Buffer, o *operands) {
	if g.receivesIntoAcc(o.acc, o.mine, o.before) {
		g.step(to, out, o.from, datatype.Slice(o.acc))
		g.apply(op, o.acc, o.mine)
		return
	}
	theirs := g.borrow(incoming, len(o.acc))
	g.step(to, out, o.from, datatype.Slice(theirs))
	g.merge(op, o, theirs)
}

// merge combines operands of which the peer's is not in acc.
func (g *Group) merge(op operator, o *operands, theirs []byte) {
	if same(o.acc, o.mine) && (!o.before || g.reduction.commutes) {
		g.apply(op, o.acc, theirs)
	} else {
		g.applyWithCopy(op, o, theirs)
	}
}

// cacheChunk is small enough to stay in the first-level cache between a copy and an
// operation, which makes the two one pass over memory.
const cacheChunk = 8 << 10

// applyWithCopy combines operands of which the left one is not in acc.
func (g *Group) applyWithCopy(op operator, o *operands, theirs []byte) {
	for p := g.pieces(len(theirs), g.wholeElements(cacheChunk)); p.next(); {
		if acc, theirs := o.acc[p.lo:p.hi], theirs[p.lo:p.hi]; o.before {
			g.apply(op, theirs, acc)
			copy(acc, theirs)
		} else {
			copy(acc, o.mine[p.lo:p.hi])
			g.apply(op, acc, theirs)
		}
	}
}
