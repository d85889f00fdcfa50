package shm_test

import (
	"testing"

	"github.com/weft-hpc/weft/mtl/mtltest"
	"github.com/weft-hpc/weft/shm"
)

func TestLink(t *testing.T) { mtltest.TestLink(t, shm.Open) }
