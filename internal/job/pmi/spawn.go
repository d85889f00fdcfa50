package pmi

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/weft-hpc/weft/internal/job/spawn"
)

// A spawn request is a block of lines for each command, with one field on each line. A single
// "spawn_result" answers the last block.
const (
	spawnStart = "mcmd=spawn\n"
	spawnEnd   = "endcmd\n"
	// maxRequest is more than the largest request takes, even if its text is all escaped or all empty arguments.
	maxRequest = 16*spawn.MaxText + 1024*spawn.MaxCommands
)

// CmdSpawn is the command under which [Conn.ReadRequest] returns a spawn request, which has none of its own.
const CmdSpawn = "weft_spawn"

// EnvSpawned is set for the ranks of a world that was spawned.
const EnvSpawned = "PMI_SPAWNED"

// The key-value space of a spawned world starts with these.
const (
	// ParentKey holds the name of the parents' port.
	ParentKey = "weft-parent"
	// FirstNumberKey holds the number by which "weft run" knows the world's rank 0.
	FirstNumberKey = "weft-first-number"
)

// These are weft's own additions. If the key ExtendedKey is there, the launcher takes spawn
// requests whose values are escaped as in a URL's query and which have variables. It answers
// them with the field "world", and takes the two commands below with that field. Their replies
// have the same name, and the escaped field "failure" if a rank has failed before it joined.
const (
	ExtendedKey = "weft-spawn"
	CmdWatch    = "weft_spawn_watch"
	CmdSettle   = "weft_spawn_settle" // Its field "joined" is true or false.
)

// WriteSpawn sends a request. Unless it is extended, the caller has checked that the launcher
// can take its values, and they have no variables.
func (c *Conn) WriteSpawn(r spawn.Request, extended bool) error {
	for i, command := range r.Commands {
		var block strings.Builder
		field := func(key string, value any) {
			text := fmt.Sprint(value)
			if extended {
				text = url.QueryEscape(text)
			}
			fmt.Fprintf(&block, "%s=%s\n", key, text)
		}
		list := func(key string, first int, values []string) {
			for i, value := range values {
				field(key+strconv.Itoa(first+i), value)
			}
		}
		field("nprocs", command.Ranks)
		field("execname", command.Path)
		field("totspawns", len(r.Commands))
		field("spawnssofar", i+1)
		list("arg", 1, command.Args)
		field("argcnt", len(command.Args))
		field("preput_num", 1)
		field("preput_key_0", ParentKey)
		field("preput_val_0", r.Parent)
		field("info_num", len(command.Info))
		for i, key := range slices.Sorted(maps.Keys(command.Info)) {
			field(fmt.Sprint("info_key_", i), key)
			field(fmt.Sprint("info_val_", i), command.Info[key])
		}
		list("env_", 0, command.Env)
		if _, err := io.WriteString(c.out, spawnStart+block.String()+spawnEnd); err != nil {
			return err
		}
	}
	return nil
}

// ReadRequest is [Conn.Read] for a launcher. It returns an extended spawn request as the command
// CmdSpawn and what that asks for, which is yet to be checked.
func (c *Conn) ReadRequest() (Line, spawn.Request, error) {
	var r spawn.Request
	if first, _ := c.in.Peek(1); string(first) != spawnStart[:1] {
		line, err := c.Read()
		return line, r, err
	}
	for budget := maxRequest; ; {
		block, err := c.readBlock(&budget)
		if err != nil {
			return nil, r, err
		}
		command := spawn.Command{Path: block["execname"], Args: block.list("arg", 1), Env: block.list("env_", 0), Info: map[string]string{}}
		command.Ranks, _ = strconv.Atoi(block["nprocs"]) // A count of 0 is refused later.
		for i, key := range block.list("info_key_", 0) {
			command.Info[key] = block[fmt.Sprint("info_val_", i)]
		}
		r.Commands, r.Parent = append(r.Commands, command), block["preput_val_0"]
		if block["spawnssofar"] == block["totspawns"] {
			return Line{"cmd": CmdSpawn}, r, nil
		}
	}
}

// list returns the values whose keys are a prefix and the numbers from first up.
func (l Line) list(prefix string, first int) (values []string) {
	for {
		value, found := l[prefix+strconv.Itoa(first+len(values))]
		if !found {
			return values
		}
		values = append(values, value)
	}
}

// readBlock takes the block's length from the budget.
func (c *Conn) readBlock(budget *int) (Line, error) {
	block := Line{}
	for {
		text, err := c.readLongLine(budget)
		if err != nil {
			return nil, err
		}
		if len(block) == 0 && text != spawnStart {
			return nil, fmt.Errorf("%w: %.80q", ErrMalformed, text)
		}
		if text == spawnEnd {
			return block, nil
		}
		key, value, isField := strings.Cut(strings.TrimSuffix(text, "\n"), "=")
		if block[key], err = url.QueryUnescape(value); err != nil || !isField {
			return nil, fmt.Errorf("%w: %.80q", ErrMalformed, text)
		}
	}
}

func (c *Conn) readLongLine(budget *int) (string, error) {
	var line []byte
	for {
		piece, err := c.in.ReadSlice('\n')
		if *budget -= len(piece); *budget < 0 {
			return "", fmt.Errorf("%w: a spawn request longer than %d bytes", ErrMalformed, maxRequest)
		}
		if line = append(line, piece...); !errors.Is(err, bufio.ErrBufferFull) {
			return string(line), err
		}
	}
}
