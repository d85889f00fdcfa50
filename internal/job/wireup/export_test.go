package wireup

import (
	"context"
	"strings"

	"github.com/weft-hpc/weft/internal/link/mesh"
	"github.com/weft-hpc/weft/internal/link/nic"
	"github.com/weft-hpc/weft/mtl"
)

// An OpenLink opens a link with the options that a rank has chosen.
type OpenLink func() (mtl.Link, error)

// OpenPretending is Open for a rank that has the given place on its host. Each link that it asks
// for is made by pretend, which is told the link's name, and given ways to open it and to open tcp.
func OpenPretending(ctx context.Context, r Request, at nic.Placement, pretend func(name string, asked, tcp OpenLink) (mtl.Link, error)) (Opened, error) {
	o := newOpener(r)
	o.hardware, o.placement = hardware{at.Sysfs}, at
	o.openLink = func(c choice, cfg mtl.Config, l *mesh.Listener) (mtl.Link, error) {
		opener := func(c choice) OpenLink { return func() (mtl.Link, error) { return o.openRealLink(c, cfg, l) } }
		return pretend(strings.TrimSuffix(c.kind+":"+c.detail, ":"), opener(c), opener(choice{kind: tcpLink}))
	}
	return o.open(ctx)
}
