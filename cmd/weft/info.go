package main

import (
	"encoding/json"
	"fmt"
	"io"
	"strings"
	"text/tabwriter"

	"github.com/spf13/cobra"

	"github.com/weft-hpc/weft/fabric"
	"github.com/weft-hpc/weft/internal/job/settings"
	"github.com/weft-hpc/weft/internal/job/wireup"
	"github.com/weft-hpc/weft/pml"
	"github.com/weft-hpc/weft/shm"
	"github.com/weft-hpc/weft/verbs"
)

// info is the output of "weft info --json". Fields may be added, never changed.
type info struct {
	Version     string          `json:"version"`
	WireVersion int             `json:"wire_version"`
	Transports  []transportInfo `json:"transports"`
	Settings    []settingInfo   `json:"settings"`
}

type transportInfo struct {
	Name      string   `json:"name"`
	Available bool     `json:"available"`
	Detail    string   `json:"detail"` // if it is not available, why
	Providers []string `json:"providers,omitempty"`
	Devices   []string `json:"devices,omitempty"`
}

type settingInfo struct {
	Name    string `json:"name"`
	Value   string `json:"value"`
	Default string `json:"default"`
	Meaning string `json:"meaning"`
}

func infoCommand() *cobra.Command {
	var asJSON bool
	cmd := &cobra.Command{
		Use:   "info",
		Short: "List transports, providers, devices and settings",
		Long: `Info lists the transports that this host has, says why it lacks the others, and
gives every setting. It fails if a setting in the environment cannot be read.`,
		Example:           "  weft info\n  weft info --json",
		Args:              cobra.NoArgs,
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE: func(cmd *cobra.Command, _ []string) error {
			found := info{version(), pml.WireVersion, transportsInfo(), settingsInfo()}
			write := found.writeText
			if asJSON {
				write = func(w io.Writer) error { return writeJSON(w, found) }
			}
			if err := write(cmd.OutOrStdout()); err != nil {
				return err
			}
			s, err := settings.FromEnv()
			if err != nil {
				return err
			}
			return wireup.CheckSettings(s)
		},
	}
	cmd.Flags().BoolVar(&asJSON, "json", false, "write JSON")
	return cmd
}

// transportsInfo adds new transports at the end, so that each keeps its place in the JSON.
func transportsInfo() []transportInfo {
	return []transportInfo{
		shmInfo(), fabricInfo(), verbsInfo(),
		{Name: "tcp", Available: true, Detail: "built in; IPv4 and IPv6"},
		{Name: "tls", Available: true, Detail: "built in; tcp, encrypted and authenticated"},
	}
}

func shmInfo() transportInfo {
	t := transportInfo{Name: "shm", Available: true, Detail: "long messages are copied between processes directly"}
	if err := shm.CheckCrossCopy(); err != nil {
		t.Detail = fmt.Sprintf("long messages go through the rings (%v)", err)
	}
	return t
}

func fabricInfo() transportInfo {
	version, providers, err := fabric.Providers()
	if err != nil {
		return transportInfo{Name: "fabric", Detail: err.Error()}
	}
	return transportInfo{Name: "fabric", Available: len(providers) > 0, Detail: "libfabric " + version, Providers: providers}
}

func verbsInfo() transportInfo {
	devices, err := verbs.Devices()
	if err != nil {
		return transportInfo{Name: "verbs", Detail: strings.TrimPrefix(err.Error(), "verbs: ")}
	}
	return transportInfo{Name: "verbs", Available: len(devices) > 0, Detail: "libibverbs", Devices: devices}
}

func settingsInfo() (all []settingInfo) {
	for _, s := range settings.All {
		all = append(all, settingInfo{s.Name, s.Shown(), s.Default, s.Meaning})
	}
	return all
}

func writeJSON(w io.Writer, v any) error {
	encoder := json.NewEncoder(w)
	encoder.SetIndent("", "  ")
	return encoder.Encode(v)
}

func (i info) writeText(w io.Writer) error {
	table := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
	fmt.Fprintf(table, "%s, wire version %d\n\nTRANSPORT\tFOUND\tDETAIL\n", i.Version, i.WireVersion)
	for _, t := range i.Transports {
		fmt.Fprintf(table, "%s\t%s\t%s\n", t.Name, map[bool]string{true: "yes", false: "no"}[t.Available], t.Detail)
		if len(t.Providers) > 0 {
			fmt.Fprintf(table, "\t\tproviders, best first: %s\n", strings.Join(t.Providers, ", "))
		}
		for _, device := range t.Devices {
			fmt.Fprintf(table, "\t\t%s\n", device)
		}
	}
	fmt.Fprint(table, "\nSETTING\tVALUE\tMEANING\n")
	for _, s := range i.Settings {
		fmt.Fprintf(table, "%s\t%s\t%s\n", s.Name, s.Value, s.Meaning)
	}
	return table.Flush()
}
