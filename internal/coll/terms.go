package coll

// terms are what the ranks must agree on in one call. The tag of every message holds them:
//
//	bit 0        whether the sender follows the long algorithm
//	bits 1-4     the built-in operation of a reduction, or opFailed
//	bits 5-30    the digest, exclusive-or the signature; after opFailed, a [difference]
type terms struct {
	digest    uint32 // of the call's number and kind, its root and its lengths
	signature uint16 // of the element type of a reduction, and otherwise 0
	op        opID   // this rank's built-in operation, or else the first that it has heard of
	long      bool
}

const (
	longBit     = 1
	opShift     = 1
	opBits      = 4
	digestShift = opShift + opBits

	// opFailed in place of an operation says that the sender's call has failed.
	opFailed opID = 1<<opBits - 1
)

// The digest is a polynomial modulo a prime. So two calls that differ in one value below
// 1<<38 have different digests, unless the values differ by a multiple of the prime.
const (
	digestPrime = 66_600_049 // It is below 1<<26, and far from every round number.
	// digestFactor is the prime divided by the golden ratio, which sets close values far apart.
	digestFactor = 41_161_094
)

// agreeOn adds a value, which is not negative, to those that must be the same on every rank.
func (t *terms) agreeOn(v int) {
	t.digest = uint32((uint64(t.digest) + uint64(v)) * digestFactor % digestPrime)
}

func (t *terms) tag() int { return makeTag(int(t.digest^uint32(t.signature)), t.op, t.long) }

func makeTag(digest int, op opID, long bool) int {
	tag := digest<<digestShift | int(op)<<opShift
	if long {
		tag |= longBit
	}
	return tag
}

func opOf(tag int) opID { return opID(tag>>opShift) & opFailed }

// cause is the reason why the ranks cannot complete a call.
type cause uint8

const (
	noDifference cause = iota
	otherCall          // They differ in the call's number, kind, root or lengths.
	otherType
	otherOp
	pastMaxAlloc // One of them will not allocate its result.
)

// difference is a cause with its details. It is small enough to travel in a tag.
type difference struct {
	cause
	ops [2]opID // the two operations of otherOp
}

func (d difference) tag(long bool) int {
	return makeTag(int(d.cause)<<(2*opBits)|int(d.ops[0])<<opBits|int(d.ops[1]), opFailed, long)
}

// compare returns how the terms in a peer's tag differ from t, or the difference that
// the peer reports. A rank with an operation of the user's takes on the built-in one
// that it hears of, so that it hides no difference between two other ranks.
//
// Digests that differ only in the bits of a signature are put down to the element type.
// For about one in a thousand pairs of different calls, that names the wrong cause.
func (t *terms) compare(tag int) difference {
	digest, op := tag>>digestShift, opOf(tag)
	differing := digest ^ t.tag()>>digestShift
	switch {
	case op == opFailed:
		return difference{cause(digest >> (2 * opBits)), [2]opID{opID(digest>>opBits) & opFailed, opID(digest) & opFailed}}
	case differing != 0 && differing < 1<<signatureBits && t.signature != 0:
		return difference{cause: otherType}
	case differing != 0 || t.long != (tag&longBit != 0):
		return difference{cause: otherCall}
	case t.op == userOp:
		t.op = op
	case op != userOp && op != t.op:
		return difference{otherOp, [2]opID{min(op, t.op), max(op, t.op)}}
	}
	return difference{}
}
