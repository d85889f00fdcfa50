package boot

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"
)

// The grammar of PMI-1's process mapping. A number has at most 9 digits, so that no
// product of two overflows.
const (
	anyNumber      = `\d{1,9}`
	positiveNumber = `[1-9]\d{0,8}`
	blockSyntax    = `(?:\(` + anyNumber + `,` + positiveNumber + `,` + positiveNumber + `\)|` + anyNumber + `)`
	itemSyntax     = `(?:\[` + blockSyntax + `(?:,` + blockSyntax + `)*\]x` + positiveNumber + `|` + blockSyntax + `)`
)

var (
	mappingPattern = regexp.MustCompile(`^\(vector(?:,` + itemSyntax + `)+\)$`)
	itemPattern    = regexp.MustCompile(itemSyntax)
	blockPattern   = regexp.MustCompile(blockSyntax)
)

// parseMapping reads the process mapping of a job of size ranks, and reports whether it
// could. A mapping such as "(vector,(0,4,16),4,[(5,2,1)]x3)" lists items of three kinds:
//
//	(0,4,16)      a block: from host 0, 4 hosts with 16 ranks each
//	4             one rank on host 4
//	[BLOCKS]x3    the blocks, 3 times over
func parseMapping(text string, size int) (l layout, ok bool) {
	text = strings.ReplaceAll(text, " ", "")
	if !mappingPattern.MatchString(text) {
		return nil, false
	}
	items := itemPattern.FindAllString(text, -1)
	for _, item := range items {
		list, repeats, _ := strings.Cut(item, "]x")
		times, err := strconv.Atoi(repeats)
		if err != nil || len(items) == 1 { // a layout as a whole repeats anyway
			times = 1
		}
		blocks := blockPattern.FindAllString(list, -1)
		for i := 0; i < times*len(blocks) && l.period() < size; i++ {
			l = l.add(parseBlock(blocks[i%len(blocks)]))
		}
	}
	return l, true
}

// FormatMapping returns the process mapping in which each entry of hosts places the next so many ranks.
func FormatMapping(hosts []int, ranksEach int) string {
	text := []byte("(vector")
	for _, b := range layoutByHosts(hosts, ranksEach) {
		text = fmt.Appendf(text, ",(%d,%d,%d)", b.firstHost, b.hosts, b.ranksEach)
	}
	return string(text) + ")"
}

// parseBlock reads text that matches blockSyntax.
func parseBlock(text string) (firstHost, hosts, ranksEach int) {
	numbers := [3]int{0, 1, 1}
	for i, field := range strings.Split(strings.Trim(text, "()"), ",") {
		numbers[i], _ = strconv.Atoi(field)
	}
	return numbers[0], numbers[1], numbers[2]
}
