package mpi

import (
	"context"
	"fmt"

	"github.com/weft-hpc/weft/internal/coll"
	"github.com/weft-hpc/weft/internal/job/join"
	"github.com/weft-hpc/weft/internal/job/spawn"
)

// Command says what [Comm.Spawn] starts. Its text reaches the ranks unchanged, or is refused.
type Command struct {
	// Path is the program, which is found as package os/exec would find it on the root.
	Path string
	// Args follow the program's name.
	Args []string
	// Env holds entries NAME=value, which are added to the job's environment.
	Env []string
	// Ranks is how many processes run the program.
	Ranks int
	// Info is handed to the launcher, which ignores the keys that it does not know. All know
	// "wdir", the directory to start in; "path", the directories to search before PATH; and "host".
	Info map[string]string
}

// Spawn starts a new job with the ranks of all commands, in order, and returns a communicator of
// c's ranks followed by those. It is collective, and only root's commands count. The new job has
// a world of its own, and gets the same communicator from [Job.Parent].
//
// A command that cannot be started, or whose rank ends or hangs before it joins, is an error on
// every rank, and leaves c usable; some launchers end the job instead. Once they have joined, the
// new ranks share this job's fate. Each job closes by itself, as after [Comm.Accept].
func (c *Comm) Spawn(ctx context.Context, root int, cmds ...Command) (*Comm, error) {
	commands := make([]spawn.Command, len(cmds))
	for i, cmd := range cmds {
		commands[i] = spawn.Command(cmd)
	}
	return c.grow(ctx, "Spawn", func(ctx context.Context, r *join.Rank) (*coll.Group, error) {
		return r.Spawn(ctx, c.group(), root, commands)
	})
}

// Parent returns the result of the [Comm.Spawn] that started this job, or nil if none did.
func (j *Job) Parent() *Comm {
	if !j.joined() {
		return nil
	}
	return j.parent
}

// joinParent is the last step of a spawned job's Init.
func (j *Job) joinParent(ctx context.Context) (err error) {
	if name := j.rank.Joiner.Parent; name != "" {
		if j.parent, err = j.world.Connect(ctx, name, 0); err != nil {
			return fmt.Errorf("join the ranks that spawned this one: %w", err)
		}
	}
	return nil
}
