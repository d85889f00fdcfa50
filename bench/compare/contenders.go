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
	dir      string   // holds its builds of race, heat and cg
	args     []string // come before the workload's
}

// A field makes the contenders that this machine offers.
type field struct {
	bin      string
	openMPI5 string // its prefix, or empty
	cores    [2]int
}

const (
	weftName = "weft"
	crowd    = 8 // ranks on two cores, in the ring
)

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

func (f field) weft(ranks int, flags ...string) contender {
	dir := filepath.Join(f.bin, "weft")
	launcher := append([]string{filepath.Join(dir, "weft"), "run", "-n", strconv.Itoa(ranks)}, flags...)
	return contender{name: weftName, ranks: ranks, launcher: launcher, dir: dir}
}

func (f field) mpirun(name, mpirun, dir string, ranks int, flags string) contender {
	flags = fmt.Sprintf("-H localhost:%[1]d -n %[1]d --mca oob_tcp_if_include lo --mca btl_tcp_if_include lo %s", ranks, flags)
	return contender{
		name: name, ranks: ranks, dir: filepath.Join(f.bin, dir),
		env:      []string{"OMPI_ALLOW_RUN_AS_ROOT=1", "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1"},
		launcher: append([]string{mpirun}, strings.Fields(flags)...),
	}
}

func (f field) openMPI(name, flags string) contender {
	return f.mpirun(name, "mpirun.openmpi", "openmpi", 2, "--bind-to core "+flags)
}

// withOpenMPI5 adds that peer, if it was asked for.
func (f field) withOpenMPI5(btl string, peers ...contender) []contender {
	if f.openMPI5 == "" {
		return peers
	}
	mpirun := filepath.Join(f.openMPI5, "bin", "mpirun")
	return append(peers, f.mpirun("Open MPI 5", mpirun, "openmpi5", 2, "--bind-to core --mca pml ob1 --mca btl self,"+btl))
}

func (f field) mpich(env ...string) contender {
	launcher := strings.Fields("mpiexec.mpich -hosts 127.0.0.1 -n 2 -bind-to core")
	return contender{name: "MPICH", ranks: 2, env: env, launcher: launcher, dir: filepath.Join(f.bin, "mpich")}
}

func (f field) shmPeers() []contender {
	return f.withOpenMPI5("sm", f.openMPI("Open MPI", "--mca pml ob1 --mca btl vader,self"), f.mpich())
}

func (f field) overLibfabric() contender {
	return f.openMPI("Open MPI (ofi)", "--mca pml cm --mca mtl ofi --mca btl self --mca mtl_ofi_provider_include tcp;ofi_rxm")
}

func (f field) tcpPeers() []contender {
	return f.withOpenMPI5("tcp", f.openMPI("Open MPI", "--mca pml ob1 --mca btl tcp,self"),
		f.mpich("UCX_TLS=tcp,self", "MPIR_CVAR_NOLOCAL=1"), f.overLibfabric())
}

func (f field) bare(provider string) contender {
	return contender{name: "libfabric", ranks: 2, dir: filepath.Join(f.bin, "ofi"), args: []string{provider}}
}

// crowded returns weft and its peers with more ranks than cores. Open MPI runs
// both bound and not, since either can be the faster.
func (f field) crowded(weftFlags ...string) (contender, []contender) {
	const flags = "--bind-to none --mca pml ob1 --mca btl vader,self --mca mpi_yield_when_idle 1"
	confine := func(c contender) contender {
		c.launcher = slices.Concat([]string{"taskset", "-c", fmt.Sprintf("%d,%d", f.cores[0], f.cores[1])}, c.launcher)
		return c
	}
	free := f.mpirun("Open MPI", "mpirun.openmpi", "openmpi", crowd, flags)
	bound := f.mpirun("Open MPI (bound)", "mpirun.openmpi", "openmpi", crowd, flags)
	bind := fmt.Sprintf(`exec taskset -c $((OMPI_COMM_WORLD_RANK %% 2 ? %d : %d)) "$@"`, f.cores[1], f.cores[0])
	bound.launcher = append(bound.launcher, "sh", "-c", bind, "sh")
	return confine(f.weft(crowd, weftFlags...)), []contender{confine(free), confine(bound)}
}
