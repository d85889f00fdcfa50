/* The single rows. See rows.go, overlap.go and costs.go in bench/race. */
#ifndef ROWS_H
#define ROWS_H

#include <pthread.h>
#include <stdatomic.h>
#include <sys/resource.h>

#include "collectives.h"
#include "pointtopoint.h"

static int *tags;
static MPI_Request *posted;

static void deep_iteration(void)
{
	if (rank == 0) {
		recv_bytes(&signal_byte, 1, count);
		for (int i = 0; i < count; i++)
			send_bytes(out, 8, tags[i]);
		recv_bytes(&signal_byte, 1, count);
	} else {
		for (int tag = 0; tag < count; tag++)
			MPI_Irecv(in + 8 * tag, 8, MPI_BYTE, peer, tag, WORLD, &posted[tag]);
		send_bytes(&signal_byte, 1, count);
		MPI_Waitall(count, posted, MPI_STATUSES_IGNORE);
		send_bytes(&signal_byte, 1, count);
	}
}

static double deep(int n)
{
	static struct arena tag_arena, request_arena;
	prepare_pair(MPI_BYTE, n, 8, 8 * n);
	posted = reserve(&request_arena, n * sizeof *posted);
	tags = reserve(&tag_arena, n * sizeof *tags);
	uint32_t state = 1;
	for (int i = 0; i < n; i++) {
		state = state * 1664525 + 1013904223;
		int j = (state >> 8) % (i + 1);
		tags[i] = tags[j];
		tags[j] = i;
	}
	double us = per_iteration(deep_iteration);
	if (rank == 1)
		expect(in, 8 * n, number(peer));
	return us / n;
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

/* Threads kept between iterations wake in a different order on each rank, and then take hundreds of times longer. */
static void threads_iteration(void)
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
	prepare_pair(MPI_BYTE, n, n * LINE, n * LINE);
	threads_iteration();
	double us = batch(THREAD_ITERATIONS, threads_iteration);
	for (int tag = 0; tag < n; tag++)
		expect(in + tag * LINE, 8, number(peer));
	return us / (THREAD_ITERATIONS * n * THREAD_TRIPS * 2);
}

static MPI_Datatype layout;

static void column_iteration(void) { ping_pong(out, out, 1, layout, 0); }

static double column(int n)
{
	prepare_pair(MPI_DOUBLE, n, sizeof(double) * n * MATRIX_WIDTH, 1);
	MPI_Type_vector(n, 1, MATRIX_WIDTH, MPI_DOUBLE, &layout);
	MPI_Type_commit(&layout);
	double us = per_iteration(column_iteration);
	MPI_Type_free(&layout);
	for (double *row = (double *)out; n-- > 0; row += MATRIX_WIDTH) {
		expect(row, 1, number(0));
		expect(row + 1, 1, number(rank));
	}
	return us / 2;
}

static void ring_iteration(void)
{
	if (rank == 0)
		MPI_Send(out, count, MPI_BYTE, right, 0, WORLD);
	MPI_Recv(in, count, MPI_BYTE, left, 0, WORLD, MPI_STATUS_IGNORE);
	if (rank != 0)
		MPI_Send(out, count, MPI_BYTE, right, 0, WORLD);
}

static double ring(int n)
{
	prepare(MPI_BYTE, n, n, n);
	double us = per_iteration(ring_iteration);
	expect(in, n, number(left));
	return us / ranks;
}

static double first(int n)
{
	int pairs = (n + 1) / 2;
	prepare_halo(8);
	return verify_halo(batch(pairs, halo_and_sum) / (2 * pairs));
}

static void write_iteration(void) { rewrite(out, count); }

static double write_source(int n)
{
	prepare(MPI_BYTE, n, n, 1);
	return per_iteration(write_iteration);
}

static double blocking_us, in_calls_us;
static long overlaps, chunks;

static void prepare_overlap(int n)
{
	blocking_us = allreduce_float64_sum(n);
	version++;
	prepare(MPI_DOUBLE, n, n, n);
}

static void around(void (*pause)(void))
{
	MPI_Request pending;
	MPI_Iallreduce(out, in, count, MPI_DOUBLE, MPI_SUM, WORLD, &pending);
	pause();
	MPI_Wait(&pending, MPI_STATUS_IGNORE);
}

/* overlap_percent checks the sum, and returns a time as a share of the blocking call's. */
static double overlap_percent(double us)
{
	double want = 0;
	for (int i = 0; i < ranks; i++)
		want += number(i);
	expect(in, count, want);
	return us < 0 ? 0 : 100 * us / blocking_us;
}

static void sleep_as_long(void)
{
	double start = now_us();
	long ns = 1e3 * blocking_us;
	for (struct timespec left = {ns / 1000000000, ns % 1000000000}; nanosleep(&left, &left);)
		;
	in_calls_us -= now_us() - start;
}

static void overlap_sleep_iteration(void)
{
	double start = now_us();
	around(sleep_as_long);
	in_calls_us += now_us() - start;
	overlaps++;
}

static double overlap_sleep(int n)
{
	prepare_overlap(n);
	in_calls_us = overlaps = 0;
	per_iteration(overlap_sleep_iteration);
	return overlap_percent(max_over_ranks(in_calls_us / overlaps));
}

static void walk_chunk(void) { walk(0); }

static void walk_chunks(void)
{
	for (long i = 0; i < chunks; i++)
		walk(0);
}

static void overlap_compute_iteration(void) { around(walk_chunks); }

static double overlap_compute(int n)
{
	prepare_overlap(n);
	reserve(&walked, WALK_BYTES);
	chunks = blocking_us / per_iteration(walk_chunk);
	chunks += chunks == 0;
	double alone = per_iteration(walk_chunks);
	return overlap_percent(per_iteration(overlap_compute_iteration) - alone);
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
	prepare_pair(MPI_BYTE, n, n, n);
	computing = rank == 1;
	pthread_t computer = start_thread(compute, 0);
	latency_iteration();
	double total = 0;
	for (int i = 0; i < TRIPS; i++) {
		for (double end = now_us() + PAUSE_US; rank == 0 && now_us() < end;)
			;
		double start = now_us();
		latency_iteration();
		total += now_us() - start;
	}
	computing = 0;
	pthread_join(computer, NULL);
	return total / TRIPS;
}

static double cpu_us(void)
{
	struct rusage u;
	getrusage(RUSAGE_SELF, &u);
	return (u.ru_utime.tv_sec + u.ru_stime.tv_sec) * 1e6 + u.ru_utime.tv_usec + u.ru_stime.tv_usec;
}

static double idle(int ms)
{
	prepare_pair(MPI_BYTE, 1, 1, 1);
	barrier();
	double start = now_us(), used = cpu_us();
	if (rank == 0) {
		recv_bytes(in, 1, 0);
	} else {
		nanosleep(&(struct timespec){ms / 1000, ms % 1000 * 1000000L}, NULL);
		send_bytes(out, 1, 0);
	}
	return 100 * (cpu_us() - used) / (now_us() - start);
}

#endif
