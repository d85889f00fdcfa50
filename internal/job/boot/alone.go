package boot

import "context"

// alone is the [Client] of a process that no launcher started. It is a job of one rank.
type alone struct{ card []byte }

func (*alone) Rank() int         { return 0 }
func (*alone) Size() int         { return 1 }
func (*alone) Host(int) int      { return 0 }
func (*alone) Neighbors() []int  { return []int{0} }
func (*alone) Abort(int, string) {}
func (*alone) Close() error      { return nil }

func (a *alone) Exchange(_ context.Context, card []byte) error {
	a.card = card
	return nil
}

func (a *alone) Card(int) ([]byte, error) { return a.card, nil }
