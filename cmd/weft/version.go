package main

import (
	"fmt"
	"runtime"
	"runtime/debug"

	"github.com/spf13/cobra"
)

func versionCommand() *cobra.Command {
	return &cobra.Command{
		Use:               "version",
		Short:             "Print the version of weft and how it was built",
		Example:           "  weft version",
		Args:              cobra.NoArgs,
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE: func(cmd *cobra.Command, _ []string) error {
			_, err := fmt.Fprintln(cmd.OutOrStdout(), version())
			return err
		},
	}
}

func version() string {
	module, cgo := "(devel)", "without cgo"
	if build, ok := debug.ReadBuildInfo(); ok {
		if build.Main.Version != "" && build.Main.Replace == nil { // a replaced module has a dummy version
			module = build.Main.Version
		}
		for _, setting := range build.Settings {
			if setting.Key == "CGO_ENABLED" && setting.Value == "1" {
				cgo = "with cgo"
			}
		}
	}
	return fmt.Sprintf("weft %s, built by %s for %s/%s %s", module, runtime.Version(), runtime.GOOS, runtime.GOARCH, cgo)
}
