/*
 * The C twin of examples/cg: the same bands, messages and arithmetic.
 *
 *	mpirun -n 2 cg N ITERATIONS
 */
#include "example.h"

static const double tolerance = 1e-8;

static size_t n, rows, size;
static int above, below;

static void laplacian(double *dst, const double *padded)
{
	for (size_t i = 0; i < rows; i++) {
		const double *north = padded + i * n, *here = north + n, *south = here + n;
		double *out = dst + i * n;
		double west = 0, centre = here[0];
		for (size_t j = 0; j < n - 1; j++) {
			double east = here[j + 1];
			out[j] = 4 * centre - north[j] - south[j] - west - east;
			west = centre;
			centre = east;
		}
		out[n - 1] = 4 * centre - north[n - 1] - south[n - 1] - west;
	}
}

static void exchange_rows(double *padded)
{
	double start = MPI_Wtime();
	MPI_Sendrecv(padded + n, n, MPI_DOUBLE, above, 0, padded + (rows + 1) * n, n, MPI_DOUBLE, below, 0, MPI_COMM_WORLD,
		     MPI_STATUS_IGNORE);
	MPI_Sendrecv(padded + rows * n, n, MPI_DOUBLE, below, 0, padded, n, MPI_DOUBLE, above, 0, MPI_COMM_WORLD,
		     MPI_STATUS_IGNORE);
	communication += MPI_Wtime() - start;
}

static double over_ranks(double mine, MPI_Op op)
{
	double all;
	MPI_Allreduce(&mine, &all, 1, MPI_DOUBLE, op, MPI_COMM_WORLD);
	return all;
}

static double dot(const double *x, const double *y)
{
	double sum = 0;
	for (size_t i = 0; i < size; i++)
		sum += x[i] * y[i];
	double start = MPI_Wtime(), all = over_ranks(sum, MPI_SUM);
	communication += MPI_Wtime() - start;
	return all;
}

/* solve fills this rank's rows of the solution and returns the iterations that took. */
static int solve(double *u, int limit)
{
	double h = 1.0 / (n + 1), *r = zeros(size), *q = zeros(size), *padded = zeros(size + 2 * n), *p = padded + n;
	for (size_t i = 0; i < size; i++)
		p[i] = r[i] = h * h;
	double rr = dot(r, r), goal = tolerance * tolerance * rr;
	int iterations = 0;
	for (; rr > goal && iterations < limit; iterations++) {
		exchange_rows(padded);
		laplacian(q, padded);
		double alpha = rr / dot(p, q), previous = rr;
		for (size_t i = 0; i < size; i++) {
			u[i] += alpha * p[i];
			r[i] -= alpha * q[i];
		}
		rr = dot(r, r);
		double beta = rr / previous;
		for (size_t i = 0; i < size; i++)
			p[i] = r[i] + beta * p[i];
	}
	free(r);
	free(q);
	free(padded);
	return iterations;
}

int main(int argc, char **argv)
{
	join(&argc, &argv, 2, "cg N ITERATIONS");
	n = atoi(argv[1]);
	rows = (rank + 1) * n / ranks - rank * n / ranks;
	size = rows * n;
	above = rank > 0 ? rank - 1 : MPI_PROC_NULL;
	below = rank < ranks - 1 ? rank + 1 : MPI_PROC_NULL;

	MPI_Barrier(MPI_COMM_WORLD);
	double start = MPI_Wtime(), *u = zeros(size), peak = 0;
	int iterations = solve(u, atoi(argv[2]));
	double total = MPI_Wtime() - start;

	for (size_t i = 0; i < size; i++)
		if (u[i] > peak)
			peak = u[i];
	peak = over_ranks(peak, MPI_MAX);
	if (rank == 0) {
		printf("cg: %zux%zu unknowns on %d ranks, %d iterations: peak %.8f\n", n, n, ranks, iterations, peak);
		print_times(total);
	}
	MPI_Finalize();
	return 0;
}
