//go:build !cgo

package suite_test

var fabrics []string
