// Package ofi is a thin shim over libfabric's reliable datagram endpoints. It is not
// offered to programs, and may change in any release.
//
// Each method names the C call that it makes, and decides nothing.
//
// The library is loaded by [Load], not linked, so a program that never uses it pays
// nothing for it and runs where it is missing. Loading it leaves the process's
// signal handling alone, and on amd64 and arm64 no child process inherits its sockets.
//
// The caller serialises all calls on one [Endpoint] and its regions. Memory lent to
// an operation must be pinned, or outside Go's heap, until the operation completes.
// Without cgo the package is empty.
package ofi
