package boot

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/weft-hpc/weft/internal/job/spawn"
)

func TestTextThatALauncherWouldReadAsItsOwnSyntaxIsRefused(t *testing.T) {
	for want, c := range map[string]spawn.Command{
		`":"`:         {Path: "/bin/a", Args: []string{"1", ":", "/bin/b"}},
		`"endcmd"`:    {Path: "/bin/a", Args: []string{"endcmd"}},
		`"A=sendcmd"`: {Path: "/bin/a", Env: []string{"A=sendcmd"}},
		`"/endcmd"`:   {Path: "/bin/a", Info: map[string]string{spawn.KeyDir: "/endcmd"}},
		`"--pty"`:     {Path: "--pty", Info: map[string]string{spawn.KeyHost: "other"}},
	} {
		require.ErrorContains(t, makePlain(&c, false), want)
	}
	require.NoError(t, makePlain(&spawn.Command{Path: "/bin/a", Args: []string{"-n", "host:1", "endcmds"}}, false))
}
