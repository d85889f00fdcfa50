//go:build launchers

package containers

import (
	"os"
	"regexp"
	"testing"

	"github.com/stretchr/testify/require"
)

// applyAsTheManualSays passes the manifest through a filter on its way to the API server.
func (n namespace) applyAsTheManualSays(t *testing.T, filter string) {
	manual, err := os.ReadFile("../../../docs/kubernetes.md")
	require.NoError(t, err)
	line := regexp.MustCompile(`(?m)^(.*envsubst.*) \| (kubectl .*)$`).FindStringSubmatch(string(manual))
	require.NotNil(t, line, "the manual has no command that applies the manifest")
	run(t, "env", "--chdir", examples, "IMAGE=localhost/cg", "bash", "-o", "pipefail", "-c",
		line[1]+" | "+filter+" | "+line[2]+" --namespace "+string(n))
}

func (n namespace) awaitJob(t *testing.T, condition string) {
	run(t, n.kubectl("wait", "job/cg", "--for=condition="+condition, "--timeout="+hangTimeout.String())...)
}

func TestTheJobCompletes(t *testing.T) {
	t.Parallel()
	n := newNamespace(t, "completes")
	n.applyAsTheManualSays(t, "cat")
	pods, containers := n.runPods(t)
	require.Equal(t, "localhost/cg", pods[0].Spec.Containers[0].Image)
	requireAnswer(t, containers)
	require.Contains(t, containers[0].output.String(), "on 4 ranks", "the pod of index 0 is rank 0")
	for _, p := range pods {
		n.setStatus(t, p, `{"phase": "Succeeded"}`)
	}
	n.awaitJob(t, "Complete")
}

func TestAnEvictedPodEndsTheOthersAndFailsTheJob(t *testing.T) {
	t.Parallel()
	n := newNamespace(t, "evicted")
	const forMinutes = `sed 's/args: .*/args: ["-n", "2000", "-tol", "0", "-iters", "1000000"]/'`
	n.applyAsTheManualSays(t, forMinutes)
	pods, containers := n.runPods(t)
	const evicted = 2
	waitUntil(t, "the ranks compute", func() bool { return containers[evicted].isPastInit(t) })
	containers[evicted].terminate(t)
	for i, c := range containers {
		require.Positive(t, c.wait(), "%s", &c.output)
		if i != evicted {
			require.Contains(t, c.output.String(), "rank 2 ended without calling Close")
		}
	}
	n.setStatus(t, pods[evicted], `{"phase": "Failed"}`)
	n.awaitJob(t, "Failed")
}

func TestTheManifestHoldsNoTokenThatWorks(t *testing.T) {
	t.Parallel()
	n := newNamespace(t, "unchanged")
	run(t, n.kubectl("apply", "--filename", examples+"/kubernetes.yaml")...)
	_, containers := n.runPods(t)
	for _, c := range containers {
		require.Equal(t, 1, c.wait(), "%s", &c.output)
		require.Contains(t, c.output.String(), "needs 32 or more")
	}
}
