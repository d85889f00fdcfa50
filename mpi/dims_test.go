package mpi

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
)

// allProducts lists, in lexical order, every way to write n as count descending factors up to limit.
func allProducts(n, count, limit int) (all [][]int) {
	if count == 0 && n == 1 {
		return [][]int{nil}
	}
	for first := 1; count > 0 && first <= min(n, limit); first++ {
		if n%first == 0 {
			for _, rest := range allProducts(n/first, count-1, first) {
				all = append(all, append([]int{first}, rest...))
			}
		}
	}
	return all
}

func TestChosenLengthsAreTheMostEvenOfAllProducts(t *testing.T) {
	require.Equal(t, []int{26, 18, 16}, evenFactors(7488, 3))
	sizes := []int{4620, 5040, 7488, 55440}
	for n := range 1500 {
		sizes = append(sizes, n+1)
	}
	for _, n := range sizes {
		for count := 1; count <= 6; count++ {
			want := slices.MinFunc(allProducts(n, count, n), func(a, b []int) int { return a[0] - a[count-1] - (b[0] - b[count-1]) })
			require.Equal(t, want, evenFactors(n, count), "%d in %d factors", n, count)
		}
	}
}

// The sizes are near the limit for a job, and have very many divisors or very few.
func TestLengthsAreChosenForTheLargestJobsInAnyNumberOfDimensions(t *testing.T) {
	for _, n := range []int{14414400, 15482880, 16511040, 1 << 24, 16777213} {
		for _, count := range []int{1, 2, 3, 5, 8, 12, 24, 100_000} {
			factors, product := evenFactors(n, count), 1
			for _, f := range factors {
				product *= f
			}
			require.Len(t, factors, count)
			require.Equal(t, n, product)
		}
	}
}
