package main

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"strings"
)

// A machine says where the figures were taken. What cannot be found out stays empty.
type machine struct {
	CPU      string   `json:"cpu"`
	Cores    int      `json:"cores"`
	Kernel   string   `json:"kernel"`
	Software []string `json:"software"`
	Settings []string `json:"settings,omitempty"` // These come from the environment. A fair race has none.
}

func describeMachine(c config) machine {
	m := machine{
		CPU:      printed(`Model name:\s*(.*)`, "lscpu"),
		Cores:    runtime.NumCPU(),
		Kernel:   printed(`(.*)`, "uname", "-srm"),
		Software: []string{runtime.Version()},
	}
	note := func(name, command string) {
		if version := printed(`(\d+\.\d+\.\d+)`, command, "--version"); version != "" {
			m.Software = append(m.Software, name+" "+version)
		}
	}
	note("Open MPI", "mpirun.openmpi")
	if c.openMPI5 != "" {
		note("Open MPI", filepath.Join(c.openMPI5, "bin", "mpirun"))
	}
	note("MPICH", "mpiexec.mpich")
	note("libfabric", "fi_info")
	tuning := regexp.MustCompile(`^(WEFT_|OMPI_MCA_|MPIR_CVAR_|UCX_|FI_|GOMAXPROCS=|GOGC=)`)
	for _, variable := range os.Environ() {
		if tuning.MatchString(variable) {
			m.Settings = append(m.Settings, variable)
		}
	}
	return m
}

// printed returns what the pattern's group matches in a command's output.
func printed(pattern, command string, args ...string) string {
	output, _ := exec.Command(command, args...).Output() // a missing peer is reported with its rows
	if match := regexp.MustCompile(pattern).FindSubmatch(output); match != nil {
		return string(match[1])
	}
	return ""
}

func (m machine) lines() []string {
	lines := []string{fmt.Sprintf("%s, %d cores, %s; %s.", m.CPU, m.Cores, m.Kernel, strings.Join(m.Software, ", "))}
	if len(m.Settings) > 0 {
		lines = append(lines, fmt.Sprintf("Not the default settings: %q", m.Settings))
	}
	return lines
}
