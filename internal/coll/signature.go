package coll

import "reflect"

// A signature is a hash of the kinds, sizes and offsets of the numbers in a type. Names
// and nesting do not count, so [2]float64, struct{ X, Y float64 } and complex128 have
// the same one. It is a polynomial modulo a prime, with a term for each number, so types
// that differ in the kind of one number never have the same signature.
const (
	signatureBits  = 16
	signaturePrime = 65521
	signatureBase  = 17 // It generates every residue of the prime.
)

// Signature returns a number that is the same for types that hold the same numbers in the same
// places, and no pointers.
func Signature(t reflect.Type) int { return int(signatureOf(t)) }

// signatureOf returns the signature of a type that holds no pointers. It is never 0.
func signatureOf(t reflect.Type) uint16 {
	return uint16((hashNumbers(t)+offsetWeight(t.Size()))%signaturePrime) + 1
}

func hashNumbers(t reflect.Type) (sum uint64) {
	switch kind := t.Kind(); {
	case t.Size() == 0:
	case kind == reflect.Struct:
		for field := range t.Fields() {
			if field.Name != "_" {
				sum = (sum + hashNumbers(field.Type)*offsetWeight(field.Offset)) % signaturePrime
			}
		}
	case kind == reflect.Array:
		sum = hashRepeated(hashNumbers(t.Elem()), t.Len(), t.Elem().Size())
	case kind == reflect.Complex64:
		sum = hashNumbers(reflect.TypeFor[[2]float32]())
	case kind == reflect.Complex128:
		sum = hashNumbers(reflect.TypeFor[[2]float64]())
	default:
		sum = uint64(family(kind))<<8 | uint64(t.Size())
	}
	return sum
}

// hashRepeated returns the hash of count items, stride bytes apart, given the hash of one.
func hashRepeated(item uint64, count int, stride uintptr) uint64 {
	if count == 0 {
		return 0
	}
	pair := item * (1 + offsetWeight(stride)) % signaturePrime
	odd := uint64(count%2) * item * offsetWeight(uintptr(count-1)*stride)
	return (hashRepeated(pair, count/2, 2*stride) + odd) % signaturePrime
}

// offsetWeight returns the base to the power of offset.
func offsetWeight(offset uintptr) uint64 {
	weight := uint64(1)
	for square := uint64(signatureBase); offset > 0; offset, square = offset/2, square*square%signaturePrime {
		if offset%2 == 1 {
			weight = weight * square % signaturePrime
		}
	}
	return weight
}

// family returns one kind for all that differ only in size.
func family(kind reflect.Kind) reflect.Kind {
	switch {
	case kind >= reflect.Float32:
		return reflect.Float64
	case kind >= reflect.Uint:
		return reflect.Uint
	case kind >= reflect.Int:
		return reflect.Int
	}
	return reflect.Bool
}
