package report

import (
	"fmt"
	"math"
	"strconv"
	"strings"
	"unicode/utf8"
)

// threeDigits writes x with three significant digits, and no exponent.
func threeDigits(x float64) string {
	switch {
	case x >= 99.95:
		return strconv.FormatFloat(x, 'f', 0, 64)
	case x >= 9.995:
		return strconv.FormatFloat(x, 'f', 1, 64)
	}
	return strconv.FormatFloat(x, 'f', 2, 64)
}

func formatSeconds(s float64) string {
	switch {
	case s == 0:
		return "0"
	case s >= 0.9995:
		return threeDigits(s) + " s"
	case s >= 0.9995e-3:
		return threeDigits(s*1e3) + " ms"
	}
	return threeDigits(s*1e6) + " µs"
}

func formatBytes(n float64) string {
	unit := "B"
	for _, next := range []string{"KiB", "MiB", "GiB", "TiB", "PiB", "EiB"} {
		if n < 1024 {
			break
		}
		n, unit = n/1024, next
	}
	if n == math.Trunc(n) {
		return fmt.Sprintf("%.0f %s", n, unit)
	}
	return threeDigits(n) + " " + unit
}

// formatCount writes n with commas between the thousands.
func formatCount(n float64) string {
	digits := strconv.FormatFloat(n, 'f', 0, 64)
	for at := len(digits) - 3; at > 0; at -= 3 {
		digits = digits[:at] + "," + digits[at:]
	}
	return digits
}

// fraction returns part/whole, and 0 if there is no whole.
func fraction(part, whole float64) float64 {
	if whole <= 0 {
		return 0
	}
	return part / whole
}

func formatShare(part, whole float64) string {
	percent := 100 * fraction(part, whole)
	switch {
	case percent == 0 || percent >= 9.95:
		return fmt.Sprintf("%.0f%%", percent)
	case percent < 0.1:
		return "<0.1%"
	}
	return fmt.Sprintf("%.1f%%", percent)
}

// counted writes "1 rank" or "2 ranks".
func counted(n float64, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return formatCount(n) + " " + noun
}

// A span is the ranks from First to Last.
type span struct{ First, Last int }

func (s span) String() string {
	if s.First == s.Last {
		return strconv.Itoa(s.First)
	}
	return fmt.Sprintf("%d-%d", s.First, s.Last)
}

// A rankSet is spans in rising order. Its memory does not depend on how long they are.
type rankSet []span

// add appends ranks, none of which is below the last in s.
func (s *rankSet) add(first, last int) {
	if n := len(*s); n > 0 && (*s)[n-1].Last+1 >= first {
		(*s)[n-1].Last = last
	} else if first <= last {
		*s = append(*s, span{first, last})
	}
}

func (s rankSet) count() (n int) {
	for _, part := range s {
		n += part.Last - part.First + 1
	}
	return n
}

// String writes "rank 3" or "ranks 0-3, 8", and only counts what follows the first few spans.
func (s rankSet) String() string {
	const maxSpans = 6
	if s.count() == 1 {
		return "rank " + s[0].String()
	}
	var parts []string
	for _, part := range s[:min(len(s), maxSpans)] {
		parts = append(parts, part.String())
	}
	text := "ranks " + strings.Join(parts, ", ")
	if len(s) > maxSpans {
		text += fmt.Sprintf(" and %d more", s[maxSpans:].count())
	}
	return text
}

// printable makes a name that a user chose safe to show. Bytes that are not UTF-8, and
// characters that a terminal would obey or hide, become Go's escapes.
func printable(name string) string {
	var b strings.Builder
	for name != "" {
		r, size := utf8.DecodeRuneInString(name)
		text := name[:size]
		if !strconv.IsGraphic(r) || !utf8.ValidString(text) {
			text = strings.Trim(strconv.Quote(text), `"`)
		}
		b.WriteString(text)
		name = name[size:]
	}
	return b.String()
}

// abridgedTo is printable, with the middle left out of a text that is longer than length.
func abridgedTo(text string, length int) string {
	runes := []rune(printable(text))
	if len(runes) > length {
		return string(runes[:length/2]) + "…" + string(runes[len(runes)-length/2:])
	}
	return string(runes)
}

// abridged returns a name that fits a table's cell.
func abridged(name string) string { return abridgedTo(name, 64) }
