//go:build !cgo

package suite_test

var networks, otherNetworks []string
