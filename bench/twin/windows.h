/* The sets on windows. See bench/race/windows.go. */
#ifndef WINDOWS_H
#define WINDOWS_H

#include "pointtopoint.h"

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

#endif
