//go:build !cgo

package suite_test

var networks, twoHosts, otherNetworks []string
