package portals

import "github.com/weft-hpc/weft/mtl"

// gone takes the place of the way to a lost rank of another job, so that its link, which
// may be closed by now, can be collected.
type gone struct{ limits mtl.Limits }

func (g gone) Limits() mtl.Limits { return g.limits }
func (gone) Reserve(int) []byte   { return nil }
func (gone) Commit(bool)          {}
func (gone) Drop(error)           {}

func (t *transport) releaseIfJoined(peer mtl.Peer) {
	if r := t.routes.Get(int(peer)); r != nil && t.Joined(peer) {
		r.Conn, r.extractor = gone{r.Conn.Limits()}, nil
	}
}
