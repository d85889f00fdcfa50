package pmi

import (
	"bytes"
	"io"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/weft-hpc/weft/internal/errs"
	"github.com/weft-hpc/weft/internal/job/spawn"
)

// A launcher ends the job for a request that it cannot read, so a longer one must be refused before it is sent.
func TestALauncherCanReadTheMostCommandsThatAreAllowed(t *testing.T) {
	commands := slices.Repeat([]spawn.Command{{Path: "/a", Ranks: 1}}, spawn.MaxCommands+1)
	_, err := spawn.Check(commands)
	require.ErrorIs(t, err, errs.ErrInvalid)

	conn := NewConn(new(bytes.Buffer))
	require.NoError(t, conn.WriteSpawn(spawn.Request{Commands: commands[1:], Parent: strings.Repeat("p", 512)}, true))
	_, got, err := conn.ReadRequest()
	require.NoError(t, err)
	require.Len(t, got.Commands, spawn.MaxCommands)
}

// FuzzSpawnRequest sends the text as every part of a request, and then as if it were a whole one.
func FuzzSpawnRequest(f *testing.F) {
	for _, seed := range []string{"", "a b=c", "x\nendcmd\ncmd=abort\n", "%", "\xff", strings.Repeat("long", MaxLine), spawnStart + "arg1=%zz\n" + spawnEnd, "m"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		command := spawn.Command{Path: text, Args: []string{text, ""}, Env: []string{text}, Ranks: 2, Info: map[string]string{text: text}}
		sent := spawn.Request{Commands: []spawn.Command{command, command}, Parent: text}
		conn := NewConn(new(bytes.Buffer))
		require.NoError(t, conn.WriteSpawn(sent, true))
		line, got, err := conn.ReadRequest()
		require.NoError(t, err)
		require.Equal(t, Line{"cmd": CmdSpawn}, line)
		require.Equal(t, sent, got)
		_, _, err = conn.ReadRequest()
		require.ErrorIs(t, err, io.EOF)

		if line, _, err := NewConn(bytes.NewBufferString(text)).ReadRequest(); err == nil {
			require.NotEmpty(t, line["cmd"])
		}
	})
}
