/* The collective sets. See bench/race/collectives.go. */
#ifndef COLLECTIVES_H
#define COLLECTIVES_H

#include "racer.h"

static double barriers(int unused) { return per_iteration(barrier); }

static void bcast_iteration(void)
{
	if (rank == root)
		rewrite(out, count);
	MPI_Bcast(rank == root ? out : in, count, MPI_BYTE, root, WORLD);
}

static double bcast(int n)
{
	prepare(MPI_BYTE, n, n, n);
	double us = per_iteration(bcast_iteration);
	if (rank != root)
		expect(in, n, number(root));
	return us;
}

static double verify_from_each(double figure)
{
	for (int i = 0; i < ranks; i++)
		expect(in + (size_t)i * count, count, number(i));
	return figure;
}

static void allgather_iteration(void)
{
	rewrite(out, count);
	MPI_Allgather(out, count, MPI_BYTE, in, count, MPI_BYTE, WORLD);
}

static double allgather(int n)
{
	prepare(MPI_BYTE, n, n, (size_t)n * ranks);
	return verify_from_each(per_iteration(allgather_iteration));
}

static void alltoall_iteration(void)
{
	rewrite(out, (size_t)count * ranks);
	MPI_Alltoall(out, count, MPI_BYTE, in, count, MPI_BYTE, WORLD);
}

static double alltoall(int n)
{
	prepare(MPI_BYTE, n, (size_t)n * ranks, (size_t)n * ranks);
	return verify_from_each(per_iteration(alltoall_iteration));
}

static MPI_Op op;
static int reduced_bytes;

static void reduce_iteration(void)
{
	rewrite(out, reduced_bytes);
	MPI_Reduce(out, in, count, type, op, root, WORLD);
}

static void allreduce_iteration(void)
{
	rewrite(out, reduced_bytes);
	MPI_Allreduce(out, in, count, type, op, WORLD);
}

static double reduction(void (*iterate)(void), MPI_Datatype element, MPI_Op operation, int n)
{
	prepare(element, n, n, n);
	op = operation;
	reduced_bytes = n;
	double us = per_iteration(iterate), want = 0;
	for (int i = 0; i < ranks; i++)
		want = op == MPI_SUM ? want + number(i) : want > number(i) ? want : number(i);
	if (rank == root || iterate == allreduce_iteration)
		expect(in, count, want);
	return us;
}

static double reduce_int32_sum(int n) { return reduction(reduce_iteration, MPI_INT32_T, MPI_SUM, n); }
static double reduce_int32_max(int n) { return reduction(reduce_iteration, MPI_INT32_T, MPI_MAX, n); }
static double reduce_float64_sum(int n) { return reduction(reduce_iteration, MPI_DOUBLE, MPI_SUM, n); }
static double reduce_float64_max(int n) { return reduction(reduce_iteration, MPI_DOUBLE, MPI_MAX, n); }
static double allreduce_int32_sum(int n) { return reduction(allreduce_iteration, MPI_INT32_T, MPI_SUM, n); }
static double allreduce_int32_max(int n) { return reduction(allreduce_iteration, MPI_INT32_T, MPI_MAX, n); }
static double allreduce_float64_sum(int n) { return reduction(allreduce_iteration, MPI_DOUBLE, MPI_SUM, n); }
static double allreduce_float64_max(int n) { return reduction(allreduce_iteration, MPI_DOUBLE, MPI_MAX, n); }

#endif
