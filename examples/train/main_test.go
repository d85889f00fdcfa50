package main

import (
	"context"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/weft-hpc/weft/mpi"
	"github.com/weft-hpc/weft/mpi/mpitest"
)

var units = []int{5, 4, 1}

func allWeights(net network) []float64 {
	return slices.Concat(net[0].weights.cells, net[1].weights.cells, net[2].weights.cells)
}

// serial trains on all the samples at once. It finds the gradient by finite differences, and
// so checks the backward pass too.
func serial(samples, steps int) (net network, before, after float64) {
	const h = 1e-6
	points, heights := generate(0, samples)
	net = newNetwork(points, units...)
	loss := func() float64 { return net.forward(heights) / float64(samples) }
	before = loss()
	for range steps {
		for _, l := range net {
			weights := l.weights.cells
			for i, w := range weights {
				weights[i] = w + h
				above := loss()
				weights[i] = w - h
				l.gradient.cells[i], weights[i] = (above-loss())/(2*h), w
			}
		}
		net.descend(learningRate)
	}
	return net, before, loss()
}

func TestRanksLearnWhatASerialRunDoes(t *testing.T) {
	const steps = 30
	for _, samples := range []int{5, 61} { // fewer than the ranks, and shares of uneven sizes
		want, before, after := serial(samples, steps)
		assert.Less(t, after, before/2)
		for _, size := range []int{1, 3, 8} {
			learned := make([][]float64, size)
			mpitest.Run(t, size, func(ctx context.Context, world *mpi.Comm) error {
				r, err := train(ctx, world, samples, steps, units...)
				assert.InDelta(t, after, r.loss, 1e-7)
				learned[world.Rank()] = allWeights(r.net)
				return err
			})
			assert.InDeltaSlice(t, allWeights(want), learned[0], 1e-7)
			assert.Equal(t, slices.Repeat(learned[:1], size), learned, "the ranks' copies differ")
		}
	}
}
