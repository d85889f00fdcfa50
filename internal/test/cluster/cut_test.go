//go:build launchers

package cluster

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/weft-hpc/weft/internal/test/scenario"
	"github.com/weft-hpc/weft/mpi"
)

// passNumberedMessages passes messages of each protocol's size round the ring, and checks
// them, until a file exists.
func passNumberedMessages(ctx context.Context, world *mpi.Comm) error {
	left, right := (world.Rank()+world.Size()-1)%world.Size(), (world.Rank()+1)%world.Size()
	for round, told := 0, 0; told == 0; round++ {
		for _, words := range []int{1, 1000, 20000, 400000} {
			out := bytes.Repeat(fmt.Appendf(nil, "%07d", round+words), words)
			in := make([]byte, len(out))
			if _, err := world.Sendrecv(ctx, mpi.Slice(out), right, 0, mpi.Slice(in), left, 0); err != nil {
				return err
			}
			if !bytes.Equal(in, out) {
				return fmt.Errorf("round %d: the message of %d bytes is not the one that was sent", round, len(out))
			}
		}
		if round == 0 {
			fmt.Println("ready")
		}
		_, err := os.Stat(os.Getenv("SIGNAL_FILE"))
		if err == nil {
			told = 1
		}
		if told, err = mpi.AllreduceValue(ctx, world, told, mpi.Max); err != nil {
			return err
		}
	}
	return nil
}

// onEachNetwork runs a test on two hosts of its own for each network, all side by side.
func onEachNetwork(t *testing.T, networks []string, test func(*testing.T, hosts, launcher)) {
	t.Parallel()
	for _, network := range networks {
		t.Run(network, func(t *testing.T) {
			t.Parallel()
			h := newHosts(t)
			test(t, h, h.hydra(t).with("WEFT_INTERFACE=data0", "WEFT_NETWORK="+network))
		})
	}
}

func TestACutOfFiveSecondsHealsWithNothingLost(t *testing.T) {
	onEachNetwork(t, []string{"tcp", "tls"}, func(t *testing.T, h hosts, l launcher) {
		signal := t.TempDir() + "/stop"
		var stderr strings.Builder
		cmd := l.with("SIGNAL_FILE="+signal).command(t, networkProgram(t, "numbered")...)
		cmd.Stderr = &stderr
		startAndAwaitRanks(t, cmd)

		ip(t, "-n %s link set data0 down", h[1])
		time.Sleep(5 * time.Second)
		require.NoError(t, os.WriteFile(signal, nil, 0o600))
		ip(t, "-n %s link set data0 up", h[1])
		require.NoError(t, cmd.Wait(), &stderr)
	})
}

func TestALastingCutLosesThePeerAtTheTimeout(t *testing.T) {
	const timeout = 3 * time.Second
	onEachNetwork(t, []string{"tcp", "tls", "fabric"}, func(t *testing.T, h hosts, l launcher) {
		var stderr strings.Builder
		cmd := l.with("WEFT_PEER_TIMEOUT="+timeout.String()).command(t, scenario.Argv("traffic")...)
		cmd.Stderr = &stderr
		started := time.Now()
		startAndAwaitRanks(t, cmd)

		ip(t, "-n %s link set data0 down", h[1])
		cut := time.Now()
		_ = cmd.Wait()
		t.Logf("with WEFT_PEER_TIMEOUT=%v, the job ended %v after the cut", timeout, time.Since(cut).Round(time.Millisecond))
		require.Positive(t, cmd.ProcessState.ExitCode())
		require.Contains(t, stderr.String(), "peer lost")
		require.Greater(t, time.Since(started), timeout, "the peer was given up too soon")
		require.Less(t, time.Since(cut), 25*time.Second, "the default timeout, or none, was used")
	})
}
