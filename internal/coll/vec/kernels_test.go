//go:build (amd64 || arm64) && !purego

package vec

import (
	"reflect"
	"testing"

	"github.com/stretchr/testify/require"
)

// Without this test, the others would pass if no kernel ever ran.
func TestEveryOperationHasAKernelForEveryKind(t *testing.T) {
	require.True(t, canRunKernels(), "this processor lacks AVX2, so it cannot test the kernels; use -tags purego")
	lastKind := [operations]reflect.Kind{
		sum: reflect.Complex128, prod: reflect.Complex128,
		minimum: reflect.Float64, maximum: reflect.Float64, minLoc: reflect.Float64, maxLoc: reflect.Float64,
		and: reflect.Uintptr, or: reflect.Uintptr, xor: reflect.Uintptr,
	}
	var acc, in [128 + 15]byte
	for op, last := range lastKind {
		for kind := reflect.Int; kind <= last; kind++ {
			require.Equal(t, 128, kernels[op][kind](&acc[0], &in[0], len(acc)), "operation %d on %v", op, kind)
		}
	}
	type metres float32
	rest, _ := vector[metres](sum, make([]metres, 35), make([]metres, 35))
	require.Len(t, rest, 3)
}
