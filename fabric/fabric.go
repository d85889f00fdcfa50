// Package fabric carries weft's messages over libfabric. It is not offered to programs, and
// may change in any release.
//
// [Open] returns an [mtl.Link] on a provider's untagged messages, and [OpenTagged] a
// [matching.Transport] in which the provider matches. The first call that needs libfabric
// loads it. These rules hold for both:
//
//   - Messages land only in this package's buffers, which are as long as the longest message
//     sent, so no provider ever truncates one.
//   - Memory that a provider may use is outside Go's heap, or is pinned for as long as it
//     may. A buffer is not written after its read has been reported as ended. No
//     registration outlives its transfer, unless the caller asked for it or package regcache keeps it.
//   - Providers do not report a peer's death or a lost frame, nor check who is sending.
//     A TCP connection beside the fabric does, so peers must reach each other over IP.
//   - What the provider refuses waits in its peer's queue, which is bounded, so one
//     slow peer holds up no other.
package fabric

import (
	"github.com/weft-hpc/weft/internal/link/mesh"
	"github.com/weft-hpc/weft/internal/link/nic"
	"github.com/weft-hpc/weft/internal/matching"
	"github.com/weft-hpc/weft/mtl"
	"github.com/weft-hpc/weft/portals"
)

// Options choose the provider and the network.
type Options struct {
	// Provider is libfabric's name for one, such as "tcp" or "verbs". Empty means the
	// best that reaches other hosts.
	Provider string
	// Device names one of the provider's cards, or is empty for its best. It may list several,
	// with commas between, that are all on one network.
	Device string
	// Interface lists network interfaces by name or CIDR, with commas between, in order
	// of preference. Empty means the first that seems to reach other hosts.
	Interface string
	// Listener, if it is not nil, is where peers reach this rank. The link shares it with
	// the caller. Otherwise the link makes one.
	Listener *mesh.Listener
	// Placement spreads the ranks of a host over its cards.
	Placement nic.Placement
	// Namespace is the launcher's name for the job, if it has one.
	Namespace string
	// Bound is what a peer may leave unmatched, for [OpenTagged].
	Bound portals.Bound
}

// Open returns a link over a provider's untagged messages. It is an [mtl.Registrar]. If the
// provider has RMA and checks keys, it is also an [mtl.Publisher], and its Conns are
// [mtl.Remote] and [mtl.Accessor].
func Open(cfg mtl.Config, o Options) (mtl.Link, error) { return openLink(cfg, o) }

// OpenTagged returns a transport in which the provider matches envelopes to the receives that
// were posted in time. It is a [matching.Inspector]. A provider that cannot match a source, or
// that stalls behind unmatched messages, is refused.
func OpenTagged(cfg mtl.Config, o Options) (matching.Transport, error) { return openTagged(cfg, o) }

// Providers returns libfabric's version and the providers that [Open] can use on this
// host, best first.
func Providers() (version string, names []string, err error) { return listProviders() }
