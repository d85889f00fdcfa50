/*
 * The C twin of examples/bfs: the same graph, blocks and levels. MPI has no sparse all-to-all,
 * so the ranks swap counts and then send the lists that are not empty.
 *
 *	mpirun -n 2 bfs N DEGREE ROUNDS
 */
#include "example.h"

static const int64_t reach = 100, long_edge_odds = 1000, unreached = -1;

static int64_t vertices, degree, block, first, owned, *distances, reached, levels;
static struct list frontier, arrived, *by_owner;
static int *send_counts, *counts;
static MPI_Request *pending;

static int64_t target(int64_t vertex, int64_t edge)
{
	uint64_t random = first_random(vertex, edge);
	int64_t length = (uint32_t)random, place = random >> 32;
	if (length % long_edge_odds == 0)
		return place % vertices;
	return (vertex + place % (2 * reach + 1) + reach * (vertices - 1)) % vertices;
}

static void visit(struct list l)
{
	for (size_t i = 0; i < l.length; i++) {
		if (distances[l.at[i] - first] == unreached) {
			distances[l.at[i] - first] = levels;
			append(&frontier, l.at[i]);
		}
	}
}

static void expand(void)
{
	for (size_t i = 0; i < frontier.length; i++) {
		for (int64_t edge = 0; edge < degree; edge++) {
			int64_t to = target(frontier.at[i], edge);
			append(&by_owner[to / block], to);
		}
	}
	frontier.length = 0;
}

static void exchange(void)
{
	visit(by_owner[rank]);
	for (int owner = 0; owner < ranks; owner++) {
		send_counts[owner] = owner == rank ? 0 : by_owner[owner].length;
		by_owner[owner].length = 0;
	}
	double start = MPI_Wtime();
	MPI_Alltoall(send_counts, 1, MPI_INT, counts, 1, MPI_INT, MPI_COMM_WORLD);
	size_t total = 0, at = 0;
	for (int peer = 0; peer < ranks; peer++)
		total += counts[peer];
	resize(&arrived, total);
	int started = 0;
	for (int peer = 0; peer < ranks; at += counts[peer++]) {
		if (counts[peer])
			MPI_Irecv(arrived.at + at, counts[peer], MPI_UINT64_T, peer, 0, MPI_COMM_WORLD, &pending[started++]);
		if (send_counts[peer])
			MPI_Isend(by_owner[peer].at, send_counts[peer], MPI_UINT64_T, peer, 0, MPI_COMM_WORLD, &pending[started++]);
	}
	MPI_Waitall(started, pending, MPI_STATUSES_IGNORE);
	communication += MPI_Wtime() - start;
	visit(arrived);
}

static void search(void)
{
	for (int64_t i = 0; i < owned; i++)
		distances[i] = unreached;
	reached = levels = frontier.length = 0;
	if (rank == 0)
		visit((struct list){.at = (uint64_t[]){0}, .length = 1});
	for (;;) {
		int64_t mine = frontier.length, found;
		double start = MPI_Wtime();
		MPI_Allreduce(&mine, &found, 1, MPI_INT64_T, MPI_SUM, MPI_COMM_WORLD);
		communication += MPI_Wtime() - start;
		if (found == 0)
			return;
		reached += found;
		levels++;
		expand();
		exchange();
	}
}

int main(int argc, char **argv)
{
	join(&argc, &argv, 3, "bfs N DEGREE ROUNDS");
	vertices = atoi(argv[1]);
	degree = atoi(argv[2]);
	int rounds = atoi(argv[3]);
	block = (vertices + ranks - 1) / ranks;
	first = rank * block < vertices ? rank * block : vertices;
	owned = first + block < vertices ? block : vertices - first;
	distances = NEW(int64_t, owned);
	by_owner = NEW(struct list, ranks);
	send_counts = NEW(int, ranks);
	counts = NEW(int, ranks);
	pending = NEW(MPI_Request, 2 * ranks);

	MPI_Barrier(MPI_COMM_WORLD);
	double start = MPI_Wtime();
	for (int i = 0; i < rounds; i++)
		search();
	double total = MPI_Wtime() - start;

	if (rank == 0) {
		printf("bfs: %ld of %ld vertices reached, in %ld levels\n", (long)reached, (long)vertices, (long)levels);
		print_times(total);
	}
	MPI_Finalize();
	return 0;
}
