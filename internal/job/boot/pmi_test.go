package boot

import (
	"bytes"
	"context"
	"os"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/weft-hpc/weft/internal/job/pmi"
)

// A fakeLauncher serves rank 1 of 4. Like Slurm, it loses long values silently.
type fakeLauncher struct {
	fd   int // the rank's end
	puts atomic.Int32
}

// startLauncher starts one that answers the commands in script as it says: with
// that line, or not at all if it is empty. "get weft" is a get of peer info.
func startLauncher(t *testing.T, script map[string]string) *fakeLauncher {
	fds, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_STREAM, 0)
	require.NoError(t, err)
	freshProcess(t, "PMI_FD="+strconv.Itoa(fds[0]), "PMI_RANK=1", "PMI_SIZE=4")
	require.NoError(t, unix.SetNonblock(fds[1], true))
	socket, l := os.NewFile(uintptr(fds[1]), "launcher"), &fakeLauncher{fd: fds[0]}
	var serving sync.WaitGroup
	serving.Go(func() { l.serve(socket, script) })
	t.Cleanup(func() {
		socket.Close()
		serving.Wait()
	})
	return l
}

func (l *fakeLauncher) serve(socket *os.File, script map[string]string) {
	values := map[string]string{pmi.MappingKey: "(vector,(0,2,1))"}
	for conn := pmi.NewConn(socket); ; {
		line, err := conn.Read()
		if err != nil {
			return
		}
		if line["cmd"] == "put" && len(line["value"]) < 1000 {
			l.puts.Add(1)
			values[line["key"]] = line["value"]
		}
		answer, scripted := script[line["cmd"]]
		if line["cmd"] == "get" && strings.HasPrefix(line["key"], "weft") {
			answer, scripted = script["get weft"]
		}
		if value, found := values[line["key"]]; !scripted && found && line["cmd"] == "get" {
			answer = "cmd=get_result rc=0 value=" + value
		} else if !scripted {
			answer = usualAnswers[line["cmd"]]
		}
		if answer != "" {
			_, _ = socket.WriteString(answer + "\n")
		}
	}
}

var usualAnswers = map[string]string{
	"init":           "cmd=response_to_init rc=0 pmi_version=1 pmi_subversion=1",
	"get_maxes":      "cmd=maxes kvsname_max=256 keylen_max=64 vallen_max=1024",
	"get_my_kvsname": "cmd=my_kvsname kvsname=4.0",
	"put":            "cmd=put_result rc=0",
	"get":            "cmd=get_result rc=1",
	"barrier_in":     "cmd=barrier_out",
	"finalize":       "cmd=finalize_ack",
}

func connect(t *testing.T) Client {
	c, err := Connect(t.Context())
	require.NoError(t, err)
	t.Cleanup(func() { c.Close() })
	return c
}

func TestAJobIsNamedByItsKeyValueSpace(t *testing.T) {
	startLauncher(t, nil)
	require.Equal(t, "4.0", KVSName(connect(t)))
	require.Empty(t, KVSName(new(alone)))
}

func TestPeerInfoComesBackWhole(t *testing.T) {
	for size, puts := range map[int]int{0: 1, 250: 1, 382: 1, 383: 2, 1024: 3, MaxPeerInfo: 11} {
		t.Run(strconv.Itoa(size), func(t *testing.T) {
			launcher, c := startLauncher(t, nil), connect(t)
			info := bytes.Repeat([]byte("\x00 =\n\xfb\xff"), size)[:size]
			require.NoError(t, c.Exchange(t.Context(), info))
			got, err := c.PeerInfo(1)
			require.NoError(t, err)
			require.Equal(t, info, got)
			require.EqualValues(t, puts, launcher.puts.Load())
			require.NoError(t, c.Close())
		})
	}
}

func TestOversizedOrMissingPeerInfoIsAnError(t *testing.T) {
	startLauncher(t, nil)
	c := connect(t)
	require.ErrorContains(t, c.Exchange(t.Context(), make([]byte, MaxPeerInfo+1)), "limit of 4096")
	_, err := c.PeerInfo(3)
	require.ErrorContains(t, err, "peer info of rank 3")
	require.NoError(t, c.Close(), "a refusal leaves the connection usable")
}

func TestDamagedPeerInfoIsAnError(t *testing.T) {
	for _, value := range []string{"YWJj", "!.", "+", "YWJj+"} {
		t.Run(value, func(t *testing.T) {
			startLauncher(t, map[string]string{"get weft": "cmd=get_result value=" + value})
			_, err := connect(t).PeerInfo(0)
			require.ErrorContains(t, err, "damaged")
		})
	}
}

func TestHostsComeFromTheMapping(t *testing.T) {
	startLauncher(t, nil)
	c := connect(t)
	require.Equal(t, []int{1, 3}, c.Neighbors())
	require.NotEqual(t, c.Host(0), c.Host(1))
}

func TestAMissingOrUnreadableMappingIsNoError(t *testing.T) {
	for _, answer := range []string{"rc=-1", "rc=0", "value=(matrix)", "value=(vector,{0..3})", "value=no mapping today"} {
		t.Run(answer, func(t *testing.T) {
			script := map[string]string{"get": "cmd=get_result " + answer}
			startLauncher(t, script)
			require.Equal(t, []int{1}, connect(t).Neighbors(), "the other ranks' hosts are missing too")

			script = map[string]string{"get": script["get"], "get weft": "cmd=get_result value=" + hostDigest()}
			startLauncher(t, script)
			require.Equal(t, []int{0, 1, 2, 3}, connect(t).Neighbors())
		})
	}
}

func TestALargeJobWithNoMappingDoesNotAskForEveryHost(t *testing.T) {
	launcher := startLauncher(t, map[string]string{"get": "cmd=get_result rc=-1"})
	t.Setenv(pmi.EnvSize, strconv.Itoa(maxHostExchange+1))
	require.Equal(t, []int{1}, connect(t).Neighbors())
	require.Zero(t, launcher.puts.Load())
}

func TestTheWaitForOtherRanksHostsEnds(t *testing.T) {
	startLauncher(t, map[string]string{"get": "cmd=get_result rc=-1", "barrier_in": ""})
	t.Setenv("WEFT_INIT_TIMEOUT", "10ms")
	_, err := Connect(t.Context())
	require.ErrorContains(t, err, "WEFT_INIT_TIMEOUT")
}

func TestAMissingOrUnreadableValueLimitIsNoError(t *testing.T) {
	for _, answer := range []string{"rc=-1", "keylen_max=64", "vallen_max=unlimited"} {
		t.Run(answer, func(t *testing.T) {
			startLauncher(t, map[string]string{"get_maxes": "cmd=maxes " + answer})
			c, info := connect(t), bytes.Repeat([]byte("info"), 200)
			require.NoError(t, c.Exchange(t.Context(), info))
			got, err := c.PeerInfo(1)
			require.NoError(t, err)
			require.Equal(t, info, got)
		})
	}
}

func TestExchangeEndsWithItsContext(t *testing.T) {
	startLauncher(t, map[string]string{"barrier_in": ""})
	c := connect(t)
	ctx, cancel := context.WithTimeout(t.Context(), 10*time.Millisecond)
	defer cancel()
	require.ErrorIs(t, c.Exchange(ctx, nil), context.DeadlineExceeded)
	require.Error(t, c.Close(), "a rank that gave up did not end well")
}

func TestALauncherThatMisbehavesIsAnError(t *testing.T) {
	for want, script := range map[string]map[string]string{
		"refused":        {"init": "cmd=response_to_init rc=-1"},
		`answered "huh"`: {"get_maxes": "cmd=huh"},
		"no room":        {"get_maxes": "cmd=maxes vallen_max=1"},
		"malformed PMI":  {"init": "hello"},
	} {
		t.Run(want, func(t *testing.T) {
			startLauncher(t, script)
			_, err := Connect(t.Context())
			require.ErrorContains(t, err, want)
		})
	}
}

func TestAnAbortedJobNeverLooksSuccessful(t *testing.T) {
	for code, status := range map[int]int{7: 7, 0: 1, 256: 1, -1: 255, 259: 3} {
		require.Equal(t, status, FailureStatus(code))
	}
}
