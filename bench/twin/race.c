/*
 * The C twin of bench/race, where each workload is described.
 *
 *	mpirun -n 2 race [-ms N] [-from DIR] latency:8 stream:1048576 ...
 */
#include <mpi.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdint.h>
#include <sys/resource.h>

#include "harness.h"

#define WORLD MPI_COMM_WORLD

enum { WINDOW = 64, THREAD_TRIPS = 50, THREAD_ROUNDS = 3, MATRIX_WIDTH = 16, LINE = 64 };

static int ranks, thread_level;

/* The state of the workload in progress. */
static int count, *tags;
static char *out, *in, signal_byte;
static MPI_Request *requests;
static MPI_Datatype layout;

static void barrier(void) { MPI_Barrier(WORLD); }

static long from_rank_0(long value)
{
	MPI_Bcast(&value, 1, MPI_LONG, 0, WORLD);
	return value;
}

static void set_up(int n, size_t out_size, size_t in_size)
{
	count = n;
	out = buffer(out_size, SENT);
	in = buffer(in_size, BLANK);
}

static void set_up_pair(int n, size_t out_size, size_t in_size)
{
	if (ranks != 2)
		die("this workload needs 2 ranks, and the job has %d", ranks);
	set_up(n, out_size, in_size);
}

static double finish(double figure)
{
	free(out);
	free(in);
	return figure;
}

static void send_bytes(const void *p, int n, int tag) { MPI_Send(p, n, MPI_BYTE, peer, tag, WORLD); }

static void recv_bytes(void *p, int n, int tag) { MPI_Recv(p, n, MPI_BYTE, peer, tag, WORLD, MPI_STATUS_IGNORE); }

static void ping_pong(const void *from, void *into, int n, MPI_Datatype type, int tag)
{
	if (rank == 0) {
		MPI_Send(from, n, type, peer, tag, WORLD);
		MPI_Recv(into, n, type, peer, tag, WORLD, MPI_STATUS_IGNORE);
	} else {
		MPI_Recv(into, n, type, peer, tag, WORLD, MPI_STATUS_IGNORE);
		MPI_Send(from, n, type, peer, tag, WORLD);
	}
}

static void latency_round(void) { ping_pong(out, in, count, MPI_BYTE, 0); }

static double latency(int n)
{
	set_up_pair(n, n, n);
	return finish(per_round(latency_round) / 2);
}

static void fresh_round(void)
{
	if (rank == 0)
		send_bytes(out, count, 0);
	recv_bytes(in, count, 0);
	memcpy(out, in, count);
	if (rank == 1)
		send_bytes(out, count, 0);
}

static double fresh(int n)
{
	set_up_pair(n, n, n);
	return finish(per_round(fresh_round) / 2);
}

static void stream_round(void)
{
	MPI_Request window[WINDOW];
	if (rank == 0) {
		for (int i = 0; i < WINDOW; i++)
			MPI_Isend(out, count, MPI_BYTE, peer, 0, WORLD, &window[i]);
		MPI_Waitall(WINDOW, window, MPI_STATUSES_IGNORE);
		recv_bytes(&signal_byte, 1, 1);
	} else {
		for (int i = 0; i < WINDOW; i++)
			MPI_Irecv(in + (size_t)i * count, count, MPI_BYTE, peer, 0, WORLD, &window[i]);
		MPI_Waitall(WINDOW, window, MPI_STATUSES_IGNORE);
		send_bytes(&signal_byte, 1, 1);
	}
}

static double stream(int n)
{
	set_up_pair(n, n, rank == 0 ? 1 : (size_t)WINDOW * n);
	return finish(per_round(stream_round) / WINDOW);
}

static void deep_round(void)
{
	if (rank == 0) {
		recv_bytes(&signal_byte, 1, count);
		for (int i = 0; i < count; i++)
			send_bytes(out, 8, tags[i]);
		recv_bytes(&signal_byte, 1, count);
	} else {
		for (int tag = 0; tag < count; tag++)
			MPI_Irecv(in + 8 * tag, 8, MPI_BYTE, peer, tag, WORLD, &requests[tag]);
		send_bytes(&signal_byte, 1, count);
		MPI_Waitall(count, requests, MPI_STATUSES_IGNORE);
		send_bytes(&signal_byte, 1, count);
	}
}

static double deep(int n)
{
	set_up_pair(n, 8, 8 * n);
	requests = buffer(n * sizeof *requests, 0);
	tags = buffer(n * sizeof *tags, 0);
	uint32_t state = 1;
	for (int i = 0; i < n; i++) {
		state = state * 1664525 + 1013904223;
		int j = (state >> 8) % (i + 1);
		tags[i] = tags[j];
		tags[j] = i;
	}
	double us = per_round(deep_round);
	free(requests);
	free(tags);
	return finish(us / n);
}

static pthread_t start_thread(void *(*body)(void *), intptr_t arg)
{
	pthread_t thread;
	if (pthread_create(&thread, NULL, body, (void *)arg))
		die("cannot start a thread");
	return thread;
}

static void *player(void *arg)
{
	intptr_t tag = (intptr_t)arg;
	for (int i = 0; i < THREAD_TRIPS; i++)
		ping_pong(out + tag * LINE, in + tag * LINE, 8, MPI_BYTE, tag);
	return NULL;
}

/* Threads kept between rounds wake in a different order on each rank, and then take hundreds of times longer. */
static void threads_round(void)
{
	pthread_t players[count];
	for (int tag = 0; tag < count; tag++)
		players[tag] = start_thread(player, tag);
	for (int tag = 0; tag < count; tag++)
		pthread_join(players[tag], NULL);
}

static double threads(int n)
{
	if (thread_level < MPI_THREAD_MULTIPLE || n > 1024)
		die("threads takes N up to 1024, on the command line");
	latency(8); /* the warm-up that the other workloads get from their shorter batches */
	set_up_pair(n, n * LINE, n * LINE);
	threads_round();
	return finish(batch(THREAD_ROUNDS, threads_round) / (THREAD_ROUNDS * n * THREAD_TRIPS * 2));
}

static void fill(void *p, size_t n, double value)
{
	for (size_t i = 0; i < n; i++)
		((double *)p)[i] = value;
}

static void column_round(void) { ping_pong(out, out, 1, layout, 0); }

static double column(int n)
{
	set_up_pair(n, sizeof(double) * n * MATRIX_WIDTH, 1);
	fill(out, (size_t)n * MATRIX_WIDTH, 1 + rank);
	MPI_Type_vector(n, 1, MATRIX_WIDTH, MPI_DOUBLE, &layout);
	MPI_Type_commit(&layout);
	double us = per_round(column_round);
	MPI_Type_free(&layout);
	return finish(us / 2);
}

static void allreduce_round(void) { MPI_Allreduce(out, in, count, MPI_DOUBLE, MPI_SUM, WORLD); }

static double allreduce(int n)
{
	set_up(n, sizeof(double) * n, sizeof(double) * n);
	fill(out, n, 1);
	return finish(per_round(allreduce_round));
}

static void ring_round(void)
{
	int right = (rank + 1) % ranks, left = (rank + ranks - 1) % ranks;
	if (rank == 0)
		MPI_Send(out, count, MPI_BYTE, right, 0, WORLD);
	MPI_Recv(in, count, MPI_BYTE, left, 0, WORLD, MPI_STATUS_IGNORE);
	if (rank != 0)
		MPI_Send(out, count, MPI_BYTE, right, 0, WORLD);
}

static double ring(int n)
{
	set_up(n, n, n);
	return finish(per_round(ring_round) / ranks);
}

static atomic_int computing;

static void *compute(void *unused)
{
	while (computing)
		;
	return unused;
}

static double busy(int n)
{
	enum { TRIPS = 40, PAUSE_US = 1000 };
	if (thread_level < MPI_THREAD_FUNNELED)
		die("busy must be named on the command line");
	set_up_pair(n, n, n);
	computing = rank == 1;
	pthread_t computer = start_thread(compute, 0);
	latency_round();
	double total = 0;
	for (int i = 0; i < TRIPS; i++) {
		for (double end = now_us() + PAUSE_US; rank == 0 && now_us() < end;)
			;
		double start = now_us();
		latency_round();
		total += now_us() - start;
	}
	computing = 0;
	pthread_join(computer, NULL);
	return finish(total / TRIPS);
}

static double cpu_us(void)
{
	struct rusage u;
	getrusage(RUSAGE_SELF, &u);
	return (u.ru_utime.tv_sec + u.ru_stime.tv_sec) * 1e6 + u.ru_utime.tv_usec + u.ru_stime.tv_usec;
}

static double idle(int ms)
{
	set_up_pair(1, 1, 1);
	barrier();
	double start = now_us(), used = cpu_us();
	if (rank == 0) {
		recv_bytes(in, 1, 0);
	} else {
		nanosleep(&(struct timespec){ms / 1000, ms % 1000 * 1000000L}, NULL);
		send_bytes(out, 1, 0);
	}
	return finish(100 * (cpu_us() - used) / (now_us() - start));
}

static const struct workload workloads[] = {
	{"latency", latency, "us"}, {"fresh", fresh, "us"},   {"stream", stream, "us"},       {"deep", deep, "us"},
	{"threads", threads, "us"}, {"column", column, "us"}, {"allreduce", allreduce, "us"}, {"ring", ring, "us"},
	{"busy", busy, "us"},       {"idle", idle, "%"},      {0},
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
	run_all(workloads, specs);
	MPI_Finalize();
	return 0;
}
