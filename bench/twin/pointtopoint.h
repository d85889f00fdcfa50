/* The point-to-point sets. See bench/race/pointtopoint.go. */
#ifndef POINTTOPOINT_H
#define POINTTOPOINT_H

#include "racer.h"

static void latency_iteration(void)
{
	if (rank == 1)
		recv_bytes(in, count, 0);
	rewrite(out, count);
	send_bytes(out, count, 0);
	if (rank == 0)
		recv_bytes(in, count, 0);
}

static double latency(int n)
{
	prepare_pair(MPI_BYTE, n, n, n);
	double us = per_iteration(latency_iteration);
	expect(in, n, number(peer));
	return us / 2;
}

static int sends, receives;
static size_t in_stride, out_stride;

static void stream_iteration(void)
{
	MPI_Request requests[2 * WINDOW], *next = requests;
	for (int i = 0; receives && i < WINDOW; i++)
		MPI_Irecv(in + i * in_stride, count, MPI_BYTE, peer, 0, WORLD, next++);
	for (int i = 0; sends && i < WINDOW; i++) {
		rewrite(out + i * out_stride, count);
		MPI_Isend(out + i * out_stride, count, MPI_BYTE, peer, 0, WORLD, next++);
	}
	MPI_Waitall(next - requests, requests, MPI_STATUSES_IGNORE);
	if (!receives)
		recv_bytes(&signal_byte, 1, 1);
	else if (!sends)
		send_bytes(&signal_byte, 1, 1);
}

static double stream(int n, int both_ways)
{
	sends = both_ways || rank == 0;
	receives = both_ways || rank == 1;
	in_stride = receives ? whole_words(n) : 0;
	out_stride = sends && written ? whole_words(n) : 0;
	prepare_pair(MPI_BYTE, n, n, (WINDOW - 1) * in_stride + n);
	out = reserve(&source, (WINDOW - 1) * out_stride + n);
	double us = per_iteration(stream_iteration);
	for (int i = 0; receives && i < WINDOW; i++)
		expect(in + i * in_stride, n, number(peer));
	return us;
}

static double bw(int n) { return stream(n, 0) / WINDOW; }

static double bibw(int n) { return stream(n, 1) / (2 * WINDOW); }

static void prepare_halo(int n) { prepare(MPI_BYTE, n, whole_words(n) + n, whole_words(n) + n); }

static void halo_iteration(void)
{
	MPI_Request requests[4];
	size_t second = whole_words(count);
	rewrite(out, second + count);
	MPI_Irecv(in, count, MPI_BYTE, left, 0, WORLD, &requests[0]);
	MPI_Irecv(in + second, count, MPI_BYTE, right, 1, WORLD, &requests[1]);
	MPI_Isend(out, count, MPI_BYTE, right, 0, WORLD, &requests[2]);
	MPI_Isend(out + second, count, MPI_BYTE, left, 1, WORLD, &requests[3]);
	MPI_Waitall(4, requests, MPI_STATUSES_IGNORE);
}

static double verify_halo(double figure)
{
	expect(in, count, number(left));
	expect(in + whole_words(count), count, number(right));
	return figure;
}

static double halo(int n)
{
	prepare_halo(n);
	return verify_halo(per_iteration(halo_iteration));
}

static struct arena walked;
static double walk_us, *next_walk;

/* walk goes on for at least the given time, and returns how long it really took. */
static double walk(double us)
{
	enum { LINE_WORDS = 8, CHUNK_WORDS = 512 };
	static size_t at;
	for (double start = now_us();;) {
		volatile uint64_t *chunk = (uint64_t *)walked.start + at;
		for (int i = 0; i < CHUNK_WORDS; i += LINE_WORDS)
			chunk[i]++;
		at = (at + CHUNK_WORDS) % (WALK_BYTES / WORD);
		double took = now_us() - start;
		if (took >= us)
			return took;
	}
}

static void halo_and_sum(void)
{
	static double one = 1, sum;
	halo_iteration();
	MPI_Allreduce(&one, &sum, 1, MPI_DOUBLE, MPI_SUM, WORLD);
	if (sum != ranks)
		die("the sum arrived as %g, not %d", sum, ranks);
}

static void step_iteration(void)
{
	*next_walk++ = walk(rank == root ? 1.2 * walk_us : walk_us);
	halo_and_sum();
}

static double step(int n)
{
	static struct arena times;
	prepare_halo(STEP_HALO_BYTES);
	reserve(&walked, WALK_BYTES);
	walk_us = n;
	int pairs = 2 * batch_us / n, steps = 2 * (pairs < 1 ? 1 : pairs);
	double *walks = next_walk = reserve(&times, steps * sizeof *walks);
	batch(1 + steps / 4, step_iteration);
	next_walk = walks;
	double beyond = batch(steps, step_iteration);
	MPI_Allreduce(MPI_IN_PLACE, walks, steps, MPI_DOUBLE, MPI_MAX, WORLD);
	for (int i = 0; i < steps; i++)
		beyond -= walks[i];
	return verify_halo(beyond / steps);
}

#endif
