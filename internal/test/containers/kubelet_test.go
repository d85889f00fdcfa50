//go:build launchers

package containers

import (
	"fmt"
	"path"
	"regexp"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
)

// A pod holds those fields of the API's that the tests act on.
type pod struct {
	Metadata struct {
		Name                string
		Labels, Annotations map[string]string
	}
	Spec struct {
		Hostname   string
		Containers []struct {
			Image        string
			Args         []string
			Env          []variable
			VolumeMounts []struct{ Name, MountPath string }
		}
		Volumes []volume
	}
}

type volume struct {
	Name   string
	Secret struct{ SecretName string }
}

type variable struct {
	Name, Value string
	ValueFrom   *struct{ FieldRef struct{ FieldPath string } }
}

var fieldPath = regexp.MustCompile(`^metadata\.(labels|annotations)\['(.*)'\]$`)

func (p pod) valueOf(t *testing.T, v variable) string {
	if v.ValueFrom == nil {
		return v.Value
	}
	field := fieldPath.FindStringSubmatch(v.ValueFrom.FieldRef.FieldPath)
	require.NotNil(t, field, "%s comes from a source that these tests do not know", v.Name)
	if field[1] == "labels" {
		return p.Metadata.Labels[field[2]]
	}
	return p.Metadata.Annotations[field[2]]
}

// A namespace is one of Kubernetes, which admits only pods that keep to its strictest standard.
type namespace string

func newNamespace(t *testing.T, name string) namespace {
	run(t, "kubectl", "create", "namespace", name)
	run(t, "kubectl", "label", "namespace", name, "pod-security.kubernetes.io/enforce=restricted")
	return namespace(name)
}

func (n namespace) kubectl(args ...string) []string {
	return append([]string{"kubectl", "--namespace", string(n)}, args...)
}

// runPods waits until the Job's controller has made all pods, and returns their containers by index.
// It tells the API server of their addresses only once all run, so at first no name resolves.
func (n namespace) runPods(t *testing.T) (pods []pod, containers []*container) {
	job := decode[struct{ Spec struct{ Completions int } }](t, n.kubectl("get", "job", "cg", "--output=json")...)
	waitUntil(t, "the Job has all its pods", func() bool {
		pods = decode[struct{ Items []pod }](t, n.kubectl("get", "pods", "--sort-by=.spec.hostname", "--output=json")...).Items
		return len(pods) == job.Spec.Completions
	})
	for _, p := range pods {
		containers = append(containers, n.start(t, p))
	}
	for i, p := range pods {
		n.setStatus(t, p, fmt.Sprintf(`{"phase": "Running", "podIP": %q, "podIPs": [{"ip": %[1]q}]}`, containers[i].address))
	}
	return pods, containers
}

func (n namespace) start(t *testing.T, p pod) *container {
	require.Len(t, p.Spec.Containers, 1)
	c, spec := newContainer(t), p.Spec.Containers[0]
	const resolver = "nameserver %s\nsearch %s.svc.cluster.local svc.cluster.local cluster.local\noptions ndots:5\n"
	c.write(t, "/etc/resolv.conf", fmt.Sprintf(resolver, nameServer, n))
	for _, mount := range spec.VolumeMounts {
		source := p.Spec.Volumes[slices.IndexFunc(p.Spec.Volumes, func(v volume) bool { return v.Name == mount.Name })]
		secret := decode[struct{ Data map[string][]byte }](t, n.kubectl("get", "secret", source.Secret.SecretName, "--output=json")...)
		for key, value := range secret.Data {
			c.write(t, path.Join(mount.MountPath, key), string(value))
		}
	}
	var env []string
	for _, v := range spec.Env {
		env = append(env, v.Name+"="+p.valueOf(t, v))
	}
	c.start(t, p.Spec.Hostname, env, spec.Args)
	return c
}

func (n namespace) setStatus(t *testing.T, p pod, status string) {
	run(t, n.kubectl("patch", "pod", p.Metadata.Name, "--subresource=status", "--patch", `{"status": `+status+`}`)...)
}
