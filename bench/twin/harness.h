/*
 * The command line, the buffers and the timing loop that race.c and ofi.c share.
 * They follow bench/race, whose documentation describes them.
 */
#ifndef HARNESS_H
#define HARNESS_H

#include <stdarg.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

enum { MAX_N = 16 << 20 };

/* The including program sets these before run_all, and defines the functions. */
static int rank, ranks, peer;
static void barrier(void);
static double max_over_ranks(double value);

struct workload {
	const char *name;
	double (*measure)(int n);
	const char *unit;
};

static double batch_us = 100e3;
static const char *pipe_dir;

static int root;    /* of the current iteration's collective */
static int written; /* whether the source is written before each use */
static unsigned version;

static _Noreturn void die(const char *format, ...)
{
	va_list args;
	va_start(args, format);
	vfprintf(stderr, format, args);
	va_end(args);
	fputc('\n', stderr);
	exit(1);
}

static double now_us(void)
{
	struct timespec t;
	clock_gettime(CLOCK_MONOTONIC, &t);
	return t.tv_sec * 1e6 + t.tv_nsec / 1e3;
}

/* An arena starts on a page and serves one workload after another. */
struct arena {
	void *start;
	size_t size;
};

static void *reserve(struct arena *a, size_t size)
{
	if (size > a->size) {
		free(a->start);
		for (a->size = 1 << 16; a->size < size;)
			a->size *= 8;
		if (posix_memalign(&a->start, sysconf(_SC_PAGESIZE), a->size))
			die("no memory for %zu bytes", a->size);
	}
	return a->start;
}

/* batch runs iterations back to back, and returns the slowest rank's microseconds. */
static double batch(long iterations, void (*iterate)(void))
{
	barrier();
	double start = now_us();
	for (long i = 0; i < iterations; i++) {
		if (++root == ranks)
			root = 0;
		version += written;
		iterate();
	}
	return max_over_ranks(now_us() - start);
}

/* per_iteration warms up with batches that grow to a quarter of the batch time, and measures a full one. */
static double per_iteration(void (*iterate)(void))
{
	int warmed_up = 0;
	for (long iterations = 1;;) {
		double took = batch(iterations, iterate);
		if (warmed_up && took >= batch_us / 2)
			return took / iterations;
		warmed_up = took >= batch_us / 10;
		double growth = (warmed_up ? batch_us : batch_us / 4) / took;
		iterations = (long)(iterations * (growth < 30 ? growth : 30)) + 1;
	}
}

static double warm(int ms)
{
	for (double start = now_us();;) {
		double elapsed = max_over_ranks(now_us() - start);
		if (elapsed >= 1e3 * ms)
			return elapsed;
	}
}

/* parse_flags returns the arguments that follow the flags. */
static char **parse_flags(char **args)
{
	for (; args[0] && args[0][0] == '-'; args += 2) {
		if (args[1] && !strcmp(args[0], "-ms"))
			batch_us = 1e3 * atof(args[1]);
		else if (args[1] && !strcmp(args[0], "-from"))
			pipe_dir = args[1];
		else
			die("bad flag %s: the flags are -ms N and -from DIR", args[0]);
	}
	return args;
}

static int is_workload(const char *spec, const char *name)
{
	size_t length = strcspn(spec, ":");
	return length == strlen(name) && !strncmp(spec, name, length);
}

/* run leaves its line in stdout's buffer until the turn ends. */
static void run(const struct workload *w, const char *spec)
{
	while (w->name && !is_workload(spec, w->name))
		w++;
	if (!w->name)
		die("unknown workload \"%s\"", spec);
	char *end = strchr(spec, ':');
	long n = end ? strtol(end + 1, &end, 10) : 0;
	written = end && !strcmp(end, ":written");
	if (n < 1 || n > MAX_N || (*end && !written))
		die("workload \"%s\": write %s:N or %s:N:written, with N from 1 to %d", spec, w->name, w->name, MAX_N);
	version++;
	double figure = w->measure(n);
	if (rank == 0)
		printf("%s %.6g %s\n", spec, figure, w->unit);
}

static void end_turn(void)
{
	barrier();
	fflush(stdout);
}

/* run_all runs the turn in specs, then those from this rank's pipe. */
static void run_all(const struct workload *workloads, char **specs)
{
	static char output[1 << 16];
	setvbuf(stdout, output, _IOFBF, sizeof output);
	char path[4096] = "/dev/null", *line = NULL, *rest;
	if (pipe_dir)
		snprintf(path, sizeof path, "%s/%d", pipe_dir, rank);
	FILE *pipe = fopen(path, "r");
	if (!pipe)
		die("cannot open %s", path);
	for (; *specs; specs++)
		run(workloads, *specs);
	end_turn();
	for (size_t size = 0; getline(&line, &size, pipe) > 0; end_turn())
		for (char *spec = strtok_r(line, " \n", &rest); spec; spec = strtok_r(NULL, " \n", &rest))
			run(workloads, spec);
	free(line);
	fclose(pipe);
}

#endif
