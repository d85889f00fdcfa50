package settings

import (
	"os"
	"slices"
	"strings"
)

const (
	prefix     = "WEFT_"
	testPrefix = prefix + "TEST_" // starts the variables that only weft's tests read
)

// Getenv returns the environment's value. The name may be in any letter case, and
// the one in capitals is preferred.
func (s Setting) Getenv() string {
	if value := strings.TrimSpace(os.Getenv(s.Name)); value != "" {
		return value
	}
	for name, value := range variables {
		if strings.EqualFold(name, s.Name) && value != "" {
			return value
		}
	}
	return ""
}

// KeepGoingFromEnv reports whether the environment turns WEFT_KEEP_GOING on. It is for a launcher,
// which leaves it to the ranks to refuse a bad value, of this setting or of any other.
func KeepGoingFromEnv() bool {
	on, _ := parseSwitch(Setting{Name: EnvKeepGoing}.Getenv())
	return on
}

// UnknownVariables returns the variables that start with WEFT_ but are not settings. They
// deserve a warning and not an error, as a site may set one for a later version.
func UnknownVariables() (unknown []string) {
	for name := range variables {
		upper := strings.ToUpper(name)
		if strings.HasPrefix(upper, prefix) && !strings.HasPrefix(upper, testPrefix) && !slices.Contains(names(), upper) {
			unknown = append(unknown, name)
		}
	}
	return unknown
}

// variables iterates over the environment, with the space around each value removed.
func variables(yield func(name, value string) bool) {
	for _, entry := range os.Environ() {
		if name, value, _ := strings.Cut(entry, "="); !yield(name, strings.TrimSpace(value)) {
			return
		}
	}
}
