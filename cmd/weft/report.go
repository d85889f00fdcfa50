package main

import (
	"bufio"
	"cmp"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"

	"github.com/spf13/cobra"

	"github.com/weft-hpc/weft/internal/report"
)

const reportHelp = `Report says where a job's time went: what share was communication, which call
sites took it, and which ranks the others waited for. DIR is the folder that was
given to "weft run --profile" or as WEFT_PROFILE.

It also writes DIR/report.html, a page with charts, and DIR/trace.json, a
timeline of the calls that opens in Perfetto.`

const reportExamples = `  weft run -n 4 --profile prof ./examples/cg
  weft report prof
  weft report prof --json >report.json`

func reportCommand() *cobra.Command {
	var asJSON bool
	cmd := &cobra.Command{
		Use:     "report DIR",
		Short:   "Say where the time of a profiled job went",
		Long:    reportHelp,
		Example: reportExamples,
		Args: func(_ *cobra.Command, args []string) error {
			if len(args) != 1 || args[0] == "" {
				return errors.New("name one folder, which holds a job's profile")
			}
			return nil
		},
		ValidArgsFunction: cobra.FixedCompletions(nil, cobra.ShellCompDirectiveFilterDirs),
		RunE:              func(cmd *cobra.Command, args []string) error { return runReport(cmd, args[0], asJSON) },
	}
	cmd.Flags().BoolVar(&asJSON, "json", false, "write JSON")
	return cmd
}

func runReport(cmd *cobra.Command, dir string, asJSON bool) error {
	r, err := report.Read(os.DirFS(dir))
	if err != nil {
		return fmt.Errorf("%q: %w", dir, err)
	}
	// The files come first, since a reader such as head may end this process by closing its pipe.
	page, trace := filepath.Join(dir, "report.html"), filepath.Join(dir, "trace.json")
	unwritten := replaceFile(page, r.WriteHTML)
	if unwritten == nil {
		unwritten = replaceFile(trace, r.WriteTrace)
	}
	if asJSON {
		for _, note := range r.Notes() {
			fmt.Fprintln(cmd.ErrOrStderr(), "weft:", note)
		}
		return errors.Join(writeJSON(cmd.OutOrStdout(), r.Data()), unwritten)
	}
	if err := errors.Join(r.WriteText(cmd.OutOrStdout()), unwritten); err != nil {
		return err
	}
	_, err = fmt.Fprintf(cmd.OutOrStdout(), "\nOpen %q in a browser, and %q in Perfetto.\n", page, trace)
	return err
}

// replaceFile puts a new file in the place of path, or leaves what is there as it was.
func replaceFile(path string, write func(io.Writer) error) error {
	file, err := os.OpenFile(fmt.Sprintf("%s.%s.tmp", path, rand.Text()), os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o666)
	if err == nil {
		defer os.Remove(file.Name())
		buffer := bufio.NewWriter(file)
		err = cmp.Or(write(buffer), buffer.Flush(), file.Close())
	}
	if err == nil {
		err = os.Rename(file.Name(), path)
	}
	if err != nil {
		cause := cmp.Or(errors.Unwrap(err), err) // It leaves out the temporary name.
		return fmt.Errorf("cannot write %q: %w: copy the profile to a folder that you can write, and name that", path, cause)
	}
	return nil
}
