//go:build cgo

package fabric

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"os"
	"strconv"

	"github.com/weft-hpc/weft/internal/link/mesh"
)

// environment returns the settings with which libfabric is loaded for a job of size
// ranks, or of unknown size if that is zero. namespace is the launcher's name for the job, and
// lookup reads the user's environment.
func environment(size int, namespace string, lookup func(string) (string, bool)) map[string]string {
	env := map[string]string{
		"IPATH_NO_BACKTRACE":  "1", // or the PSM libraries take Go's signals as they load
		"HFI_NO_BACKTRACE":    "1",
		"FI_PSM2_NAME_SERVER": "0", // addresses come from the launcher
		"FI_PSM3_NAME_SERVER": "0",

		// Or efa reaches this host's ranks through a provider on which no rank can sleep.
		"FI_EFA_ENABLE_SHM_TRANSFER": "0",
	}
	// With a receive queue for each connection, rxm 1.17 over verbs crashes when one closes
	// with messages waiting: it posts their buffers again to the endpoint it has freed.
	env["FI_OFI_RXM_USE_SRX"] = "1"
	env["FI_OFI_RXM_MSG_RX_SIZE"] = strconv.Itoa(mesh.ReceiveDepth(size, 128)) // The default is 4096, of 16 KiB each.
	// rxm sizes a device's completion queue by this, and its default of 1024 peers is
	// more than some devices allow.
	if size < 1024 {
		env["FI_UNIVERSE_SIZE"] = strconv.Itoa(max(size, 64))
	}
	if uuid, ok := jobUUID(namespace, lookup); ok {
		env["FI_PSM2_UUID"], env["FI_PSM3_UUID"], env["FI_OPX_UUID"] = uuid, uuid, uuid
	}
	for name := range env {
		if _, set := lookup(name); set {
			delete(env, name)
		}
	}
	// These are not the user's to change. Go's runtime swaps the pages behind an address
	// unseen, so a cached registration would carry old data. Job scripts often name a monitor
	// for the cache, and a provider must not be asked for a monitor and for no cache at once.
	env["FI_MR_CACHE_MAX_COUNT"], env["FI_MR_CACHE_MONITOR"] = "0", "disabled"
	env["FI_EFA_MR_CACHE_ENABLE"] = "0" // efa has a cache of its own, which fails to open with no monitor.
	return env
}

// jobUUID names the job for the providers that keep jobs apart by a UUID. It is needed
// before the ranks can talk, so it comes from what the launcher gives them all alike.
// With none, those providers' own default serves.
func jobUUID(namespace string, lookup func(string) (string, bool)) (string, bool) {
	flux, _ := lookup("FLUX_JOB_ID")
	step, _ := lookup("PMI_JOBID") // Slurm's pmi2 names the job and the step here.
	slurm, _ := lookup("SLURM_JOB_ID")
	id := cmp.Or(namespace, flux, step, slurm)
	h := sha256.Sum256(fmt.Appendf(nil, "weft %d %s", os.Getuid(), id))
	return fmt.Sprintf("%x-%x-%x-%x-%x", h[:4], h[4:6], h[6:8], h[8:10], h[10:16]), id != ""
}
