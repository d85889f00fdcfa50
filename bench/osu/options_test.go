package osu

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestDefaultsAreOSUs(t *testing.T) {
	for _, c := range []struct {
		name         string
		sizes        int
		small, large counts
	}{
		{"latency", 23, counts{100, 10000}, counts{10, 1000}},
		{"bw", 23, counts{10, 100}, counts{2, 20}},
		{"allreduce", 21, counts{100, 1000}, counts{10, 100}},
	} {
		b, err := New(c.name, Options{})
		require.NoError(t, err)
		require.Len(t, b.sizes, c.sizes)
		for i, size := range b.sizes {
			assert.Equal(t, 1<<i, size)
		}
		assert.Equal(t, []counts{c.small, c.large}, []counts{b.countsFor(8192), b.countsFor(8193)})
		assert.Equal(t, []int{64, 1}, []int{b.window, b.slots})
	}
}

func TestSizesDoubleFromTheMinimum(t *testing.T) {
	for text, want := range map[string][]int{
		"4":             {1, 2, 4},
		":5":            {1, 2, 4},
		"0:2":           {0, 1, 2},
		"100:400":       {100, 200, 400},
		" 1k : 2 KiB ":  {1024, 2048},
		"2M:":           {2 << 20, 4 << 20},
		"65536:65536":   {65536},
		"8MiB:16777216": {8 << 20, 16 << 20},
	} {
		b, err := New("latency", Options{Sizes: text})
		require.NoError(t, err, text)
		assert.Equal(t, want, b.sizes, text)
	}
}

func TestOptionsMeanTheSameHoweverTyped(t *testing.T) {
	b, err := New(" OSU_MBW-MR ", Options{Iterations: " 7", Warmup: "0", Window: "5 ", Buffers: "Multiple", Memory: []string{"h", "H"}})
	require.NoError(t, err)
	assert.Equal(t, []any{messageRate, counts{0, 7}, 5}, []any{b.kind, b.countsFor(1 << 20), b.slots})

	for text, want := range map[string][]int{"4": {1, 4}, "3:5": {3, 5}} {
		b, err := New("latency_mt", Options{Threads: text})
		require.NoError(t, err)
		assert.Equal(t, want, []int{b.senders, b.receivers})
	}
}

func TestBadOptionsNameTheCauseAndTheCure(t *testing.T) {
	_, err := New("latncy", Options{})
	assert.ErrorContains(t, err, `unknown benchmark "latncy": choose from latency, bw, bibw`)

	for want, o := range map[string]Options{
		`-m "64:8" is backwards`:                    {Sizes: "64:8"},
		`-m "8M:" is backwards`:                     {Sizes: "8M:"},
		`-m "big" is not [MIN:]MAX`:                 {Sizes: "big"},
		`-m "-1:8" is not [MIN:]MAX`:                {Sizes: "-1:8"},
		`-m "1:2:3" is not [MIN:]MAX`:               {Sizes: "1:2:3"},
		`-m "1000T" is too large for memory`:        {Sizes: "1000T"},
		`-i "0": give a whole number from 1`:        {Iterations: "0"},
		`-i "99999999999": give a whole number`:     {Iterations: "99999999999"},
		`-x "-1": give a whole number from 0`:       {Warmup: "-1"},
		`-W "0": give a whole number from 1`:        {Window: "0"},
		`-t "x": give a whole number from 1 to 102`: {Threads: "2:x"},
		`-b "many": choose single or multiple`:      {Buffers: "many"},
		`weft sends only from host memory`:          {Memory: []string{"D", "D"}},
		`unexpected argument "H"`:                   {Memory: []string{"H", "H", "H"}},
		`unexpected argument "bw"`:                  {Memory: []string{"bw"}},
	} {
		_, err := New("bw", o)
		assert.ErrorContains(t, err, want)
	}
}
