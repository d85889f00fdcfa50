//go:build cgo

package suite_test

var (
	networks      = []string{"fabric:tcp", "fabric:sockets"}
	twoHosts      = []string{hostsApart, hostsTogether}
	otherNetworks = []string{"fabric-tagged:tcp", "fabric-tagged:sockets", "fabric:net", "fabric:shm"}
)
