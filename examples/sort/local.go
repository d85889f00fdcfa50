package main

import "slices"

// resize returns a slice of n elements, with any values, in the memory of s if that is enough.
func resize[T any](s []T, n int) []T { return slices.Grow(s[:0], n)[:n] }

// radixSort sorts keys by one byte after another, from the lowest. Each pass moves them to
// the other of two equally long slices, so after all eight they are back in keys.
func radixSort(keys, spare []uint64) {
	for shift := uint(0); shift < 64; shift += 8 {
		sortByByte(spare, keys, shift)
		keys, spare = spare, keys
	}
}

func sortByByte(dst, src []uint64, shift uint) {
	shift %= 64 // The compiler then knows that no shift is too long.
	var places [256]int
	for _, key := range src {
		places[byte(key>>shift)]++
	}
	before := 0
	for b := range places {
		places[b], before = before, before+places[b]
	}
	for _, key := range src {
		place := &places[byte(key>>shift)]
		dst[*place] = key
		*place++
	}
}

// merge returns the keys of some sorted runs in order, in the memory of dst if that is
// enough. It needs memory of its own only for more than two runs.
func merge(dst []uint64, runs [][]uint64) []uint64 {
	if len(runs) == 1 {
		return append(dst[:0], runs[0]...)
	}
	a, b := oneRun(runs[:len(runs)/2]), oneRun(runs[len(runs)/2:])
	dst = resize(dst, len(a)+len(b))
	i, j := 0, 0
	for i < len(a) && j < len(b) {
		// A branch here would be mispredicted half of the time. This form compiles to none.
		x, y, fromB := a[i], b[j], 0
		if y < x {
			fromB = 1
		}
		dst[i+j] = min(x, y)
		i, j = i+1-fromB, j+fromB
	}
	copy(dst[i+j:], a[i:])
	copy(dst[len(a)+j:], b[j:])
	return dst
}

func oneRun(runs [][]uint64) []uint64 {
	if len(runs) == 1 {
		return runs[0]
	}
	return merge(nil, runs)
}
