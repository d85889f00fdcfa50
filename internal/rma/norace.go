//go:build !race

package rma

func noteWrite([]byte) {}
