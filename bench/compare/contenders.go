package main

import (
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"
)

// A contender is a library and the way to start a job on it.
type contender struct {
	name     string
	ranks    int
	env      []string
	launcher []string
	dir      string   // holds its builds of race and of the examples
	args     []string // come before the workload's
}

// A host makes the contenders that this machine offers.
type host struct {
	bin      string
	openMPI5 string // its prefix, or empty
	cores    [2]int
}

const weftName, otherWeftName = "weft", "other weft"

func twoCores() ([2]int, error) {
	var allowed unix.CPUSet
	if err := unix.SchedGetaffinity(0, &allowed); err != nil {
		return [2]int{}, err
	}
	if allowed.Count() < 2 {
		return [2]int{}, errors.New("the race needs two cores, and this process may use only one")
	}
	var cores []int
	for cpu := 0; len(cores) < 2; cpu++ {
		if allowed.IsSet(cpu) {
			cores = append(cores, cpu)
		}
	}
	return [2]int(cores), nil
}

func (h host) weft(ranks int, flags ...string) contender {
	dir := filepath.Join(h.bin, "weft")
	launcher := append([]string{filepath.Join(dir, "weft"), "run", "-n", strconv.Itoa(ranks)}, flags...)
	return contender{name: weftName, ranks: ranks, launcher: launcher, dir: dir}
}

func (h host) mpirun(name, mpirun, dir string, ranks int, flags string) contender {
	flags = fmt.Sprintf("-H localhost:%[1]d -n %[1]d --mca oob_tcp_if_include lo --mca btl_tcp_if_include lo %s", ranks, flags)
	return contender{
		name: name, ranks: ranks, dir: filepath.Join(h.bin, dir),
		env:      []string{"OMPI_ALLOW_RUN_AS_ROOT=1", "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1"},
		launcher: append([]string{mpirun}, strings.Fields(flags)...),
	}
}

func (h host) openMPI(name, flags string) contender {
	return h.mpirun(name, "mpirun.openmpi", "openmpi", 2, "--bind-to core "+flags)
}

// withOpenMPI5 adds that peer, if it was asked for.
func (h host) withOpenMPI5(ranks int, flags string, peers ...contender) []contender {
	if h.openMPI5 == "" {
		return peers
	}
	mpirun := filepath.Join(h.openMPI5, "bin", "mpirun")
	return append(peers, h.mpirun("Open MPI 5", mpirun, "openmpi5", ranks, flags))
}

func (h host) mpich(env ...string) contender {
	launcher := strings.Fields("mpiexec.mpich -hosts 127.0.0.1 -n 2 -bind-to core")
	return contender{name: "MPICH", ranks: 2, env: env, launcher: launcher, dir: filepath.Join(h.bin, "mpich")}
}

func (h host) shmPeers() []contender {
	return h.withOpenMPI5(2, "--bind-to core --mca pml ob1 --mca btl self,sm", h.openMPI("Open MPI", "--mca pml ob1 --mca btl vader,self"), h.mpich())
}

func (h host) overLibfabric() contender {
	return h.openMPI("Open MPI (ofi)", "--mca pml cm --mca mtl ofi --mca btl self --mca mtl_ofi_provider_include tcp;ofi_rxm")
}

func (h host) mpichOverTCP() contender {
	return h.mpich("UCX_TLS=tcp,self", "UCX_NET_DEVICES=lo", "MPIR_CVAR_NOLOCAL=1")
}

func (h host) tcpPeers() []contender {
	return h.withOpenMPI5(2, "--bind-to core --mca pml ob1 --mca btl self,tcp", h.openMPI("Open MPI", "--mca pml ob1 --mca btl tcp,self"),
		h.mpichOverTCP(), h.overLibfabric())
}

func (h host) bare(provider string) contender {
	return contender{name: "libfabric", ranks: 2, dir: filepath.Join(h.bin, "ofi"), args: []string{provider}}
}

const yielding = "--oversubscribe --bind-to none --mca mpi_yield_when_idle 1 --mca pml ob1 --mca btl self,"

// oversubscribed returns weft and its peers with more ranks than cores. MPICH is not
// among them, because it never gives up its core.
func (h host) oversubscribed(ranks int) (contender, []contender) {
	peers := h.withOpenMPI5(ranks, yielding+"sm", h.mpirun("Open MPI", "mpirun.openmpi", "openmpi", ranks, yielding+"vader"))
	for i := range peers {
		peers[i] = h.onTwoCores(peers[i])
	}
	return h.onTwoCores(h.weft(ranks)), peers
}

// boundOpenMPI binds its ranks to the two cores alternately, which can speed up a ring.
func (h host) boundOpenMPI(ranks int) contender {
	c := h.mpirun("Open MPI (bound)", "mpirun.openmpi", "openmpi", ranks, yielding+"vader")
	bind := fmt.Sprintf(`exec taskset -c $((OMPI_COMM_WORLD_RANK %% 2 ? %d : %d)) "$@"`, h.cores[1], h.cores[0])
	c.launcher = append(c.launcher, "sh", "-c", bind, "sh")
	return h.onTwoCores(c)
}

func (h host) onTwoCores(c contender) contender {
	c.launcher = slices.Concat([]string{"taskset", "-c", fmt.Sprintf("%d,%d", h.cores[0], h.cores[1])}, c.launcher)
	return c
}

// builtIn returns a weft contender with its programs taken from another folder.
func (c contender) builtIn(dir string) contender {
	dir, _ = filepath.Abs(dir) // If this fails, the programs are reported as missing.
	c.launcher = slices.Clone(c.launcher)
	c.launcher[slices.Index(c.launcher, filepath.Join(c.dir, "weft"))] = filepath.Join(dir, "weft")
	c.name, c.dir = otherWeftName, dir
	return c
}
