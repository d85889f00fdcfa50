package settings

import (
	"cmp"
	"fmt"
	"math"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"
)

var (
	sizePattern = regexp.MustCompile(`^(\d*\.?\d+)\s*(?:([kmgt])i?)?(?:b|bytes?)?$`)
	timeUnit    = regexp.MustCompile(`\s*([a-z]+)\s*`)
)

// timeWords gives Go's spelling of each unit that may be written out, with or
// without a plural s.
var timeWords = map[string]string{
	"msec": "ms", "millisecond": "ms", "sec": "s", "second": "s", "min": "m", "minute": "m", "hr": "h", "hour": "h",
}

const maxSize = 1 << 50

// ParseSize reads a number of bytes, such as 8192, 8k, 8 KiB or 1.5GB. Every unit
// is a power of 1024, and a fraction of one is rounded down to whole bytes.
func ParseSize(text string) (int64, error) {
	parts := sizePattern.FindStringSubmatch(normalize(text))
	if parts == nil {
		return 0, fmt.Errorf("%q is not a size: write one such as 8192, 8k or 1MiB", text)
	}
	n, _ := strconv.ParseFloat(parts[1], 64) // too many digits give infinity
	if parts[2] != "" {
		n = math.Floor(math.Ldexp(n, 10*(1+strings.Index("kmgt", parts[2]))))
	}
	switch {
	case n > maxSize:
		return 0, fmt.Errorf("%q is too large: the most is 1024TiB", text)
	case n != math.Trunc(n):
		return 0, fmt.Errorf("%q is not a whole number of bytes", text)
	}
	return int64(n), nil
}

// FormatSize writes a size in the largest unit that divides it.
func FormatSize(n int64) string {
	unit := ""
	for _, next := range []string{"KiB", "MiB", "GiB", "TiB"} {
		if n == 0 || n%1024 != 0 {
			break
		}
		n, unit = n/1024, next
	}
	return strconv.FormatInt(n, 10) + unit
}

// ParseDuration reads a time such as 30s, 500 ms, 1m30s or 5 minutes. A bare number
// is seconds.
func ParseDuration(text string) (time.Duration, error) {
	compact := timeUnit.ReplaceAllStringFunc(normalize(text), func(unit string) string {
		unit = strings.TrimSpace(unit)
		return cmp.Or(timeWords[strings.TrimSuffix(unit, "s")], unit)
	})
	if _, err := strconv.ParseFloat(normalize(text), 64); err == nil {
		compact += "s"
	}
	d, err := time.ParseDuration(compact)
	if err != nil || d < 0 {
		return 0, fmt.Errorf("%q is not a length of time: write one such as 30s, 500ms or 5m", text)
	}
	return d, nil
}

// A parser reads a number and checks its range.
type parser func(text string) (int64, error)

// sizeBetween returns a parser of sizes from least to most bytes.
func sizeBetween(least, most int64) parser {
	return func(text string) (int64, error) {
		n, err := ParseSize(text)
		if err == nil && (n < least || n > most) {
			err = fmt.Errorf("%q is not between %s and %s", text, FormatSize(least), FormatSize(most))
		}
		return n, err
	}
}

// countBetween returns a parser of whole numbers from least to most. It accepts the units of
// a size, as in 4k, but its error does not speak of bytes.
func countBetween(least, most int64) parser {
	return func(text string) (int64, error) {
		n, err := sizeBetween(least, most)(text)
		if err != nil {
			err = fmt.Errorf("%q is not a whole number from %d to %d", text, least, most)
		}
		return n, err
	}
}

// codeBetween returns a parser of whole numbers from least to most, which are decimal, or
// hexadecimal after 0x.
func codeBetween(least, most int64) parser {
	return func(text string) (int64, error) {
		base := 10
		digits, hex := strings.CutPrefix(normalize(text), "0x")
		if hex {
			base = 16
		}
		n, err := strconv.ParseInt(digits, base, 64)
		if err != nil || n < least || n > most {
			return 0, fmt.Errorf("%q is not a whole number from %d to %d, in decimal or after 0x in hexadecimal", text, least, most)
		}
		return n, nil
	}
}

func parseSwitch(text string) (bool, error) {
	switch normalize(text) {
	case "1", "true", "yes", "on":
		return true, nil
	case "0", "false", "no", "off":
		return false, nil
	}
	return false, fmt.Errorf("%q is neither on nor off: write 1 or 0", text)
}

func parseChoice(text string, choices []string) (string, error) {
	if !slices.Contains(choices, normalize(text)) {
		return "", fmt.Errorf("%q is not one of %s", text, strings.Join(choices, ", "))
	}
	return normalize(text), nil
}

func normalize(text string) string { return strings.ToLower(strings.TrimSpace(text)) }

// ParseFolder reads the name of a folder that turns something on, or returns "" for a word that
// turns it off. It expands a leading ~, which shells leave alone after "--flag=".
func ParseFolder(value string) (string, error) {
	switch on, err := parseSwitch(value); {
	case normalize(value) == none || err == nil && !on:
		return "", nil
	case err == nil:
		return "", fmt.Errorf("%q is a switch, and this takes a folder: write one such as prof, or ./%s", value, value)
	case value == "~" || strings.HasPrefix(value, "~/"):
		home, err := os.UserHomeDir()
		return home + value[1:], err
	}
	return value, nil
}
