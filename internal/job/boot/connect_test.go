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

// freshProcess makes this process one that has joined no job, with only the given
// launcher variables.
func freshProcess(t *testing.T, env ...string) {
	process.joined = false
	for _, name := range append([]string{"SLURM_STEP_ID", "SLURM_STEP_NUM_TASKS", envJoinedStep}, markers...) {
		t.Setenv(name, "")
	}
	for _, entry := range env {
		name, value, _ := strings.Cut(entry, "=")
		t.Setenv(name, value)
	}
}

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

func TestTheNamespaceOutlivesItsVariable(t *testing.T) {
	freshProcess(t, "PMIX_NAMESPACE=job.7")
	require.Equal(t, "job.7", Namespace())
	join()
	hideFromChildren()
	require.Empty(t, os.Getenv("PMIX_NAMESPACE"))
	require.Equal(t, "job.7", Namespace())

	startLauncher(t, nil)
	t.Setenv("PMIX_NAMESPACE", "the launcher's own job")
	require.Empty(t, Namespace())
	connect(t)
	require.Empty(t, Namespace())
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
	require.NoError(t, c.Close(), "a refusal leaves the dialogue in step")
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

func TestWithoutAMappingEachRankIsAlone(t *testing.T) {
	startLauncher(t, map[string]string{"get": "cmd=get_result rc=-1"})
	require.Equal(t, []int{1}, connect(t).Neighbors())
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
		"mapping":        {"get": "cmd=get_result value=(matrix)"},
	} {
		t.Run(want, func(t *testing.T) {
			startLauncher(t, script)
			_, err := Connect(t.Context())
			require.ErrorContains(t, err, want)
		})
	}
}

func TestAProcessJoinsOnce(t *testing.T) {
	startLauncher(t, nil)
	require.NoError(t, connect(t).Close())
	_, err := Connect(t.Context())
	require.ErrorContains(t, err, "only once")
}

func TestAChildOfARankIsAlone(t *testing.T) {
	launcher := startLauncher(t, nil)
	t.Setenv("PMIX_NAMESPACE", "outer")
	t.Setenv("SLURM_STEP_ID", "7")
	t.Setenv("SLURM_STEP_NUM_TASKS", "4")
	require.Equal(t, 4, connect(t).Size())
	flags, err := unix.FcntlInt(uintptr(launcher.fd), unix.F_GETFD, 0)
	require.NoError(t, err)
	require.Equal(t, unix.FD_CLOEXEC, flags)

	process.joined = false // a child has only the environment
	require.Equal(t, 1, connect(t).Size())

	t.Setenv("SLURM_STEP_ID", "8") // unless the rank started it with srun
	_, err = Connect(t.Context())
	require.ErrorContains(t, err, "--mpi=pmix")
}

func TestWithNoLauncherAProcessIsAJobOfOne(t *testing.T) {
	for _, env := range [][]string{nil, {"SLURM_NTASKS=4"}, {"SLURM_STEP_ID=0", "SLURM_STEP_NUM_TASKS=1"}} {
		freshProcess(t, env...)
		require.Equal(t, 1, connect(t).Size())
		require.Equal(t, 1, connect(t).Size())
	}
}

func TestALauncherWithNoWayInIsAnError(t *testing.T) {
	for want, env := range map[string][]string{
		"add --mpi=pmix or --mpi=pmi2": {"SLURM_STEP_ID=0", "SLURM_STEP_NUM_TASKS=4"},
		"-pmi-port":                    {"PMI_PORT=localhost:1"},
		"started 2 ranks (PMI_SIZE)":   {"PMI_SIZE=2", "PMI_RANK=0"},
		"started 3 ranks (OMPI":        {"OMPI_COMM_WORLD_SIZE=3"},
		"name no rank":                 {"PMI_FD=999", "PMI_RANK=2", "PMI_SIZE=2"},
		"leave that descriptor open":   {"PMI_FD=999", "PMI_RANK=0", "PMI_SIZE=2"},
		"is not a descriptor":          {"PMI_FD=x", "PMI_RANK=0", "PMI_SIZE=2"},
	} {
		freshProcess(t, env...)
		_, err := Connect(t.Context())
		require.ErrorContains(t, err, want)
	}
}

func TestAnAbortedJobNeverLooksSuccessful(t *testing.T) {
	for code, status := range map[int]int{7: 7, 0: 1, 256: 1, -1: 255, 259: 3} {
		require.Equal(t, status, FailureStatus(code))
	}
}
