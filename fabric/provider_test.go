//go:build cgo

package fabric

import (
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/weft-hpc/weft/cgo/ofi"
	"github.com/weft-hpc/weft/internal/errs"
	"github.com/weft-hpc/weft/mtl"
)

var alone = mtl.Config{Size: 1, Neighbors: 1}

func TestProvidersAreListedBestFirst(t *testing.T) {
	version, names, err := Providers()
	require.NoError(t, err)
	require.Regexp(t, `^[12]\.\d+$`, version)
	if major := os.Getenv("WEFT_TEST_LIBFABRIC"); major != "" {
		require.True(t, strings.HasPrefix(version, major+"."), "loaded libfabric %s, not %s.x", version, major)
	}
	want := slices.Compact([]string{plainTCP(t), "tcp", "sockets", "shm"})
	require.Equal(t, want, slices.DeleteFunc(names, func(name string) bool { return !slices.Contains(want, name) }))
}

func TestANameIsTakenAsPeopleTypeIt(t *testing.T) {
	for _, typed := range []string{"tcp", " TCP ", "tcp;ofi_rxm"} {
		l, err := Open(alone, Options{Provider: typed})
		require.NoError(t, err)
		require.Equal(t, "fabric:tcp", l.Name())
		require.NoError(t, l.Close())
	}
}

func TestABadChoiceNamesTheGoodOnes(t *testing.T) {
	_, err := Open(alone, Options{Provider: "tpc"})
	require.ErrorIs(t, err, errs.ErrInvalid)
	require.Regexp(t, `"tpc".*tcp, .*sockets, shm`, err)
	for _, name := range []string{"shm", "tpc"} {
		_, err = OpenTagged(alone, Options{Provider: name})
		require.Regexp(t, `for tagged messages.*tcp, .*sockets`, err)
	}
	_, err = Open(alone, Options{Interface: "nonesuch0"})
	require.ErrorContains(t, err, "lo (127.0.0.1)")
	_, err = Open(mtl.Config{Size: 2, Neighbors: 1}, Options{Provider: "shm", Interface: "lo"})
	require.ErrorContains(t, err, "stays on one host")
}

func TestTheDefaultReachesOtherHostsAndPrefersHardware(t *testing.T) {
	_, _, err := Providers() // errors name the version
	require.NoError(t, err)
	best := []string{"efa", "verbs;ofi_rxm", "net", "net;ofi_rxm", "tcp", "tcp;ofi_rxm", "sockets"}
	for i, want := range best {
		all := []provider{{ofi.Query{Provider: "shm"}}}
		for _, name := range slices.Backward(best[i:]) {
			all = append(all, provider{ofi.Query{Provider: name}})
		}
		got, err := pick(bestFirst(all), "", false, true)
		require.NoError(t, err)
		require.Equal(t, want, got.Provider)
	}
	_, err = pick([]provider{{ofi.Query{Provider: "shm"}}}, "", false, true)
	require.ErrorContains(t, err, "no provider that reaches other hosts")
}

func TestAProviderThatCannotServeIsRefused(t *testing.T) {
	_, err := linkOn("sockets", func(i *ofi.Info) { i.MaxMessage = 100 })(alone)
	require.ErrorContains(t, err, "too short")
}

func TestRanksOnDifferentProvidersRefuseEachOther(t *testing.T) {
	p := newPair(t, 0, func(cfg mtl.Config) (mtl.Link, error) {
		return Open(cfg, Options{Provider: []string{"tcp", "sockets"}[cfg.Self]})
	})
	p.a.link().Connect(1)
	p.until(func() bool { return p.a.lost != nil && p.b.lost != nil })
	require.Regexp(t, `it uses "tcp.*this rank "sockets`, p.b.lost)
}

func TestTheUsersSettingsStandExceptTheRegistrationCache(t *testing.T) {
	with := func(size int, vars map[string]string) map[string]string {
		return environment(size, vars["namespace"], func(name string) (string, bool) { v, ok := vars[name]; return v, ok })
	}
	env := with(100, map[string]string{"FI_MR_CACHE_MAX_COUNT": "9", "FI_MR_CACHE_MONITOR": "kdreg2", "FI_OFI_RXM_MSG_RX_SIZE": "9"})
	require.Equal(t, "0", env["FI_MR_CACHE_MAX_COUNT"])
	require.Equal(t, "disabled", env["FI_MR_CACHE_MONITOR"])
	require.Equal(t, "0", env["FI_EFA_MR_CACHE_ENABLE"])
	require.Equal(t, "0", env["FI_EFA_ENABLE_SHM_TRANSFER"])
	require.Equal(t, "100", env["FI_UNIVERSE_SIZE"])
	require.NotContains(t, env, "FI_OFI_RXM_MSG_RX_SIZE")
	require.NotContains(t, env, "FI_PSM3_UUID")
	for size, want := range map[int]string{0: "128", 32: "128", 100: "448", 1 << 20: "1024"} {
		require.Equal(t, want, with(size, nil)["FI_OFI_RXM_MSG_RX_SIZE"], size)
	}

	uuid := func(job string) string { return with(2, map[string]string{"SLURM_JOB_ID": job})["FI_OPX_UUID"] }
	require.Regexp(t, `^[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}$`, uuid("7"))
	require.NotEqual(t, uuid("7"), uuid("8"))
	step := with(2, map[string]string{"SLURM_JOB_ID": "7", "namespace": "slurm.pmix.7.1"})["FI_OPX_UUID"]
	require.NotContains(t, []string{"", uuid("7")}, step)
	pmi2 := func(step string) string {
		return with(2, map[string]string{"SLURM_JOB_ID": "7", "PMI_JOBID": step})["FI_PSM3_UUID"]
	}
	require.NotEqual(t, pmi2("7.0"), pmi2("7.1"), "two steps of one job may run at once")
}
