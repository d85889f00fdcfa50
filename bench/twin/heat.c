/*
 * The C twin of examples/heat: the same tiles, messages and arithmetic, with no picture.
 *
 *	mpirun -n 2 heat N STEPS
 */
#include "example.h"

#define AT(row, col) ((size_t)(row) * (cols + 2) + (col))

static struct side {
	int peer;
	size_t edge, halo;
	MPI_Datatype shape;
} sides[4];

static int rows, cols;
static double *now, *next;

static void make_tile(int n)
{
	int dims[2] = {0, 0}, at[2], above, below, left, right;
	MPI_Comm grid;
	MPI_Dims_create(ranks, 2, dims);
	MPI_Cart_create(MPI_COMM_WORLD, 2, dims, (int[]){0, 0}, 0, &grid);
	MPI_Cart_coords(grid, rank, 2, at);
	MPI_Cart_shift(grid, 0, 1, &above, &below);
	MPI_Cart_shift(grid, 1, 1, &left, &right);
	MPI_Comm_free(&grid);
	rows = (at[0] + 1) * n / dims[0] - at[0] * n / dims[0];
	cols = (at[1] + 1) * n / dims[1] - at[1] * n / dims[1];

	MPI_Datatype row, column;
	MPI_Type_contiguous(cols, MPI_DOUBLE, &row);
	MPI_Type_vector(rows, 1, cols + 2, MPI_DOUBLE, &column);
	MPI_Type_commit(&row);
	MPI_Type_commit(&column);
	sides[0] = (struct side){above, AT(1, 1), AT(0, 1), row};
	sides[1] = (struct side){below, AT(rows, 1), AT(rows + 1, 1), row};
	sides[2] = (struct side){left, AT(1, 1), AT(1, 0), column};
	sides[3] = (struct side){right, AT(1, cols), AT(1, cols + 1), column};

	now = zeros(AT(rows + 2, 0));
	next = zeros(AT(rows + 2, 0));
	for (int i = 0; above == MPI_PROC_NULL && i < cols + 2; i++)
		now[i] = next[i] = 1;
}

static void relax(int top, int bottom, int left, int right)
{
	for (int row = top; row <= bottom; row++) {
		const double *north = now + AT(row - 1, 0), *here = now + AT(row, 0), *south = now + AT(row + 1, 0);
		double *out = next + AT(row, 0);
		for (int col = left; col <= right; col++)
			out[col] = 0.25 * (north[col] + south[col] + here[col - 1] + here[col + 1]);
	}
}

static void step(void)
{
	MPI_Request pending[8];
	double start = MPI_Wtime();
	for (int i = 0; i < 4; i++) {
		struct side s = sides[i];
		MPI_Irecv(now + s.halo, 1, s.shape, s.peer, 0, MPI_COMM_WORLD, &pending[2 * i]);
		MPI_Isend(now + s.edge, 1, s.shape, s.peer, 0, MPI_COMM_WORLD, &pending[2 * i + 1]);
	}
	communication += MPI_Wtime() - start;

	relax(2, rows - 1, 2, cols - 1);

	start = MPI_Wtime();
	MPI_Waitall(8, pending, MPI_STATUSES_IGNORE);
	communication += MPI_Wtime() - start;

	relax(1, 1, 1, cols);
	relax(rows, rows, 1, cols);
	relax(2, rows - 1, 1, 1);
	relax(2, rows - 1, cols, cols);
	double *old = now;
	now = next;
	next = old;
}

int main(int argc, char **argv)
{
	join(&argc, &argv, 2, "heat N STEPS");
	int n = atoi(argv[1]), steps = atoi(argv[2]);
	make_tile(n);

	MPI_Barrier(MPI_COMM_WORLD);
	double start = MPI_Wtime();
	for (int i = 0; i < steps; i++)
		step();
	double total = MPI_Wtime() - start, mine = 0, sum;

	for (int row = 1; row <= rows; row++)
		for (int col = 1; col <= cols; col++)
			mine += now[AT(row, col)];
	MPI_Reduce(&mine, &sum, 1, MPI_DOUBLE, MPI_SUM, 0, MPI_COMM_WORLD);
	if (rank == 0) {
		printf("heat: %dx%d cells, %d steps: mean temperature %.9f\n", n, n, steps, sum / n / n);
		print_times(total);
	}
	MPI_Finalize();
	return 0;
}
