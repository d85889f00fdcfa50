package coll

import (
	"context"
	"fmt"

	"github.com/weft-hpc/weft/internal/errs"
)

// Shrink returns the group of g's survivors. It is an agreement, and none of g's collectives, so it
// works when those have failed, and touches none of their state.
func Shrink(ctx context.Context, g *Group) (*Group, error) {
	if g == nil {
		return nil, fmt.Errorf("Shrink: %w", errNilComm)
	}
	chooseID := g.takeOwnID
	if g.cfg.joined != nil {
		chooseID = g.cfg.joined.take
	}
	ranks, id, err := g.comm.Survivors(ctx, chooseID)
	if err == nil && id == noContext {
		err = fmt.Errorf("%w: the first survivor has used its share of the communicator ids; reuse communicators", errs.ErrNoBuffer)
	}
	if err != nil {
		return nil, fmt.Errorf("Shrink: %w", err)
	}
	return New(g.cfg, g.comm.Subset(id, ranks)), nil
}
