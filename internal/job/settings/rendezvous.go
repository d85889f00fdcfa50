package settings

import (
	"os"
	"slices"
	"strings"
)

// The settings by which ranks find each other with no launcher.
const (
	EnvRendezvous = "WEFT_RENDEZVOUS"
	EnvSize       = "WEFT_SIZE"
	EnvRank       = "WEFT_RANK"
	EnvToken      = "WEFT_TOKEN"
	EnvTokenFile  = "WEFT_TOKEN_FILE"
)

// A Secret is text that fmt, log/slog and encoding/json do not show.
type Secret string

const hidden = "(hidden)"

func (Secret) String() string { return hidden }

// GoString hides the secret from the verb %#v.
func (Secret) GoString() string { return hidden }

// MarshalText hides the secret from encoders.
func (Secret) MarshalText() ([]byte, error) { return []byte(hidden), nil }

// Shown returns the setting's value in the environment, or its default, as it may be printed.
func (s Setting) Shown() string {
	value := s.Effective(s.Getenv())
	if s.Name == EnvToken && value != none {
		return hidden
	}
	return value
}

// IsRendezvous reports whether a variable, in any letter case, is a setting of the rendezvous.
func IsRendezvous(name string) bool {
	return slices.Contains([]string{EnvRendezvous, EnvSize, EnvRank, EnvToken, EnvTokenFile}, strings.ToUpper(name))
}

// UnsetRendezvous takes the settings of the rendezvous out of the environment.
func UnsetRendezvous() {
	for name := range variables {
		if IsRendezvous(name) {
			os.Unsetenv(name)
		}
	}
}
