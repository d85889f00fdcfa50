package rank

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"log/slog"
	"os"

	"github.com/weft-hpc/weft/internal/job/monitor"
	"github.com/weft-hpc/weft/internal/job/wireup"
	"github.com/weft-hpc/weft/internal/profile"
	"github.com/weft-hpc/weft/internal/profile/format"
)

// newProfile returns nil unless the settings ask for a profile.
func (r *Rank) newProfile(opened wireup.Opened) *profile.Recorder {
	if r.Settings.Profile == "" {
		return nil
	}
	id := sha256.Sum256([]byte("profile " + opened.JobID)) // Profiles are passed around, and the id itself need not be.
	host, _ := os.Hostname()                               // A profile can do without.
	return profile.New(format.Rank{
		Job: hex.EncodeToString(id[:8]), Rank: r.Boot().Rank(), Size: r.Boot().Size(),
		Host: host, Command: os.Args, Transport: opened.Name,
	})
}

// startProfile is the last step of Open.
func (r *Rank) startProfile(ctx context.Context, o Option, log *slog.Logger) error {
	if r.profile == nil {
		return nil
	}
	r.Engine.SampleClock(ctx)
	err := r.profile.Start(profile.Output{Dir: r.Settings.Profile, Spawned: r.launch.Parent != "", OwnsProcess: o.launch == nil, Log: log})
	if err == nil && o.launch == nil {
		monitor.BeforeSignal(r.profile.SaveBeforeSignal)
	}
	return err
}
