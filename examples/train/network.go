package main

import (
	"math"
	"math/rand/v2"
)

// A matrix has a row for each sample.
type matrix [][]float64

func newMatrix(rows, cols int) matrix {
	m, cells := make(matrix, rows), make([]float64, rows*cols)
	for i := range m {
		m[i] = cells[i*cols:][:cols]
	}
	return m
}

// A layer gives, for each of its units, the tanh of a weighted sum of its inputs and a bias.
type layer struct {
	inputs, units int
	// For each unit, weights has one for each input and then the bias. The gradient has the
	// same layout, and is one slice so that one collective can sum it.
	weights, gradient []float64
	in, out           matrix // of the last forward pass
}

type network []*layer

// newNetwork takes the number of inputs and then each layer's units. The weights are
// random, but the same on every rank.
func newNetwork(sizes ...int) (net network) {
	random := rand.New(rand.NewPCG(2, 3))
	for i, units := range sizes[1:] {
		n := units * (sizes[i] + 1)
		l := &layer{inputs: sizes[i], units: units, weights: make([]float64, n), gradient: make([]float64, n)}
		for j := range l.weights {
			l.weights[j] = random.NormFloat64() / math.Sqrt(float64(l.inputs))
		}
		net = append(net, l)
	}
	return net
}

func (net network) forward(values matrix) matrix {
	for _, l := range net {
		values = l.forward(values)
	}
	return values
}

// descend moves every weight against its gradient.
func (net network) descend(rate float64) {
	for _, l := range net {
		for i, slope := range l.gradient {
			l.weights[i] -= rate * slope
		}
	}
}

// of returns one unit's part of the weights or of the gradient.
func (l *layer) of(all []float64, unit int) []float64 { return all[unit*(l.inputs+1):][:l.inputs+1] }

func (l *layer) forward(in matrix) matrix {
	l.in, l.out = in, newMatrix(len(in), l.units)
	for sample, inputs := range in {
		for unit := range l.units {
			weights := l.of(l.weights, unit)
			sum := weights[l.inputs]
			for i, x := range inputs {
				sum += weights[i] * x
			}
			l.out[sample][unit] = math.Tanh(sum)
		}
	}
	return l.out
}

// backward takes the slopes of the loss with respect to the layer's outputs. It sets the
// gradient, summed over this rank's samples, and returns the slopes with respect to the inputs.
func (l *layer) backward(outSlopes matrix) matrix {
	clear(l.gradient)
	inSlopes := newMatrix(len(l.in), l.inputs)
	for sample, inputs := range l.in {
		for unit, out := range l.out[sample] {
			slope := outSlopes[sample][unit] * (1 - out*out)
			weights, gradient := l.of(l.weights, unit), l.of(l.gradient, unit)
			for i, x := range inputs {
				gradient[i] += slope * x
				inSlopes[sample][i] += slope * weights[i]
			}
			gradient[l.inputs] += slope
		}
	}
	return inSlopes
}

// squaredError returns the sum of the squared errors, and its slope with respect to each output.
func squaredError(outputs matrix, want []float64) (sum float64, slopes matrix) {
	slopes = newMatrix(len(outputs), 1)
	for sample, out := range outputs {
		miss := out[0] - want[sample]
		sum, slopes[sample][0] = sum+miss*miss, 2*miss
	}
	return sum, slopes
}
