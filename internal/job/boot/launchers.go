package boot

import (
	"os"
	"slices"
	"strings"

	"github.com/weft-hpc/weft/internal/job/pmi"
)

// A launcher describes the variables by which one kind of launcher tells a process that it
// is a rank. They let weft refuse to run such a process alone when it cannot join the job.
type launcher struct {
	name       string
	rank, size string   // the variables that hold these; size is "" if it has none
	otherSizes []string // where else the job's size may be, if it is not in size
	job        []string // variables that tell one of its jobs from the next
	cure       string

	// byDaemon says that a daemon starts its ranks, so that the launcher is not among their
	// ancestors.
	byDaemon bool
	// inShell, if it is not nil, reports whether the variables are those of the shell of a
	// batch job, which is no rank.
	inShell func() bool
}

const (
	keepPMI  = "whatever stands between the launcher and this program must keep PMI_FD, PMI_RANK and PMI_SIZE"
	keepPMIx = "whatever stands between the launcher and this program must keep the variables that start with PMIX_"
	useHydra = "start the job with mpiexec.hydra or srun"
)

// launchers has the most specific first, because the first that applies gives the cure.
var launchers = []launcher{
	{name: "mpirun_rsh", rank: "MV2_COMM_WORLD_RANK", size: "MV2_COMM_WORLD_SIZE", cure: useHydra},
	{name: "mpirun_rsh", rank: "MPIRUN_RANK", size: "MPIRUN_NPROCS", job: []string{"MPIRUN_ID"}, cure: useHydra},
	{name: "mpiexec", rank: "PMI_PORT", cure: "drop mpiexec's -pmi-port"},
	{name: "jsrun", rank: "JSM_NAMESPACE_RANK", size: "JSM_NAMESPACE_SIZE", cure: "leave jsrun's PMIx support on", byDaemon: true},
	{name: "mpirun", rank: "OMPI_COMM_WORLD_RANK", size: "OMPI_COMM_WORLD_SIZE", cure: keepPMIx},
	{
		name: "Flux", rank: "FLUX_TASK_RANK", size: "FLUX_JOB_SIZE", job: []string{"FLUX_JOB_ID"},
		cure: "add -o pmi=simple to flux run", byDaemon: true,
	},
	{
		name: "srun", rank: "SLURM_PROCID", size: "SLURM_STEP_NUM_TASKS", otherSizes: []string{"SLURM_NTASKS"},
		job: []string{"SLURM_JOB_ID", "SLURM_STEP_ID"}, cure: "add --mpi=pmix or --mpi=pmi2 to srun", byDaemon: true, inShell: inSlurmShell,
	},
	{
		name: "PALS", rank: "PALS_RANKID", otherSizes: []string{pmi.EnvSize, "FLUX_JOB_SIZE", "SLURM_STEP_NUM_TASKS"},
		job: []string{"PALS_APID"}, cure: "add --pmi=pmix to mpiexec or aprun", byDaemon: true, inShell: inFluxShell,
	},
	{
		name: "aprun", rank: "ALPS_APP_PE", otherSizes: []string{pmi.EnvSize}, job: []string{"ALPS_APP_ID"},
		cure: "add --pmi=pmix to aprun", byDaemon: true,
	},
	{name: "a launcher", rank: pmi.EnvRank, size: pmi.EnvSize, cure: keepPMI},
	{name: "mpiexec", rank: "MPI_LOCALRANKID", otherSizes: []string{pmi.EnvSize}, cure: keepPMI}, // MPICH's and Intel MPI's
	{name: "a launcher", rank: "PMIX_RANK", otherSizes: []string{"OMPI_COMM_WORLD_SIZE", "SLURM_STEP_NUM_TASKS"}, cure: keepPMIx},
}

// inSlurmShell reports whether this is a batch script or the shell of salloc. They have
// SLURM_PROCID=0 and SLURM_NTASKS too, but no step, or one with a reserved id above 2³¹.
func inSlurmShell() bool {
	return envCount("SLURM_STEP_ID") < 0 && envCount("SLURM_PROCID") <= 0 && envCount("SLURM_STEP_NUM_TASKS") <= 1
}

// inFluxShell reports whether this is the script of "flux batch" or the shell of "flux
// alloc". They inherit the PALS variables of the Flux broker, which is itself a rank.
func inFluxShell() bool { return os.Getenv("FLUX_URI") != "" && os.Getenv("FLUX_TASK_RANK") == "" }

// claimingVariable returns the variable which says that l may have started several ranks,
// or "" if there is none. Rank 0 of a job of unknown size is such a rank.
func (l *launcher) claimingVariable() string {
	switch {
	case l.inShell != nil && l.inShell():
		return ""
	case envCount(l.size) > 1:
		return l.size
	case os.Getenv(l.rank) == "", envCount(l.rank) == 0 && l.knownSize() == 1:
		return ""
	}
	return l.rank
}

// knownSize returns the size of l's job, or -1 if no variable gives it.
func (l *launcher) knownSize() int {
	for _, name := range slices.Concat([]string{l.size}, l.otherSizes) {
		if n := envCount(name); n > 0 {
			return n
		}
	}
	return -1
}

// identity returns the values that tell this rank of this job of l's from any other.
func (l *launcher) identity() string {
	var entries []string
	for _, name := range slices.Concat([]string{l.rank, l.size}, l.job) {
		if os.Getenv(name) != "" {
			entries = append(entries, envEntry(name))
		}
	}
	return "[" + strings.Join(entries, ",") + "]"
}
