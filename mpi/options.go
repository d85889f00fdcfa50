package mpi

import (
	"github.com/weft-hpc/weft/internal/job/rank"
	"github.com/weft-hpc/weft/mtl"
)

// Option configures [Init] or [Main]. Options win over the environment, and a later
// one over an earlier. The zero Option does nothing.
type Option rank.Option

// WithTransport names the transport, as WEFT_TRANSPORT does: "auto", "shm", "tcp", "tls",
// "fabric", "fabric:PROVIDER", "fabric-tagged:PROVIDER", "verbs" or "verbs:DEVICE".
// One that cannot be had is an error; there is no fallback. An empty name does nothing.
func WithTransport(name string) Option { return WithSetting("WEFT_TRANSPORT", name) }

// WithSetting gives a value to one of the settings that "weft info" lists, such as
// WithSetting("WEFT_BSEND_POOL", "256MiB"). An empty value leaves the setting as it is.
func WithSetting(name, value string) Option {
	return Option(rank.WithSetting(name, value))
}

// WithLink carries all messages to other ranks over a link of the caller's own,
// whatever transport is named.
func WithLink(open func(mtl.Config) (mtl.Link, error)) Option { return Option(rank.WithLink(open)) }
