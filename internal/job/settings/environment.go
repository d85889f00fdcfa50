package settings

import (
	"os"
	"slices"
	"strings"
)

const (
	prefix     = "WEFT_"
	testPrefix = prefix + "TEST_" // of what only weft's tests read
)

// Getenv returns the environment's value. The name may be in any letter case; capitals win.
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

// Strays returns the environment's variables that look like settings and are none. They
// deserve a warning and not an error, as a site may set one for a later version.
func Strays() (strays []string) {
	for name := range variables {
		upper := strings.ToUpper(name)
		if strings.HasPrefix(upper, prefix) && !strings.HasPrefix(upper, testPrefix) && !slices.Contains(names(), upper) {
			strays = append(strays, name)
		}
	}
	return strays
}

func variables(yield func(name, value string) bool) {
	for _, entry := range os.Environ() {
		if name, value, _ := strings.Cut(entry, "="); !yield(name, strings.TrimSpace(value)) {
			return
		}
	}
}
