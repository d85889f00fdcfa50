/* What the C twins of the examples share. */
#ifndef EXAMPLE_H
#define EXAMPLE_H

#include <mpi.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>

static int rank, ranks;
static double communication; /* seconds */

/* join starts MPI, and requires so many arguments, of which the first is N. */
static void join(int *argc, char ***argv, int arguments, const char *usage)
{
	MPI_Init(argc, argv);
	MPI_Comm_rank(MPI_COMM_WORLD, &rank);
	MPI_Comm_size(MPI_COMM_WORLD, &ranks);
	if (*argc != arguments + 1 || atoi((*argv)[1]) < ranks) {
		fprintf(stderr, "usage: %s, with N at least the number of ranks\n", usage);
		MPI_Abort(MPI_COMM_WORLD, 2);
	}
}

static void *checked(void *memory)
{
	if (!memory) {
		fprintf(stderr, "out of memory: lower N\n");
		MPI_Abort(MPI_COMM_WORLD, 1);
	}
	return memory;
}

#define NEW(type, count) ((type *)checked(calloc((count) + 1, sizeof(type))))

static inline double *zeros(size_t count)
{
	return NEW(double, count);
}

/* A list is an array of words that keeps its memory when it shrinks. */
struct list {
	uint64_t *at;
	size_t length, room;
};

static inline void resize(struct list *l, size_t length)
{
	if (length > l->room) {
		l->room = length > 2 * l->room ? length : 2 * l->room;
		l->at = checked(realloc(l->at, l->room * sizeof *l->at));
	}
	l->length = length;
}

static inline void append(struct list *l, uint64_t word)
{
	resize(l, l->length + 1);
	l->at[l->length - 1] = word;
}

/* first_random returns what Go's rand.NewPCG(high, low).Uint64() does: one step of PCG-DXSM. */
static inline uint64_t first_random(uint64_t high, uint64_t low)
{
#define WIDE(high, low) ((unsigned __int128)(high) << 64 | (low))
	unsigned __int128 state = WIDE(high, low) * WIDE(2549297995355413924u, 4865540595714422341u) +
				  WIDE(6364136223846793005u, 1442695040888963407u);
	uint64_t top = state >> 64, mixed = (top ^ top >> 32) * 0xda942042e4dd58b5u;
	return (mixed ^ mixed >> 48) * ((uint64_t)state | 1);
}

static void print_times(double total)
{
	printf("time: total %.6f s, communication %.6f s\n", total, communication);
}

#endif
