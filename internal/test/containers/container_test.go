//go:build launchers

package containers

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

const (
	// hangTimeout only guards against hangs.
	hangTimeout = 2 * time.Minute

	examples = "../../../examples/containers"
)

// ci/kubernetes makes these.
const (
	image      = "/run/image"
	bridge     = "pods"
	nameServer = "198.18.0.1"
)

func command(t *testing.T, argv ...string) *exec.Cmd {
	ctx, cancel := context.WithTimeout(t.Context(), hangTimeout)
	t.Cleanup(cancel)
	cmd := exec.CommandContext(ctx, argv[0], argv[1:]...)
	cmd.WaitDelay = 10 * time.Second
	return cmd
}

// run returns the standard output of a command that must succeed.
func run(t *testing.T, argv ...string) string {
	t.Helper()
	var stderr strings.Builder
	cmd := command(t, argv...)
	cmd.Stderr = &stderr
	output, err := cmd.Output()
	require.NoError(t, err, "%s\n%s%s", cmd, output, &stderr)
	return string(output)
}

// decode returns what a command prints as JSON.
func decode[T any](t *testing.T, argv ...string) (v T) {
	t.Helper()
	require.NoError(t, json.Unmarshal([]byte(run(t, argv...)), &v))
	return v
}

// waitUntil calls done on the test's own goroutine, so that it may fail the test.
func waitUntil(t *testing.T, what string, done func() bool) {
	t.Helper()
	for start := time.Now(); !done(); time.Sleep(200 * time.Millisecond) {
		require.Less(t, time.Since(start), hangTimeout, "gave up waiting until %s", what)
	}
}

// A container is a copy of the image's files, and a network namespace on the bridge.
type container struct {
	root, namespace, address string

	cmd    *exec.Cmd
	output strings.Builder
}

var containersMade atomic.Int32

func newContainer(t *testing.T) *container {
	host := 1 + containersMade.Add(1)
	c := &container{root: filepath.Join(t.TempDir(), "root"), namespace: fmt.Sprint("host", host), address: fmt.Sprint("198.18.0.", host)}
	const script = `cp -a "$1/root" "$2" && mkdir "$2/proc"
		ip netns add $3
		ip link add name $3 master $5 up type veth peer name eth0 netns $3
		ip -n $3 address add $4/24 dev eth0
		ip -n $3 link set eth0 up
		ip -n $3 link set lo up`
	run(t, "sh", "-ec", script, "sh", image, c.root, c.namespace, c.address, bridge)
	return c
}

// write adds a file, which any user may read.
func (c *container) write(t *testing.T, path, text string) {
	path = filepath.Join(c.root, path)
	require.NoError(t, os.MkdirAll(filepath.Dir(path), 0o755))
	require.NoError(t, os.WriteFile(path, []byte(text), 0o644))
}

// start runs the image's entry point, with no variables but those in env.
func (c *container) start(t *testing.T, hostname string, env, args []string) {
	config := decode[struct {
		OCIv1 struct {
			Config struct {
				User       string
				Entrypoint []string
			}
		}
	}](t, "cat", image+"/inspect.json").OCIv1.Config
	user, group, _ := strings.Cut(config.User, ":")
	require.Regexp(t, `^[1-9]\d*$`, user, "runAsNonRoot needs a user's number in the image")
	const script = `hostname "$1" && mount --bind -o ro "$2" "$2" && shift 2 && exec env -i "$@"`
	c.cmd = command(t, slices.Concat(
		[]string{"nsenter", "--net=/run/netns/" + c.namespace, "unshare", "--uts", "--ipc", "--mount", "sh", "-c", script, "sh", hostname, c.root},
		env,
		[]string{"unshare", "--pid", "--fork", "--kill-child", "--root", c.root, "--mount-proc", "--setuid", user, "--setgid", group},
		config.Entrypoint, args)...)
	c.cmd.Stdout, c.cmd.Stderr = &c.output, &c.output
	require.NoError(t, c.cmd.Start())
}

// wait returns the exit status, which is -1 if the container hung.
func (c *container) wait() int {
	_ = c.cmd.Wait()
	return c.cmd.ProcessState.ExitCode()
}

// terminate sends SIGTERM to the container's process 1.
func (c *container) terminate(t *testing.T) {
	pid, err := strconv.Atoi(strings.TrimSpace(run(t, "pgrep", "--parent", strconv.Itoa(c.cmd.Process.Pid))))
	require.NoError(t, err)
	require.NoError(t, syscall.Kill(pid, syscall.SIGTERM))
}

// isPastInit reports whether 100 kB or more have come on one of the container's connections.
func (c *container) isPastInit(t *testing.T) bool {
	return regexp.MustCompile(`bytes_received:\d{6}`).MatchString(run(t, "ss", "--net", c.namespace, "--tcp", "--info", "--numeric"))
}

// requireAnswer waits for four containers. All must succeed, and between them print just what cg prints alone.
func requireAnswer(t *testing.T, containers []*container) {
	t.Helper()
	var output string
	for _, c := range containers {
		require.Zero(t, c.wait(), "%s", &c.output)
		output += c.output.String()
	}
	require.Equal(t, strings.Replace(run(t, image+"/root/cg"), "on 1 ranks", "on 4 ranks", 1), output)
}
