// Package spawn is what a rank asks of whoever starts ranks for it: its launcher, or a part of
// its own process. The children form one world, and each is given the name of a port at which
// their parents wait. What a [Command] holds reaches them unchanged, or is refused.
package spawn

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"github.com/weft-hpc/weft/internal/errs"
)

// Command is documented in package mpi, which declares the same fields and converts its own to this.
type Command struct {
	Path  string
	Args  []string
	Env   []string
	Ranks int
	Info  map[string]string
}

// These keys of [Command.Info] mean the same under every launcher.
const (
	KeyDir  = "wdir"
	KeyPath = "path"
	KeyHost = "host"
)

// placingKeys may put the children on a host whose files this one cannot see.
var placingKeys = []string{KeyHost, "hosts", "hostfile"}

// EnvParent holds the name of the parents' port, where the launcher has no key-value space for that.
const EnvParent = "_WEFT_PARENT"

// These bound one request.
const (
	MaxCommands = 1 << 14
	MaxRanks    = 1 << 20
	MaxText     = 1 << 20 // bytes in the paths, arguments, variables and info of all its commands
)

// Request asks for one new world.
type Request struct {
	Commands []Command
	Parent   string // is the name of the port.
}

// Launcher starts ranks.
type Launcher interface {
	// Spawn returns once the children are started. After an error none of them runs.
	Spawn(context.Context, Request) (Children, error)
	// Local reports whether all children run in this rank's network namespace.
	Local() bool
}

// Children are the ranks of one request, until it is known whether they have joined.
type Children interface {
	// Watch returns why they cannot join, as soon as that is known, or nil once ctx ends.
	Watch(ctx context.Context) error
	// Settle is called once, after Watch. From then on, a failure of children that have joined is
	// one of the job. The others are ended, and the result is their own failure if they had one.
	Settle(joined bool) error
}

// Unwatched are the [Children] of a launcher that tells a rank nothing about them.
type Unwatched struct{}

// Watch implements [Children].
func (Unwatched) Watch(context.Context) error { return nil }

// Settle implements [Children].
func (Unwatched) Settle(bool) error { return nil }

// Size returns the number of ranks in the new world.
func (r Request) Size() (size int) {
	for _, c := range r.Commands {
		size += c.Ranks
	}
	return size
}

// Check returns copies of the commands in which the known keys are spelled in lower case, or
// what no launcher could take.
func Check(commands []Command) ([]Command, error) {
	if len(commands) == 0 {
		return nil, errs.Invalid("there is no command")
	}
	if len(commands) > MaxCommands {
		return nil, errs.Invalid("there are %d commands and the limit is %d; one command can start many ranks", len(commands), MaxCommands)
	}
	commands = slices.Clone(commands)
	ranks, text := 0, 0
	for i := range commands {
		c := &commands[i]
		if err := c.check(); err != nil {
			return nil, errs.Invalid("command %d %v", i, err)
		}
		ranks, text = ranks+min(c.Ranks, MaxRanks+1), text+len(strings.Join(c.Words(), " "))
	}
	if ranks > MaxRanks || text > MaxText {
		return nil, errs.Invalid("the commands are over the limit of %d ranks and %d bytes of text", MaxRanks, MaxText)
	}
	return commands, nil
}

func (c *Command) check() error {
	if c.Path == "" {
		return errors.New("has no Path")
	}
	if c.Ranks < 1 {
		return fmt.Errorf("has Ranks %d, and needs at least 1", c.Ranks)
	}
	for _, entry := range c.Env {
		if strings.Index(entry, "=") < 1 {
			return fmt.Errorf("has %q in Env, which is not NAME=value", entry)
		}
	}
	if slices.ContainsFunc(c.Words(), func(word string) bool { return strings.Contains(word, "\x00") }) {
		return errors.New("has a NUL byte, which no process can be given")
	}
	return c.normalizeInfo()
}

func (c *Command) normalizeInfo() error {
	info := map[string]string{}
	for key, value := range c.Info {
		if known := strings.ToLower(strings.TrimSpace(key)); known == KeyDir || known == KeyPath || slices.Contains(placingKeys, known) {
			key = known
		}
		if _, twice := info[key]; twice || key == "" {
			return fmt.Errorf("has the key %q in Info, which is empty or there twice", key)
		}
		info[key] = value
	}
	c.Info = info
	return nil
}

// Words returns all of the command's strings.
func (c *Command) Words() []string {
	return slices.Concat([]string{c.Path}, c.Args, c.Env, slices.Collect(maps.Keys(c.Info)), slices.Collect(maps.Values(c.Info)))
}

// Resolved returns the request with each program and directory as an absolute path, so that they
// do not depend on where the launcher runs. It fails if one is missing, as many launchers would
// end the job for that, or if the paths put it over the limit. The commands must come from [Check].
func (r Request) Resolved() (Request, error) {
	r.Commands = slices.Clone(r.Commands)
	for i := range r.Commands {
		if err := r.Commands[i].resolve(); err != nil {
			return r, err
		}
	}
	_, err := Check(r.Commands)
	return r, err
}

func (c *Command) resolve() error {
	elsewhere := slices.ContainsFunc(placingKeys, func(key string) bool { return c.Info[key] != "" })
	dir, err := filepath.Abs(c.Info[KeyDir])
	if err == nil && !elsewhere {
		_, err = os.Stat(dir + "/.") // This also fails for a file that is no directory.
	}
	if err != nil {
		return fmt.Errorf("cannot use %s %q: %w", KeyDir, c.Info[KeyDir], errors.Unwrap(err))
	}
	c.Info = maps.Clone(c.Info)
	c.Info[KeyDir] = dir
	switch program, err := c.lookPath(); {
	case err == nil:
		c.Path, err = filepath.Abs(program)
		return err
	case !elsewhere:
		return fmt.Errorf("cannot run %q: %w", c.Path, errors.Unwrap(err))
	}
	return nil
}

func (c *Command) lookPath() (string, error) {
	if !strings.Contains(c.Path, "/") {
		for _, dir := range filepath.SplitList(c.Info[KeyPath]) {
			if program, err := exec.LookPath(filepath.Clean(dir) + "/" + c.Path); err == nil {
				return program, nil
			}
		}
	}
	return exec.LookPath(c.Path)
}
