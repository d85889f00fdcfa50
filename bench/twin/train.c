/*
 * The C twin of examples/train: the same samples, network, reductions and arithmetic.
 *
 *	mpirun -n 2 train N WIDTH STEPS
 */
#include <math.h>
#include <string.h>

#include "example.h"

#define LAYERS 3

static const double learning_rate = 0.3;

static struct layer {
	size_t inputs, units;
	double *weights, *gradient, *in, *in_slopes, *out, *out_slopes;
} net[LAYERS];

static size_t samples; /* of this rank */
static double *heights;

static double uniform(int sequence, size_t i)
{
	return (double)(first_random(sequence, i) >> 11) / 0x1p52 - 1;
}

static size_t weights_of(const struct layer *l)
{
	return l->units * (l->inputs + 1);
}

static double *generate(size_t first)
{
	double *points = zeros(2 * samples);
	heights = zeros(samples);
	for (size_t i = 0; i < samples; i++) {
		double x = points[2 * i] = uniform(0, 2 * (first + i)), y = points[2 * i + 1] = uniform(0, 2 * (first + i) + 1);
		heights[i] = sin(2 * x) * cos(2 * y);
	}
	return points;
}

static void make_network(double *in, size_t width)
{
	size_t inputs = 2;
	double *in_slopes = zeros(inputs * samples);
	for (int depth = 0; depth < LAYERS; depth++) {
		struct layer *l = &net[depth];
		*l = (struct layer){.inputs = inputs, .units = depth < LAYERS - 1 ? width : 1, .in = in, .in_slopes = in_slopes};
		l->weights = zeros(weights_of(l));
		l->gradient = zeros(weights_of(l));
		for (size_t i = 0; i < weights_of(l); i++)
			l->weights[i] = 2 * uniform(depth + 1, i) / sqrt(inputs);
		inputs = l->units;
		in = l->out = zeros(inputs * samples);
		in_slopes = l->out_slopes = zeros(inputs * samples);
	}
}

static void forward_layer(struct layer l)
{
	for (size_t sample = 0; sample < samples; sample++) {
		const double *in = l.in + sample * l.inputs, *row = l.weights;
		for (size_t unit = 0; unit < l.units; unit++, row += l.inputs + 1) {
			double sum = row[l.inputs];
			for (size_t i = 0; i < l.inputs; i++)
				sum += row[i] * in[i];
			l.out[sample * l.units + unit] = sum / (1 + fabs(sum));
		}
	}
}

static double forward(void)
{
	for (int depth = 0; depth < LAYERS; depth++)
		forward_layer(net[depth]);
	double loss = 0;
	for (size_t sample = 0; sample < samples; sample++) {
		double miss = net[LAYERS - 1].out[sample] - heights[sample];
		loss += miss * miss;
		net[LAYERS - 1].out_slopes[sample] = 2 * miss;
	}
	return loss;
}

static void backward(struct layer l)
{
	memset(l.gradient, 0, weights_of(&l) * sizeof(double));
	memset(l.in_slopes, 0, samples * l.inputs * sizeof(double));
	for (size_t sample = 0; sample < samples; sample++) {
		const double *in = l.in + sample * l.inputs;
		double *in_slopes = l.in_slopes + sample * l.inputs;
		for (size_t unit = 0; unit < l.units; unit++) {
			double rest = 1 - fabs(l.out[sample * l.units + unit]), slope = l.out_slopes[sample * l.units + unit] * rest * rest;
			double *gradient = l.gradient + unit * (l.inputs + 1), *weights = l.weights + unit * (l.inputs + 1);
			gradient[l.inputs] += slope;
			for (size_t i = 0; i < l.inputs; i++) {
				gradient[i] += slope * in[i];
				in_slopes[i] += slope * weights[i];
			}
		}
	}
}

static void step(double rate)
{
	MPI_Request pending[LAYERS];
	forward();
	for (int depth = LAYERS - 1; depth >= 0; depth--) {
		struct layer *l = &net[depth];
		backward(*l);
		double start = MPI_Wtime();
		MPI_Iallreduce(MPI_IN_PLACE, l->gradient, weights_of(l), MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD, &pending[depth]);
		communication += MPI_Wtime() - start;
	}
	double start = MPI_Wtime();
	MPI_Waitall(LAYERS, pending, MPI_STATUSES_IGNORE);
	communication += MPI_Wtime() - start;
	for (struct layer *l = net; l < net + LAYERS; l++)
		for (size_t i = 0; i < weights_of(l); i++)
			l->weights[i] -= rate * l->gradient[i];
}

int main(int argc, char **argv)
{
	join(&argc, &argv, 3, "train N WIDTH STEPS");
	size_t n = atoi(argv[1]), first = n * rank / ranks;
	int steps = atoi(argv[3]);
	samples = n * (rank + 1) / ranks - first;
	make_network(generate(first), atoi(argv[2]));

	MPI_Barrier(MPI_COMM_WORLD);
	double start = MPI_Wtime();
	for (int i = 0; i < steps; i++)
		step(learning_rate / n);
	double total = MPI_Wtime() - start, loss = forward() / n;

	MPI_Allreduce(MPI_IN_PLACE, &loss, 1, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD);
	if (rank == 0) {
		printf("train: %zu samples, %d steps: mean squared error %.6f\n", n, steps, loss);
		print_times(total);
	}
	MPI_Finalize();
	return 0;
}
