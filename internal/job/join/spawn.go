package join

import (
	"context"
	"fmt"
	"net"

	"github.com/weft-hpc/weft/internal/coll"
	"github.com/weft-hpc/weft/internal/job/spawn"
)

// Spawn has the root's launcher start a new world, and joins a side with it.
func (r *Rank) Spawn(ctx context.Context, side *coll.Group, root int, commands []spawn.Command) (*coll.Group, error) {
	m := &meeting{side: side, root: root, first: true}
	m.opener = &spawner{rank: r, meeting: m, commands: commands}
	return r.join(ctx, m)
}

// spawner is the opener of a root that starts the other side.
type spawner struct {
	rank     *Rank
	meeting  *meeting
	commands []spawn.Command

	children     spawn.Children
	stopWatching func()
}

// open also makes the rest of the meeting end if a child fails, or the children take too long.
func (s *spawner) open(ctx context.Context, _ [][]byte) (net.Conn, error) {
	commands, err := spawn.Check(s.commands)
	if err != nil {
		return nil, err
	}
	port, err := s.rank.listen(s.rank.Launcher.Local())
	if err != nil {
		return nil, err
	}
	defer port.Close()

	limit := s.rank.Settings.InitTimeout
	ctx, fail := context.WithCancelCause(ctx)
	ctx, cancel := context.WithTimeoutCause(ctx, limit,
		fmt.Errorf("not all of the new ranks called Init within %v (WEFT_INIT_TIMEOUT): %w", limit, context.DeadlineExceeded))
	watched := make(chan struct{})
	s.meeting.ctx, s.stopWatching = ctx, func() {
		cancel()
		fail(nil)
		<-watched
	}
	if s.children, err = s.rank.Launcher.Spawn(ctx, spawn.Request{Commands: commands, Parent: port.Name()}); err != nil {
		close(watched)
		return nil, err
	}
	go func() {
		defer close(watched)
		if err := s.children.Watch(ctx); err != nil {
			fail(err)
		}
	}()
	return port.accept(ctx)
}

func (s *spawner) end(outcome error) error {
	if s.stopWatching != nil {
		s.stopWatching()
	}
	if s.children == nil {
		return outcome
	}
	if cause := s.children.Settle(outcome == nil); cause != nil && outcome != nil {
		return cause
	}
	return outcome
}
