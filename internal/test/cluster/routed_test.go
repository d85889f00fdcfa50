//go:build launchers

package cluster

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

// routedHosts are network namespaces, each joined to one router by its interface eth0. On a
// bridge, hundreds of them would overflow the table of neighbors, which all namespaces share.
type routedHosts []routedHost

type routedHost struct {
	name, address string
	dir           string // holds the files that it has in place of those of /etc
}

func newRoutedHosts(t *testing.T, count int) routedHosts {
	router := fmt.Sprint("router", hostsMade.Add(1))
	hosts := make(routedHosts, count)
	add, remove, links := "netns add "+router+"\n", "netns delete "+router+"\n", ""
	subnet := func(i int) string { return fmt.Sprintf("198.%d.%d", 18+i/256, i%256) }
	for i := range hosts {
		h := routedHost{name: fmt.Sprintf("%s-host%d", router, i), address: subnet(i) + ".2", dir: t.TempDir()}
		h.write(t, "resolv.conf", "nameserver 127.0.0.1\n") // Nothing listens there.
		h.write(t, "hosts", "")
		hosts[i], add, remove = h, add+"netns add "+h.name+"\n", remove+"netns delete "+h.name+"\n"
		links += fmt.Sprintf("link add name to%d up type veth peer name eth0 netns %s\naddress add %s.1/24 dev to%[1]d\n", i, h.name, subnet(i))
	}
	ipBatch(t, add)
	t.Cleanup(func() { ipBatch(t, remove) })
	ipBatch(t, links, "-n", router)
	launcher{"ip", "netns", "exec", router}.succeeds(t, "sh", "-c", "echo 1 >/proc/sys/net/ipv4/ip_forward")
	for i, h := range hosts {
		const script = "link set lo up\nlink set eth0 up\naddress add %s/24 dev eth0\nroute add default via %s.1\n"
		ipBatch(t, fmt.Sprintf(script, h.address, subnet(i)), "-n", h.name)
	}
	return hosts
}

func ipBatch(t *testing.T, script string, flags ...string) {
	cmd := exec.Command("ip", append(flags, "-batch", "-")...)
	cmd.Stdin = strings.NewReader(script)
	output, err := cmd.CombinedOutput()
	require.NoError(t, err, "%s", output)
}

func (h routedHost) renameInterface(t *testing.T, name string) {
	gateway := strings.TrimSuffix(h.address, "2") + "1"
	ipBatch(t, fmt.Sprintf("link set eth0 down\nlink set eth0 name %s up\nroute add default via %s\n", name, gateway), "-n", h.name)
}

// write replaces one of the host's files in /etc, also for the processes that run already.
func (h routedHost) write(t *testing.T, name, text string) {
	require.NoError(t, os.WriteFile(filepath.Join(h.dir, name), []byte(text), 0o600))
}

// enter runs a program in the host's network namespace.
func (h routedHost) enter() launcher { return launcher{"nsenter", "--net=/run/netns/" + h.name} }

// enterWithNames also gives it the host's name, and the host's own view of names.
func (h routedHost) enterWithNames() launcher {
	const script = `hostname "$0" && mount --bind "$1/hosts" /etc/hosts && mount --bind "$1/resolv.conf" /etc/resolv.conf && shift && exec "$@"`
	return append(h.enter(), "unshare", "--uts", "--mount", "sh", "-c", script, h.name, h.dir)
}
