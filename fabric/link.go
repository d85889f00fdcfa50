//go:build cgo

package fabric

import "github.com/weft-hpc/weft/mtl"

type link struct{ *endpoint }

// publishingLink is the link over a provider that has RMA.
type publishingLink struct {
	link
	publisher
}

func openLink(cfg mtl.Config, o Options) (mtl.Link, error) {
	e, err := open(cfg, o, false, nil)
	if err != nil {
		return nil, err
	}
	return newLink(e), nil
}

func newLink(e *endpoint) mtl.Link {
	if e.provider.RMA {
		return publishingLink{link{e}, publisher{e}}
	}
	return link{e}
}

// Name implements [mtl.Endpoint].
func (l link) Name() string { return "fabric:" + l.provider.name() }

// Start implements [mtl.Link].
func (l link) Start(sink mtl.Sink) { l.start(sink) }

// Connect implements [mtl.Link].
func (l link) Connect(to mtl.Peer) mtl.Conn {
	conn := l.mesh.Connect(to)
	if l.provider.RMA {
		return remote{conn, l.endpoint}
	}
	return conn
}
