//go:build launchers

package cluster

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/weft-hpc/weft/internal/test/scenario"
	"github.com/weft-hpc/weft/mpi"
)

const rendezvousToken = "0123456789abcdef0123456789ABCDEF"

// A started is a process that runs beside the test.
type started struct {
	*exec.Cmd
	stdout, stderr strings.Builder
}

func (l launcher) start(t *testing.T, program ...string) *started {
	p := &started{Cmd: l.command(t, program...)}
	p.Stdout, p.Stderr = &p.stdout, &p.stderr
	require.NoError(t, p.Start())
	return p
}

// ends waits for the processes, which must all exit with status, and returns their standard output.
func ends(t *testing.T, status int, processes ...*started) (output string) {
	t.Helper()
	for _, p := range processes {
		_ = p.Wait()
		require.Equal(t, status, p.ProcessState.ExitCode(), "%s\n%s", p, &p.stderr)
		output += p.stdout.String()
	}
	return output
}

// asRank returns l with the settings of a rank that has no launcher.
func (l launcher) asRank(host string, rank, size int) launcher {
	return l.with("WEFT_RENDEZVOUS="+host+":7400", "WEFT_TOKEN="+rendezvousToken, fmt.Sprint("WEFT_RANK=", rank), fmt.Sprint("WEFT_SIZE=", size))
}

// waysToStart each return the commands that start two ranks of six on a host, given the first host's address.
func waysToStart(t *testing.T) map[string]func(first string, host int) []launcher {
	tokenFile := filepath.Join(t.TempDir(), "token")
	require.NoError(t, os.WriteFile(tokenFile, []byte(rendezvousToken+"\n"), 0o600))
	bare := func(format string) func(string, int) []launcher {
		return func(first string, host int) (ranks []launcher) {
			for rank := 2 * host; rank < 2*host+2; rank++ {
				env := strings.NewReplacer("FIRST", first, "#", fmt.Sprint(rank), "ZERO", map[int]string{0: "0"}[rank]).Replace(format)
				ranks = append(ranks, launcher{}.with(strings.Fields(env)...))
			}
			return ranks
		}
	}
	token := " WEFT_TOKEN=" + rendezvousToken
	return map[string]func(string, int) []launcher{
		"settings":   bare("WEFT_RENDEZVOUS=FIRST:7400 WEFT_SIZE=6 WEFT_RANK=#" + token),
		"arrival":    bare("WEFT_RENDEZVOUS=FIRST:7400 WEFT_SIZE=6 WEFT_RANK=ZERO" + token),
		"kubernetes": bare("WEFT_RENDEZVOUS=FIRST:7400 WEFT_SIZE=6 JOB_COMPLETION_INDEX=# WEFT_TOKEN_FILE=" + tokenFile),
		"torchrun":   bare("WEFT_RENDEZVOUS=env MASTER_ADDR=FIRST MASTER_PORT=7400 WORLD_SIZE=6 RANK=#" + token),
		"nodes": func(first string, host int) []launcher {
			return []launcher{strings.Fields(fmt.Sprintf("env%s weft run --nodes 3 --node-rank %d --rendezvous %s:7400 -n 2", token, host, first))}
		},
	}
}

func (hosts routedHosts) startEach(t *testing.T, way func(string, int) []launcher, program ...string) (job []*started) {
	for i, h := range slices.Backward(hosts) {
		for _, l := range way(hosts[0].address, i) {
			job = append(job, slices.Concat(h.enter(), l).start(t, program...))
		}
	}
	return job
}

func TestAStaticProgramVerifiesByEachWayOfStarting(t *testing.T) {
	t.Parallel()
	hosts := newRoutedHosts(t, 3)
	want := weftRun.ranks(6).succeeds(t, "cg", "-n", "24")
	require.Contains(t, want, "on 6 ranks")
	for name, way := range waysToStart(t) {
		for _, network := range []string{"tcp", "tls"} {
			t.Run(name+"/"+network, func(t *testing.T) {
				on := launcher{}.with("WEFT_NETWORK=" + network)
				require.Equal(t, want, ends(t, 0, hosts.startEach(t, way, slices.Concat(on, []string{"cg-static", "-n", "24"})...)...))
				links := ends(t, 0, hosts.startEach(t, way, slices.Concat(on, scenario.Argv("links"))...)...)
				require.Equal(t, []int{6, 24}, []int{strings.Count(links, " by shm\n"), strings.Count(links, " by "+network+"\n")}, links)
			})
		}
	}
}

func TestAnAbortEndsTheJobOnEveryHost(t *testing.T) {
	t.Parallel()
	hosts := newRoutedHosts(t, 3)
	for _, name := range []string{"settings", "nodes"} {
		job := hosts.startEach(t, waysToStart(t)[name], scenario.Argv("abort")...)
		ends(t, 7, job...)
		for _, p := range job {
			require.Contains(t, p.stderr.String(), "weft: rank 1 aborted the job with status 7", name)
		}
	}
}

// The hosts' ranks wait for nothing that a link could report.
func TestAHostThatIsCutOffEndsTheJobOnBothSides(t *testing.T) {
	t.Parallel()
	hosts := newRoutedHosts(t, 2)
	ready := filepath.Join(t.TempDir(), "ready")
	var job []*started
	for i, h := range hosts {
		l := h.enter().with("WEFT_TOKEN="+rendezvousToken, "WEFT_PEER_TIMEOUT=1s")
		flags := strings.Fields(fmt.Sprintf("weft run --nodes 2 --node-rank %d --rendezvous %s:7400 -n 1", i, hosts[0].address))
		job = append(job, l.start(t, append(flags, "sh", "-c", `echo >>"$0"; exec sleep 600`, ready)...))
	}
	require.Eventually(t, func() bool { text, _ := os.ReadFile(ready); return len(text) == 2 }, hangTimeout, 10*time.Millisecond)
	ip(t, "-n %s link set eth0 down", hosts[1].name)
	ends(t, 1, job...)
	for i, p := range job {
		require.Contains(t, p.stderr.String(), fmt.Sprintf("weft: node %d was lost: ", 1-i))
	}
}

func TestRanksWaitForANameToResolveAndForRankZeroToListen(t *testing.T) {
	t.Parallel()
	hosts := newRoutedHosts(t, 3)
	start := func(rank int) *started {
		return hosts[rank].enterWithNames().asRank("first", rank, 3).start(t, "cg-static", "-n", "9")
	}
	job := []*started{start(1), start(2)}
	began := time.Now()
	time.Sleep(3 * time.Second)
	for _, h := range hosts {
		h.write(t, "hosts", hosts[0].address+" first\n")
	}
	time.Sleep(2 * time.Second)
	require.Contains(t, ends(t, 0, append(job, start(0))...), "on 3 ranks")
	t.Logf("rank 0 started after 5s, and the job ended after %v", time.Since(began).Round(time.Millisecond))
}

func TestANameThatNeverResolvesIsThatProcessesErrorAlone(t *testing.T) {
	t.Parallel()
	hosts := newRoutedHosts(t, 2)
	first := hosts[0].enter().asRank(hosts[0].address, 0, 2).start(t, "cg-static", "-n", "9")
	output := hosts[1].enterWithNames().asRank("frist", 1, 2).with("WEFT_INIT_TIMEOUT=1s").fails(t, "cg-static")
	require.Regexp(t, `WEFT_INIT_TIMEOUT.*lookup frist.*check the name`, output)
	ends(t, 0, first, hosts[1].enter().asRank(hosts[0].address, 1, 2).start(t, "cg-static", "-n", "9"))
}

func TestHostsWhoseOwnNamesResolveToLoopbackReachEachOther(t *testing.T) {
	t.Parallel()
	hosts := newRoutedHosts(t, 3)
	for _, h := range hosts {
		h.write(t, "hosts", "127.0.1.1 "+h.name+"\n")
		h.renameInterface(t, "docker0") // Only the way to rank 0 shows that an interface of this name leads out.
	}
	for _, onFirstHost := range []string{hosts[0].address, hosts[0].name} {
		var job []*started
		for rank := range 6 {
			first := hosts[0].address
			if rank < 2 {
				first = onFirstHost
			}
			job = append(job, hosts[rank/2].enterWithNames().asRank(first, rank, 6).start(t, scenario.Argv("links")...))
		}
		require.Equal(t, 30, strings.Count(ends(t, 0, job...), " by "))
	}
}

func TestASecondRankZeroOnAnotherHostIsRefused(t *testing.T) {
	t.Parallel()
	hosts := newRoutedHosts(t, 2)
	start := func(host, rank int) *started {
		return hosts[host].enter().asRank(hosts[0].address, rank, 2).start(t, "cg-static", "-n", "9")
	}
	first, second := start(0, 0), start(1, 0)
	ends(t, 1, second)
	require.Contains(t, second.stderr.String(), "rank 0 is claimed twice")
	ends(t, 0, first, start(1, 1))
}

func TestRankZeroOnTheWrongHostSaysSo(t *testing.T) {
	t.Parallel()
	hosts := newRoutedHosts(t, 2)
	output := hosts[1].enter().asRank(hosts[0].address, 0, 2).with("WEFT_INIT_TIMEOUT=500ms").fails(t, "cg-static")
	require.Regexp(t, "rank 1 never came; .*check that the address is this host's", output)
}

// Rank 0 tries its two interfaces on rank 1. Had that failed first, it would get the blame.
func TestARankThatCannotBeReachedInInitCountsAsLost(t *testing.T) {
	t.Parallel()
	hosts := newRoutedHosts(t, 2)
	var job []*started
	for rank, setting := range []string{"WEFT_PEER_TIMEOUT=1s", "WEFT_INTERFACE=192.0.2.0/24"} {
		ip(t, "-n %s address add 192.0.2.%d/32 dev eth0", hosts[rank].name, 1+rank) // The router has no way there.
		l := hosts[rank].enter().asRank(hosts[0].address, rank, 2).with(setting)
		job = append(job, l.start(t, scenario.Argv("hang-tag")...))
	}
	ends(t, 1, job...)
	require.Contains(t, job[0].stderr.String(), "rank 1: cannot reach it")
	require.Regexp(t, `aborted the job with status 1 after losing rank \d\n`, job[1].stderr.String())
}

func TestNodesRunWhereThereIsNoShell(t *testing.T) {
	t.Parallel()
	const script = `mount -t tmpfs none "$(realpath /bin)" && exec "$@"`
	var job []*started
	hosts := newRoutedHosts(t, 2)
	for i, h := range hosts {
		flags := fmt.Sprintf("weft run --nodes 2 --node-rank %d --rendezvous %s:7400 -n 2 cg-static -n 9", i, hosts[0].address)
		l := append(h.enter().with("WEFT_TOKEN="+rendezvousToken), "unshare", "--mount", "sh", "-c", script, "sh")
		job = append(job, l.start(t, strings.Fields(flags)...))
	}
	require.Contains(t, ends(t, 0, job...), "on 4 ranks")
}

// awaitConnections waits until a host has so many connections to its port 7400.
func (h routedHost) awaitConnections(t *testing.T, count int) {
	require.Eventually(t, func() bool {
		output, _ := h.enter().command(t, "ss", "-Htn", "state", "established", "sport = 7400").Output()
		return strings.Count(string(output), "\n") >= count
	}, hangTimeout, 20*time.Millisecond)
}

// The name moves to another host, as it does when a pod is made again, and the old address goes dead.
func TestAJobStartsAgainWhileARankOfTheLastAttemptRetries(t *testing.T) {
	t.Parallel()
	hosts := newRoutedHosts(t, 3)
	start := func(host, rank int) *started {
		return hosts[host].enterWithNames().asRank("first", rank, 3).start(t, scenario.Argv("hello")...)
	}
	hosts[2].write(t, "hosts", hosts[0].address+" first\n")
	oldFirst, old := start(0, 0), start(2, 2)
	hosts[0].awaitConnections(t, 1)
	require.NoError(t, oldFirst.Process.Kill())
	ends(t, -1, oldFirst)
	ip(t, "-n %s route add blackhole %s", hosts[0].name, hosts[2].address)

	for _, h := range hosts {
		h.write(t, "hosts", hosts[1].address+" first\n")
	}
	first, current := start(1, 0), start(2, 2)
	exited := make(chan *started, 2)
	for _, p := range []*started{old, current} {
		go func() { _ = p.Wait(); exited <- p }()
	}
	refused := <-exited
	require.Regexp(t, "rank 2 is claimed twice|a newer process has taken", refused.stderr.String())
	require.Equal(t, "rank 0 of 3\nrank 1 of 3\n", ends(t, 0, first, start(1, 1)))
	require.Equal(t, "rank 2 of 3\n", (<-exited).stdout.String())
}

const footprintVariable = "WEFT_TEST_FOOTPRINT"

func init() {
	if os.Getenv(footprintVariable) != "" {
		mpi.Main(sumAndPrintFootprint)
		os.Exit(0)
	}
}

// sumAndPrintFootprint prints when the sum was known, and the rank's KiB of memory and descriptors then.
func sumAndPrintFootprint(ctx context.Context, world *mpi.Comm) error {
	sum, err := mpi.AllreduceValue(ctx, world, world.Rank(), mpi.Sum)
	summed := time.Now()
	if want := world.Size() * (world.Size() - 1) / 2; err == nil && sum != want {
		err = fmt.Errorf("the sum is %d, not %d", sum, want)
	}
	rollup, memoryErr := os.ReadFile("/proc/self/smaps_rollup")
	descriptors, descriptorsErr := os.ReadDir("/proc/self/fd")
	_, anonymous, _ := strings.Cut(string(rollup), "\nAnonymous:")
	anonymous, _, _ = strings.Cut(anonymous, "kB")
	fmt.Println(summed.UnixNano(), anonymous, len(descriptors)-1)
	return errors.Join(err, memoryErr, descriptorsErr, world.Barrier(ctx))
}

var manyHosts = flag.Int("hosts", 50, "the number of hosts in TestManyHostsJoinInRandomOrder")

func TestManyHostsJoinInRandomOrder(t *testing.T) {
	self, err := os.Executable()
	require.NoError(t, err)
	size := *manyHosts
	hosts, job := newRoutedHosts(t, size), make([]*started, size)
	began := time.Now()
	for _, rank := range rand.New(rand.NewPCG(1, 2)).Perm(size) {
		job[rank] = hosts[rank].enter().asRank(hosts[0].address, rank, size).with(footprintVariable+"=1").start(t, self)
	}
	ends(t, 0, job...)
	var last int64
	var memory, descriptors []int
	var cpu []time.Duration
	for _, p := range job {
		var summed int64
		var kib, open int
		_, err := fmt.Sscan(p.stdout.String(), &summed, &kib, &open)
		require.NoError(t, err)
		last, memory, descriptors = max(last, summed), append(memory, kib), append(descriptors, open)
		cpu = append(cpu, p.ProcessState.UserTime()+p.ProcessState.SystemTime())
	}
	t.Logf("%d hosts had the sum %v after the first was started", size, time.Unix(0, last).Sub(began).Round(time.Millisecond))
	t.Logf("rank 0: %v of CPU, %d KiB, %d descriptors", cpu[0], memory[0], descriptors[0])
	t.Logf("median: %v of CPU, %d KiB, %d descriptors", median(cpu), median(memory), median(descriptors))
	require.Less(t, slices.Max(descriptors[1:]), 80, "a rank's descriptors must not grow with the job")
}

func median[T int | time.Duration](values []T) T {
	return slices.Sorted(slices.Values(values))[len(values)/2]
}
