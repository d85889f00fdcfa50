//go:build cgo

package suite_test

var fabrics = []string{"fabric:tcp", "fabric:sockets", "fabric:net", "fabric:shm", "fabric-tagged:tcp", "fabric-tagged:sockets"}
