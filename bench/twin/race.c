/*
 * The C twin of bench/race, where each workload is described.
 *
 *	mpirun -n 2 race [-ms N] [-from DIR] latency:8 bw:1048576:written ...
 */
#include "collectives.h"
#include "pointtopoint.h"
#include "rows.h"
#include "windows.h"

static const struct workload workloads[] = {
	{"latency", latency, "us"},
	{"bw", bw, "us"},
	{"bibw", bibw, "us"},
	{"halo", halo, "us"},
	{"step", step, "us"},
	{"barrier", barriers, "us"},
	{"bcast", bcast, "us"},
	{"allgather", allgather, "us"},
	{"alltoall", alltoall, "us"},
	{"reduce-int32-sum", reduce_int32_sum, "us"},
	{"reduce-int32-max", reduce_int32_max, "us"},
	{"reduce-float64-sum", reduce_float64_sum, "us"},
	{"reduce-float64-max", reduce_float64_max, "us"},
	{"allreduce-int32-sum", allreduce_int32_sum, "us"},
	{"allreduce-int32-max", allreduce_int32_max, "us"},
	{"allreduce-float64-sum", allreduce_float64_sum, "us"},
	{"allreduce-float64-max", allreduce_float64_max, "us"},
	{"put", put, "us"},
	{"get", get, "us"},
	{"accumulate", accumulate, "us"},
	{"fetch-and-op", fetch_and_op, "us"},
	{"fetch-and-op-busy", fetch_and_op_busy, "us"},
	{"deep", deep, "us"},
	{"threads", threads, "us"},
	{"column", column, "us"},
	{"ring", ring, "us"},
	{"first", first, "us"},
	{"write", write_source, "us"},
	{"warm", warm, "us"},
	{"overlap-sleep", overlap_sleep, "%"},
	{"overlap-compute", overlap_compute, "%"},
	{"busy", busy, "us"},
	{"idle", idle, "%"},
	{0},
};

static int level_for(const char *spec)
{
	if (is_workload(spec, "threads"))
		return MPI_THREAD_MULTIPLE;
	return is_workload(spec, "busy") ? MPI_THREAD_FUNNELED : MPI_THREAD_SINGLE;
}

int main(int argc, char **argv)
{
	char **specs = parse_flags(argv + 1);
	int level = specs[0] ? level_for(specs[0]) : MPI_THREAD_SINGLE;
	for (char **spec = specs; *spec; spec++)
		if (level_for(*spec) != level)
			die("run threads and busy in jobs of their own: their thread level would slow the other workloads");
	MPI_Init_thread(&argc, &argv, level, &thread_level);
	MPI_Comm_rank(WORLD, &rank);
	MPI_Comm_size(WORLD, &ranks);
	peer = rank ^ 1;
	left = (rank + ranks - 1) % ranks;
	right = (rank + 1) % ranks;
	run_all(workloads, specs);
	MPI_Finalize();
	return 0;
}
