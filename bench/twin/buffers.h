/* What race.c sends and receives, and how it is written and checked. See bench/race/buffers.go. */
#ifndef BUFFERS_H
#define BUFFERS_H

#include <mpi.h>

#include "harness.h"

enum { WORD = 8, NUMBERS = 128 };

static struct arena source, destination;
static char *out, *in;
static MPI_Datatype type; /* MPI_BYTE, MPI_INT32_T or MPI_DOUBLE */
static int count;         /* elements in a message */
static uint64_t patterns[NUMBERS];

static size_t whole_words(size_t bytes) { return (bytes + WORD - 1) / WORD * WORD; }

static int number(int of_rank) { return (version + of_rank) % NUMBERS; }

/* The stores are volatile, so that the compiler leaves them a word each, as Go's does. */
static void fill(char *start, size_t bytes)
{
	volatile uint64_t *w = (uint64_t *)start, *end = w + whole_words(bytes) / WORD;
	uint64_t pattern = patterns[number(rank)];
	for (; w + 8 <= end; w += 8) {
		w[0] = pattern, w[1] = pattern, w[2] = pattern, w[3] = pattern;
		w[4] = pattern, w[5] = pattern, w[6] = pattern, w[7] = pattern;
	}
	for (; w < end; w++)
		*w = pattern;
}

static inline void rewrite(char *start, size_t bytes)
{
	if (written)
		fill(start, bytes);
}

/* prepare sets up for messages of n bytes, and writes the source once. */
static void prepare(MPI_Datatype element, int n, size_t out_bytes, size_t in_bytes)
{
	int size;
	MPI_Type_size(type = element, &size);
	count = n < size ? 1 : n / size;
	for (int i = 0; i < NUMBERS; i++)
		if (type == MPI_DOUBLE)
			memcpy(&patterns[i], &(double){i}, WORD);
		else
			patterns[i] = i * (type == MPI_BYTE ? 0x0101010101010101 : 0x0000000100000001);
	out = reserve(&source, out_bytes);
	in = reserve(&destination, in_bytes);
	fill(out, out_bytes);
}

/* expect ends the job unless a message of length elements holds want. */
static void expect(const void *message, long length, double want)
{
	for (long i = length - 1; i >= 0; i -= 1 + length / 1024) {
		double got = type == MPI_BYTE     ? ((const uint8_t *)message)[i]
			     : type == MPI_DOUBLE ? ((const double *)message)[i]
						  : ((const int32_t *)message)[i];
		if (got != want)
			die("element %ld of %ld arrived as %g, not %g", i, length, got, want);
	}
}

#endif
