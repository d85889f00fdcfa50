package main

import (
	"math"
	"math/rand/v2"
)

// A matrix has a row for each sample.
type matrix struct {
	rows, cols int
	cells      []float64
}

func newMatrix(rows, cols int) matrix { return matrix{rows, cols, make([]float64, rows*cols)} }

func (m *matrix) row(i int) []float64 { return m.cells[i*m.cols:][:m.cols] }

// uniform returns element i of a random sequence of numbers from -1 to 1, which every run shares.
func uniform(sequence, i int) float64 {
	return float64(rand.NewPCG(uint64(sequence), uint64(i)).Uint64()>>11)/(1<<52) - 1
}

// A layer gives, for each of its units, the softsign of a weighted sum of its inputs and a
// bias. The softsign of x is x/(1+|x|).
type layer struct {
	// Each unit has a row of weights, with one for each input and then the bias. The gradient
	// has the same layout, and its cells are one slice so that one collective can sum them.
	weights, gradient matrix
	// The layer's inputs are the outputs of the one before, and so are their slopes: the
	// derivatives of the loss with respect to them.
	in, inSlopes, out, outSlopes matrix
}

type network []*layer

// newNetwork returns a network for these inputs, with so many units in each layer. The
// weights are random, but the same on every rank.
func newNetwork(in matrix, units ...int) (net network) {
	inSlopes := newMatrix(in.rows, in.cols)
	for depth, n := range units {
		l := &layer{
			weights: newMatrix(n, in.cols+1), gradient: newMatrix(n, in.cols+1),
			in: in, inSlopes: inSlopes, out: newMatrix(in.rows, n), outSlopes: newMatrix(in.rows, n),
		}
		for i := range l.weights.cells {
			l.weights.cells[i] = 2 * uniform(depth+1, i) / math.Sqrt(float64(in.cols))
		}
		net, in, inSlopes = append(net, l), l.out, l.outSlopes
	}
	return net
}

// forward returns the sum of the squared errors of a network with one output, and sets the
// slopes of that output.
func (net network) forward(want []float64) (loss float64) {
	for _, l := range net {
		l.forward()
	}
	last := net[len(net)-1]
	for sample, out := range last.out.cells {
		miss := out - want[sample]
		loss, last.outSlopes.cells[sample] = loss+miss*miss, 2*miss
	}
	return loss
}

// descend moves every weight against its gradient.
func (net network) descend(rate float64) {
	for _, l := range net {
		weights := l.weights.cells[:len(l.gradient.cells)]
		for i, slope := range l.gradient.cells {
			weights[i] -= rate * slope
		}
	}
}

func (l *layer) forward() {
	for sample := range l.in.rows {
		activate(l.out.row(sample), l.in.row(sample), l.weights.cells)
	}
}

// activate computes the outputs for one sample.
func activate(out, in, weights []float64) {
	for unit := range out {
		row := weights[:len(in)+1]
		sum := row[len(in)]
		for i, x := range in {
			sum += row[i] * x
		}
		out[unit], weights = sum/(1+math.Abs(sum)), weights[len(row):]
	}
}

// backward sets the gradient, summed over this rank's samples, and the slopes of the inputs.
func (l *layer) backward() {
	clear(l.gradient.cells)
	clear(l.inSlopes.cells)
	for sample := range l.in.rows {
		in, inSlopes, outSlopes := l.in.row(sample), l.inSlopes.row(sample), l.outSlopes.row(sample)
		for unit, out := range l.out.row(sample) {
			rest := 1 - math.Abs(out) // Its square is the derivative of softsign.
			slope := outSlopes[unit] * rest * rest
			gradient, weights := l.gradient.row(unit), l.weights.row(unit)
			gradient[len(in)] += slope
			gradient, weights, inSlopes = gradient[:len(in)], weights[:len(in)], inSlopes[:len(in)]
			for i, x := range in {
				gradient[i] += slope * x
				inSlopes[i] += slope * weights[i]
			}
		}
	}
}
