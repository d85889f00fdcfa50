/* What the C twins of the examples, cg.c and heat.c, share. */
#ifndef EXAMPLE_H
#define EXAMPLE_H

#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>

static int rank, ranks;
static double communication; /* seconds */

/* join starts MPI, and requires two arguments, of which the first is N. */
static void join(int *argc, char ***argv, const char *usage)
{
	MPI_Init(argc, argv);
	MPI_Comm_rank(MPI_COMM_WORLD, &rank);
	MPI_Comm_size(MPI_COMM_WORLD, &ranks);
	if (*argc != 3 || atoi((*argv)[1]) < ranks) {
		fprintf(stderr, "usage: %s, with N at least the number of ranks\n", usage);
		MPI_Abort(MPI_COMM_WORLD, 2);
	}
}

static double *zeros(size_t count)
{
	double *p = calloc(count, sizeof *p);
	if (!p) {
		fprintf(stderr, "no memory for %zu numbers: lower N\n", count);
		MPI_Abort(MPI_COMM_WORLD, 1);
	}
	return p;
}

static void print_times(double total)
{
	printf("time: total %.6f s, communication %.6f s\n", total, communication);
}

#endif
