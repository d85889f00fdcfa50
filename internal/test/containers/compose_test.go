//go:build launchers

package containers

import (
	"crypto/rand"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"
)

type service struct {
	Build       struct{ Context, Dockerfile string }
	Environment map[string]string
	Deploy      struct{ Replicas int }
}

func TestTheComposeFilesContainersMakeOneJob(t *testing.T) {
	t.Parallel()
	services := decode[struct{ Services map[string]service }](t,
		"env", "--chdir", examples, "WEFT_TOKEN="+rand.Text()+rand.Text(), "docker-compose", "config", "--format=json").Services
	var containers []*container
	var hosts string
	serviceOf := map[*container]service{}
	for name, s := range services {
		require.FileExists(t, filepath.Join(s.Build.Context, s.Build.Dockerfile))
		for range max(s.Deploy.Replicas, 1) {
			c := newContainer(t)
			containers, serviceOf[c], hosts = append(containers, c), s, hosts+c.address+" "+name+"\n"
		}
	}
	for _, c := range containers {
		var env []string
		for name, value := range serviceOf[c].Environment {
			env = append(env, name+"="+value)
		}
		c.write(t, "/etc/hosts", hosts)
		c.start(t, c.namespace, env, nil)
	}
	requireAnswer(t, containers)
}
