package boot

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strconv"
	"sync"

	"github.com/weft-hpc/weft/internal/job/pmi"
)

// envJoinedStep names the Slurm step in which an ancestor of this process is a
// rank. Slurm's own variables cannot be cleared: children may need them.
const envJoinedStep = "_WEFT_JOINED_STEP"

// markers are the variables that make a process take itself for a rank.
var markers = []string{
	pmi.EnvFD, pmi.EnvRank, pmi.EnvSize, "PMI_PORT",
	"PMIX_NAMESPACE", "PMIX_RANK", "OMPI_COMM_WORLD_SIZE",
}

// process guards the one place in a job that a launcher gives to a process.
var process struct {
	sync.Mutex
	joined    bool
	namespace string // kept from the environment, once joined
}

// Connect finds the launcher that started this process and joins its job. With
// no launcher it gives a job of one rank, as often as it is called.
//
// Under a launcher it works once, and takes the launcher's marks out of the
// environment, so that a child of this process is a job of its own.
func Connect(ctx context.Context) (Client, error) {
	process.Lock()
	defer process.Unlock()
	if process.joined {
		return nil, errors.New("this process has already joined its launcher's job, and can do so only once: call Init or Main once and share the Job")
	}
	if err := context.Cause(ctx); err != nil {
		return nil, err
	}
	var dial func(context.Context) (Client, error)
	switch {
	case offeredNamespace() != "":
		dial = dialPMIx
	case os.Getenv(pmi.EnvFD) != "":
		dial = dialPMI
	default:
		if err := checkAlone(); err != nil {
			return nil, err
		}
		return new(alone), nil
	}
	join()
	defer hideFromChildren()
	return dial(ctx)
}

func join() { process.joined, process.namespace = true, offeredNamespace() }

// Offered reports whether a launcher has a place for this process that [Connect]
// has yet to take.
func Offered() bool { return os.Getenv(pmi.EnvFD) != "" || offeredNamespace() != "" }

// Namespace returns the name of this process's job if its launcher speaks PMIx, and
// otherwise "". It is the same on all ranks, and before and after [Connect].
func Namespace() string {
	process.Lock()
	defer process.Unlock()
	if process.joined {
		return process.namespace
	}
	return offeredNamespace()
}

// offeredNamespace yields to PMI-1, because Hydra inside "srun --mpi=pmix" leaves the
// marks of both.
func offeredNamespace() string {
	if os.Getenv(pmi.EnvFD) != "" {
		return ""
	}
	return os.Getenv("PMIX_NAMESPACE")
}

// checkAlone fails if a launcher started several ranks but offers no protocol
// that we speak. Each would otherwise run as a whole job.
func checkAlone() error {
	if os.Getenv("PMI_PORT") != "" {
		return errors.New("the launcher offers PMI on a port (PMI_PORT), and weft needs a descriptor (PMI_FD): drop mpiexec's -pmi-port")
	}
	for _, name := range []string{pmi.EnvSize, "OMPI_COMM_WORLD_SIZE"} {
		if n := envCount(name); n > 1 {
			return fmt.Errorf("the launcher started %d ranks (%s) but offers neither PMI-1 (PMI_FD) nor PMIx (PMIX_NAMESPACE): have it use one of them", n, name)
		}
	}
	// Not SLURM_NTASKS, which a batch script and salloc's shell have too.
	if n := envCount("SLURM_STEP_NUM_TASKS"); n > 1 && os.Getenv(envJoinedStep) != slurmStep() {
		return fmt.Errorf("srun started %d tasks with no way for them to find each other: add --mpi=pmix or --mpi=pmi2 to srun", n)
	}
	return nil
}

func hideFromChildren() {
	for _, name := range markers {
		os.Unsetenv(name)
	}
	if os.Getenv("SLURM_STEP_ID") != "" {
		os.Setenv(envJoinedStep, slurmStep())
	}
}

func slurmStep() string { return os.Getenv("SLURM_JOB_ID") + "." + os.Getenv("SLURM_STEP_ID") }

// envCount returns the number in a variable, or -1 if it holds none.
func envCount(name string) int {
	n, err := strconv.ParseUint(os.Getenv(name), 10, 31)
	if err != nil {
		return -1
	}
	return int(n)
}
