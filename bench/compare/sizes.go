package main

import (
	"fmt"
	"math/bits"
	"math/rand/v2"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

const kib, mib = 1 << 10, 1 << 20

// sizes returns the set's ends, the powers of two between them, and one size drawn
// between each pair of powers. A seed draws the same for every set, but for rounding.
func (s set) sizes(seed uint64) []int {
	sizes := []int{s.least}
	for power := 1; power < s.most; power *= 2 {
		drawn := power + 1 + rand.New(rand.NewPCG(seed, uint64(power))).IntN(max(1, power-1))
		for _, size := range []int{power, max(drawn-drawn%s.element, power+s.element)} {
			if size%s.element == 0 && column(sizes[len(sizes)-1]) < column(size) && column(size) < column(s.most) {
				sizes = append(sizes, size)
			}
		}
	}
	return append(sizes, s.most)
}

// column numbers the powers of two, and the gaps between them, from 0 for a size of 1.
func column(size int) int {
	return 2*(bits.Len(uint(size))-1) + min(1, bits.OnesCount(uint(size))-1)
}

// A sizeFilter is the value of -sizes. It holds ranges, of which a lone size is both ends.
type sizeFilter [][2]int

var sizePattern = regexp.MustCompile(`^(\d{1,9})\s*(?:([km])i?)?b?$`)

func (f *sizeFilter) parse(list string) error {
	for item := range strings.SplitSeq(strings.ToLower(list), ",") {
		from, to, isRange := strings.Cut(strings.Replace(item, ":", "-", 1), "-")
		if !isRange {
			to = from
		}
		least, most := parseSize(from), parseSize(to)
		if least < 1 || most < least {
			return fmt.Errorf("%q is neither a size nor a rising range: write a list such as 8,200,4k-64k", item)
		}
		*f = append(*f, [2]int{least, most})
	}
	return nil
}

// parseSize returns 0 for what is not a size.
func parseSize(text string) int {
	match := sizePattern.FindStringSubmatch(strings.TrimSpace(text))
	if match == nil {
		return 0
	}
	n, _ := strconv.Atoi(match[1]) // The pattern admits only numbers that fit.
	return n * map[string]int{"": 1, "k": kib, "m": mib}[match[2]]
}

// apply keeps the sizes that lie in a range, and adds each lone size that the set can run.
func (f sizeFilter) apply(s set, sizes []int) []int {
	if f == nil {
		return sizes
	}
	var kept []int
	for _, r := range f {
		for _, size := range sizes {
			if r[0] <= size && size <= r[1] {
				kept = append(kept, size)
			}
		}
		if size := r[0]; size == r[1] && s.least <= size && size <= s.most && size%s.element == 0 {
			kept = append(kept, size)
		}
	}
	slices.Sort(kept)
	return slices.Compact(kept)
}

func sizeName(size int) string {
	switch {
	case size%mib == 0:
		return fmt.Sprint(size/mib, " MiB")
	case size%kib == 0:
		return fmt.Sprint(size/kib, " KiB")
	}
	return fmt.Sprint(size, " B")
}
