package boot

import "context"

// alone is the [Client] of a process that no launcher started. It is a job of one rank.
type alone struct{ info []byte }

func (*alone) Rank() int         { return 0 }
func (*alone) Size() int         { return 1 }
func (*alone) Host(int) int      { return 0 }
func (*alone) Neighbors() []int  { return []int{0} }
func (*alone) Abort(int, string) {}
func (*alone) Close() error      { return nil }

func (a *alone) Exchange(_ context.Context, info []byte) error {
	a.info = info
	return nil
}

func (a *alone) PeerInfo(int) ([]byte, error) { return a.info, nil }
