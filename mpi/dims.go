package mpi

import (
	"math"
	"slices"
)

// fillDims replaces the zeros in dims so that their product is size, if it can.
func fillDims(dims []int, size int) bool {
	var free []int
	for i, n := range dims {
		switch {
		case n == 0:
			free = append(free, i)
		case n < 0 || size%n != 0:
			return false
		default:
			size /= n
		}
	}
	if len(free) == 0 {
		return size == 1
	}
	for i, n := range evenFactors(size, len(free)) {
		dims[free[i]] = n
	}
	return true
}

// evenFactors writes n as a product of count descending factors, with the least
// difference between the first and the last. Of several such products it returns the
// first in lexical order.
func evenFactors(n, count int) []int {
	s := factorSearch{count: count, divisors: divisors(n), bestSpread: math.MaxInt}
	s.extend(nil, n)
	return append(s.best, slices.Repeat([]int{1}, count-len(s.best))...)
}

// factorSearch tries products in lexical order. Its lists leave out the factors that are 1.
type factorSearch struct {
	count      int
	divisors   []int
	best       []int
	bestSpread int // the difference between the greatest and the least factor of best
}

// extend tries each way to follow chosen with factors whose product is rest.
func (s *factorSearch) extend(chosen []int, rest int) {
	left, greatest, last := s.count-len(chosen), rest, rest
	if len(chosen) > 0 {
		greatest, last = chosen[0], chosen[len(chosen)-1]
	}
	if rest == 1 {
		if left > 0 {
			last = 1
		}
		if greatest-last < s.bestSpread {
			s.best, s.bestSpread = slices.Clone(chosen), greatest-last
		}
		return
	}
	// The next factor is at least the geometric mean of those left, and the last is at most that.
	mean := math.Pow(float64(rest), 1/float64(left))
	if left == 0 || len(chosen) > 0 && greatest-int(mean+1) >= s.bestSpread {
		return
	}
	for _, d := range s.divisors {
		if d > min(last, rest) {
			break
		}
		if d >= int(mean) && rest%d == 0 {
			s.extend(append(chosen, d), rest/d)
		}
	}
}

// divisors returns the divisors of n other than 1, in ascending order.
func divisors(n int) []int {
	var all []int
	for d := 1; d <= n/d; d++ {
		if n%d == 0 {
			all = append(all, d, n/d)
		}
	}
	slices.Sort(all)
	return slices.Compact(all)[1:]
}
