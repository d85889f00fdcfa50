/* What all of race.c's workloads share. See bench/race/racer.go. */
#ifndef RACER_H
#define RACER_H

#include "buffers.h"

#define WORLD MPI_COMM_WORLD

enum { WINDOW = 64, STEP_HALO_BYTES = 1000, WALK_BYTES = 4 << 20 };
enum { THREAD_TRIPS = 50, THREAD_ITERATIONS = 3, MATRIX_WIDTH = 16, LINE = 64 };

static int left, right, thread_level;
static char signal_byte;

static void barrier(void) { MPI_Barrier(WORLD); }

static double max_over_ranks(double value)
{
	double max;
	MPI_Allreduce(&value, &max, 1, MPI_DOUBLE, MPI_MAX, WORLD);
	return max;
}

static void prepare_pair(MPI_Datatype element, int n, size_t out_bytes, size_t in_bytes)
{
	if (ranks != 2)
		die("this workload needs 2 ranks, and the job has %d", ranks);
	prepare(element, n, out_bytes, in_bytes);
}

static void send_bytes(const void *p, int n, int tag) { MPI_Send(p, n, MPI_BYTE, peer, tag, WORLD); }

static void recv_bytes(void *p, int n, int tag) { MPI_Recv(p, n, MPI_BYTE, peer, tag, WORLD, MPI_STATUS_IGNORE); }

static void ping_pong(const void *from, void *into, int n, MPI_Datatype element, int tag)
{
	if (rank == 0) {
		MPI_Send(from, n, element, peer, tag, WORLD);
		MPI_Recv(into, n, element, peer, tag, WORLD, MPI_STATUS_IGNORE);
	} else {
		MPI_Recv(into, n, element, peer, tag, WORLD, MPI_STATUS_IGNORE);
		MPI_Send(from, n, element, peer, tag, WORLD);
	}
}

#endif
