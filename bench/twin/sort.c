/*
 * The C twin of examples/sort: the same keys, radix sort, splitters and merges.
 *
 *	mpirun -n 2 sort N ROUNDS
 */
#include <inttypes.h>
#include <string.h>

#include "example.h"

static struct list mine, spare, cuts, pool, received;
static int *send_counts, *send_starts, *counts, *starts; /* starts has one more, for the end */

static void radix_sort(uint64_t *keys, uint64_t *other, size_t n)
{
	for (int shift = 0; shift < 64; shift += 8) {
		size_t places[256] = {0}, before = 0;
		for (size_t i = 0; i < n; i++)
			places[keys[i] >> shift & 255]++;
		for (int b = 0; b < 256; b++) {
			size_t count = places[b];
			places[b] = before;
			before += count;
		}
		for (size_t i = 0; i < n; i++)
			other[places[keys[i] >> shift & 255]++] = keys[i];
		uint64_t *old = keys;
		keys = other;
		other = old;
	}
}

static void merge_two(uint64_t *dst, const uint64_t *a, size_t a_length, const uint64_t *b, size_t b_length)
{
	size_t i = 0, j = 0;
	while (i < a_length && j < b_length) {
		uint64_t x = a[i], y = b[j];
		dst[i + j] = y < x ? y : x;
		i += y >= x;
		j += y < x;
	}
	memcpy(dst + i + j, a + i, (a_length - i) * sizeof *a);
	memcpy(dst + a_length + j, b + j, (b_length - j) * sizeof *b);
}

/* merge_runs merges what ranks lo to hi-1 have sent into the same place in dst. It uses both arrays as it goes. */
static void merge_runs(uint64_t *dst, uint64_t *runs, int lo, int hi)
{
	int middle = (lo + hi) / 2;
	if (hi - lo > 2) {
		merge_runs(dst, runs, lo, middle);
		merge_runs(dst, runs, middle, hi);
		memcpy(runs + starts[lo], dst + starts[lo], (starts[hi] - starts[lo]) * sizeof *dst);
	}
	merge_two(dst + starts[lo], runs + starts[lo], starts[middle] - starts[lo], runs + starts[middle], starts[hi] - starts[middle]);
}

static void merge_received(struct list *dst)
{
	resize(dst, received.length);
	merge_runs(dst->at, received.at, 0, ranks);
}

static void quantiles(const struct list *sorted)
{
	cuts.length = 0;
	for (int i = 1; i < ranks && sorted->length > 0; i++)
		append(&cuts, sorted->at[i * sorted->length / ranks]);
}

/* divide cuts this rank's keys into a part for each rank. */
static void divide(void)
{
	size_t start = 0;
	for (int to = 0; to < ranks; to++) {
		size_t lo = to < ranks - 1 ? start : mine.length, hi = mine.length;
		while (lo < hi) {
			size_t middle = (lo + hi) / 2;
			if (mine.at[middle] < cuts.at[to])
				lo = middle + 1;
			else
				hi = middle;
		}
		send_starts[to] = start;
		send_counts[to] = lo - start;
		start = lo;
	}
}

static void make_room_for_counts(void)
{
	for (int from = 0; from < ranks; from++)
		starts[from + 1] = starts[from] + counts[from];
	resize(&received, starts[ranks]);
}

static void sample_sort(const struct list *keys)
{
	resize(&mine, keys->length);
	resize(&spare, keys->length);
	memcpy(mine.at, keys->at, keys->length * sizeof *keys->at);
	radix_sort(mine.at, spare.at, mine.length);
	quantiles(&mine);

	double start = MPI_Wtime();
	int samples = cuts.length;
	MPI_Allgather(&samples, 1, MPI_INT, counts, 1, MPI_INT, MPI_COMM_WORLD);
	make_room_for_counts();
	MPI_Allgatherv(cuts.at, samples, MPI_UINT64_T, received.at, counts, starts, MPI_UINT64_T, MPI_COMM_WORLD);
	communication += MPI_Wtime() - start;
	merge_received(&pool);
	quantiles(&pool);
	divide();

	start = MPI_Wtime();
	MPI_Alltoall(send_counts, 1, MPI_INT, counts, 1, MPI_INT, MPI_COMM_WORLD);
	make_room_for_counts();
	MPI_Alltoallv(mine.at, send_counts, send_starts, MPI_UINT64_T, received.at, counts, starts, MPI_UINT64_T, MPI_COMM_WORLD);
	communication += MPI_Wtime() - start;
	merge_received(&mine);
}

static uint64_t checksum(void)
{
	uint64_t length = mine.length, before = 0, sum = 0;
	MPI_Exscan(&length, &before, 1, MPI_UINT64_T, MPI_SUM, MPI_COMM_WORLD);
	for (size_t i = 0; i < length; i++)
		sum += mine.at[i] * ((rank ? before : 0) + i + 1);
	MPI_Allreduce(MPI_IN_PLACE, &sum, 1, MPI_UINT64_T, MPI_SUM, MPI_COMM_WORLD);
	return sum;
}

int main(int argc, char **argv)
{
	join(&argc, &argv, 2, "sort N ROUNDS");
	uint64_t n = atoi(argv[1]);
	int rounds = atoi(argv[2]);
	struct list keys = {0};
	for (uint64_t i = n * rank / ranks; i < n * (rank + 1) / ranks; i++)
		append(&keys, first_random(1, i));
	send_counts = NEW(int, ranks);
	send_starts = NEW(int, ranks);
	counts = NEW(int, ranks);
	starts = NEW(int, ranks + 1);

	MPI_Barrier(MPI_COMM_WORLD);
	double start = MPI_Wtime();
	for (int i = 0; i < rounds; i++)
		sample_sort(&keys);
	double total = MPI_Wtime() - start;

	uint64_t sum = checksum();
	if (rank == 0) {
		printf("sort: %" PRIu64 " keys: checksum %016" PRIx64 "\n", n, sum);
		print_times(total);
	}
	MPI_Finalize();
	return 0;
}
