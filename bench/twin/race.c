/*
 * The C twin of bench/race, where each workload is described.
 *
 *	mpirun -n 2 race [-ms N] [-from DIR] latency:8 bw:1048576:written ...
 */
#include <pthread.h>
#include <stdatomic.h>
#include <sys/resource.h>

#include "buffers.h"

#define WORLD MPI_COMM_WORLD

enum { WINDOW = 64, STEP_HALO_BYTES = 1000, WALK_BYTES = 4 << 20 };
enum { THREAD_TRIPS = 50, THREAD_ITERATIONS = 3, MATRIX_WIDTH = 16, LINE = 64 };

static int left, right, thread_level;
static char signal_byte;

static void barrier(void) { MPI_Barrier(WORLD); }

static double max_over_ranks(double value)
{
	double max;
	MPI_Allreduce(&value, &max, 1, MPI_DOUBLE, MPI_MAX, WORLD);
	return max;
}

static void prepare_pair(MPI_Datatype element, int n, size_t out_bytes, size_t in_bytes)
{
	if (ranks != 2)
		die("this workload needs 2 ranks, and the job has %d", ranks);
	prepare(element, n, out_bytes, in_bytes);
}

static void send_bytes(const void *p, int n, int tag) { MPI_Send(p, n, MPI_BYTE, peer, tag, WORLD); }

static void recv_bytes(void *p, int n, int tag) { MPI_Recv(p, n, MPI_BYTE, peer, tag, WORLD, MPI_STATUS_IGNORE); }

static void ping_pong(const void *from, void *into, int n, MPI_Datatype element, int tag)
{
	if (rank == 0) {
		MPI_Send(from, n, element, peer, tag, WORLD);
		MPI_Recv(into, n, element, peer, tag, WORLD, MPI_STATUS_IGNORE);
	} else {
		MPI_Recv(into, n, element, peer, tag, WORLD, MPI_STATUS_IGNORE);
		MPI_Send(from, n, element, peer, tag, WORLD);
	}
}

/* The point-to-point sets. */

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

/* The collective sets. */

static double barriers(int unused) { return per_iteration(barrier); }

static void bcast_iteration(void)
{
	if (rank == root)
		rewrite(out, count);
	MPI_Bcast(rank == root ? out : in, count, MPI_BYTE, root, WORLD);
}

static double bcast(int n)
{
	prepare(MPI_BYTE, n, n, n);
	double us = per_iteration(bcast_iteration);
	if (rank != root)
		expect(in, n, number(root));
	return us;
}

static double verify_from_each(double figure)
{
	for (int i = 0; i < ranks; i++)
		expect(in + (size_t)i * count, count, number(i));
	return figure;
}

static void allgather_iteration(void)
{
	rewrite(out, count);
	MPI_Allgather(out, count, MPI_BYTE, in, count, MPI_BYTE, WORLD);
}

static double allgather(int n)
{
	prepare(MPI_BYTE, n, n, (size_t)n * ranks);
	return verify_from_each(per_iteration(allgather_iteration));
}

static void alltoall_iteration(void)
{
	rewrite(out, (size_t)count * ranks);
	MPI_Alltoall(out, count, MPI_BYTE, in, count, MPI_BYTE, WORLD);
}

static double alltoall(int n)
{
	prepare(MPI_BYTE, n, (size_t)n * ranks, (size_t)n * ranks);
	return verify_from_each(per_iteration(alltoall_iteration));
}

static MPI_Op op;
static int reduced_bytes;

static void reduce_iteration(void)
{
	rewrite(out, reduced_bytes);
	MPI_Reduce(out, in, count, type, op, root, WORLD);
}

static void allreduce_iteration(void)
{
	rewrite(out, reduced_bytes);
	MPI_Allreduce(out, in, count, type, op, WORLD);
}

static double reduction(void (*iterate)(void), MPI_Datatype element, MPI_Op operation, int n)
{
	prepare(element, n, n, n);
	op = operation;
	reduced_bytes = n;
	double us = per_iteration(iterate), want = 0;
	for (int i = 0; i < ranks; i++)
		want = op == MPI_SUM ? want + number(i) : want > number(i) ? want : number(i);
	if (rank == root || iterate == allreduce_iteration)
		expect(in, count, want);
	return us;
}

static double reduce_int32_sum(int n) { return reduction(reduce_iteration, MPI_INT32_T, MPI_SUM, n); }
static double reduce_int32_max(int n) { return reduction(reduce_iteration, MPI_INT32_T, MPI_MAX, n); }
static double reduce_float64_sum(int n) { return reduction(reduce_iteration, MPI_DOUBLE, MPI_SUM, n); }
static double reduce_float64_max(int n) { return reduction(reduce_iteration, MPI_DOUBLE, MPI_MAX, n); }
static double allreduce_int32_sum(int n) { return reduction(allreduce_iteration, MPI_INT32_T, MPI_SUM, n); }
static double allreduce_int32_max(int n) { return reduction(allreduce_iteration, MPI_INT32_T, MPI_MAX, n); }
static double allreduce_float64_sum(int n) { return reduction(allreduce_iteration, MPI_DOUBLE, MPI_SUM, n); }
static double allreduce_float64_max(int n) { return reduction(allreduce_iteration, MPI_DOUBLE, MPI_MAX, n); }

/* The sets on windows. */

enum { ORIGIN, TARGET };

static MPI_Win win;
static char *part;

/*
 * One passive epoch lasts as long as the window, which is MPI's nearest to having none. Parts are
 * whole pages, as weft's are. MPICH 4.0 misplaces data in a part that follows one of 8 bytes.
 */
static void open_window(size_t bytes)
{
	size_t page = sysconf(_SC_PAGESIZE);
	MPI_Win_allocate((bytes + page - 1) / page * page, 1, MPI_INFO_NULL, WORLD, &part, &win);
	MPI_Win_lock_all(MPI_MODE_NOCHECK, win);
	memset(part, 0, bytes);
	MPI_Win_sync(win);
}

static double close_window(double figure)
{
	MPI_Win_unlock_all(win);
	MPI_Win_free(&win);
	return figure;
}

static void nothing(void) {}

static void (*on_origin(void (*iterate)(void)))(void) { return rank == ORIGIN ? iterate : nothing; }

static void expect_in_part(void)
{
	MPI_Win_sync(win);
	if (rank == TARGET)
		expect(part, count, number(ORIGIN));
}

static void put_iteration(void)
{
	rewrite(out, count);
	MPI_Put(out, count, MPI_BYTE, TARGET, 0, count, MPI_BYTE, win);
	MPI_Win_flush(TARGET, win);
}

static double put(int n)
{
	prepare_pair(MPI_BYTE, n, n, 1);
	open_window(n);
	double us = per_iteration(on_origin(put_iteration));
	expect_in_part();
	return close_window(us);
}

static void get_iteration(void)
{
	MPI_Get(in, count, MPI_BYTE, TARGET, 0, count, MPI_BYTE, win);
	MPI_Win_flush(TARGET, win);
}

static void written_get_iteration(void)
{
	if (rank == TARGET) {
		rewrite(part, count);
		MPI_Win_sync(win);
		send_bytes(&signal_byte, 1, 0);
		recv_bytes(&signal_byte, 1, 0);
	} else {
		recv_bytes(&signal_byte, 1, 0);
		get_iteration();
		send_bytes(&signal_byte, 1, 0);
	}
}

static double get(int n)
{
	prepare_pair(MPI_BYTE, n, 1, n);
	open_window(n);
	fill(part, n);
	MPI_Win_sync(win);
	double us = per_iteration(written ? written_get_iteration : on_origin(get_iteration));
	if (rank == ORIGIN)
		expect(in, n, number(TARGET));
	return close_window(us);
}

static void accumulate_iteration(void)
{
	rewrite(out, count * sizeof(double));
	MPI_Accumulate(out, count, MPI_DOUBLE, TARGET, 0, count, MPI_DOUBLE, MPI_SUM, win);
	MPI_Win_flush(TARGET, win);
}

static double accumulate(int n)
{
	prepare_pair(MPI_DOUBLE, n, n, 1);
	open_window(n);
	double us = per_iteration(on_origin(accumulate_iteration));
	memset(part, 0, count * sizeof(double));
	MPI_Win_sync(win);
	batch(1, on_origin(accumulate_iteration));
	expect_in_part();
	return close_window(us);
}

static int64_t added;

static void open_counter(void)
{
	prepare_pair(MPI_BYTE, 1, 1, 1);
	open_window(sizeof added);
	added = 0;
}

static void add_to_counter(void)
{
	int64_t one = 1, was;
	MPI_Fetch_and_op(&one, &was, MPI_INT64_T, TARGET, 0, MPI_SUM, win);
	MPI_Win_flush(TARGET, win);
	if (was != added++)
		die("the counter was %ld, not %ld", (long)was, (long)added - 1);
}

static double fetch_and_op(int unused)
{
	open_counter();
	return close_window(per_iteration(on_origin(add_to_counter)));
}

static double fetch_and_op_busy(int ms)
{
	open_counter();
	batch(1, on_origin(add_to_counter));
	int64_t before = added;
	double start = now_us();
	for (double now = start; now - start < 1e3 * ms; now = now_us())
		if (rank == ORIGIN)
			add_to_counter();
	return close_window((now_us() - start) / (added > before ? added - before : 1));
}

/* The single rows. */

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

static const struct workload workloads[] = {
	{"latency", latency, "us"},
	{"bw", bw, "us"},
	{"bibw", bibw, "us"},
	{"halo", halo, "us"},
	{"step", step, "us"},
	{"barrier", barriers, "us"},
	{"bcast", bcast, "us"},
	{"allgather", allgather, "us"},
	{"alltoall", alltoall, "us"},
	{"reduce-int32-sum", reduce_int32_sum, "us"},
	{"reduce-int32-max", reduce_int32_max, "us"},
	{"reduce-float64-sum", reduce_float64_sum, "us"},
	{"reduce-float64-max", reduce_float64_max, "us"},
	{"allreduce-int32-sum", allreduce_int32_sum, "us"},
	{"allreduce-int32-max", allreduce_int32_max, "us"},
	{"allreduce-float64-sum", allreduce_float64_sum, "us"},
	{"allreduce-float64-max", allreduce_float64_max, "us"},
	{"put", put, "us"},
	{"get", get, "us"},
	{"accumulate", accumulate, "us"},
	{"fetch-and-op", fetch_and_op, "us"},
	{"fetch-and-op-busy", fetch_and_op_busy, "us"},
	{"deep", deep, "us"},
	{"threads", threads, "us"},
	{"column", column, "us"},
	{"ring", ring, "us"},
	{"first", first, "us"},
	{"write", write_source, "us"},
	{"warm", warm, "us"},
	{"overlap-sleep", overlap_sleep, "%"},
	{"overlap-compute", overlap_compute, "%"},
	{"busy", busy, "us"},
	{"idle", idle, "%"},
	{0},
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
	left = (rank + ranks - 1) % ranks;
	right = (rank + 1) % ranks;
	run_all(workloads, specs);
	MPI_Finalize();
	return 0;
}
