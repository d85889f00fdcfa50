package wireup

import (
	"context"
	"io/fs"
	"strings"

	"github.com/weft-hpc/weft/internal/link/mesh"
	"github.com/weft-hpc/weft/mtl"
)

// OpenPretending is Open on a host that has the given sysfs. Each link that it asks for is made
// by pretend, which is told the link's name and given a way to open tcp in its place.
func OpenPretending(ctx context.Context, r Request, sysfs fs.FS, pretend func(name string, tcp func() (mtl.Link, error)) (mtl.Link, error)) (Opened, error) {
	o := newOpener(r)
	o.hardware = hardware{sysfs}
	o.openLink = func(c choice, cfg mtl.Config, l *mesh.Listener) (mtl.Link, error) {
		return pretend(strings.TrimSuffix(c.kind+":"+c.detail, ":"), func() (mtl.Link, error) { return o.openRealLink(choice{kind: tcpLink}, cfg, l) })
	}
	return o.open(ctx)
}
