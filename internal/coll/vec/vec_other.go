//go:build !amd64 || purego

package vec

func vector[F float](operation, []F, []F) int { return 0 }
