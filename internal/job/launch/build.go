package launch

import (
	"context"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"
)

// countSources returns how many words at the start of argv are for "go build":
// .go files, a package's directory or an import path.
func countSources(argv []string) int {
	files := 0
	for files < len(argv) && strings.HasSuffix(argv[files], ".go") {
		files++
	}
	if files > 0 {
		return files
	}
	head, _, nested := strings.Cut(argv[0], "/")
	info, err := os.Stat(argv[0])
	isPath := head == "" || head == "." || head == ".."
	isDirectory := err == nil && info.IsDir() && (isPath || nested)
	isImportPath := err != nil && !isPath && nested && strings.Contains(head, ".")
	if isDirectory || isImportPath {
		return 1
	}
	return 0
}

// build compiles sources into a directory that the cleaner removes.
func build(ctx context.Context, o *Options, sources []string, c *cleaner) (string, *failure) {
	cannot := func(err error) *failure {
		return &failure{status: StatusFailure, err: fmt.Errorf("cannot build %s: %w", sources[0], err)}
	}
	dir, err := os.MkdirTemp(os.Getenv("GOTMPDIR"), "weft-run-")
	if err != nil {
		return "", cannot(err)
	}
	c.dir = dir
	if err := c.start(); err != nil {
		return "", cannot(err)
	}
	if info, err := os.Stat(sources[0]); err == nil && info.IsDir() && !filepath.IsAbs(sources[0]) {
		sources = []string{"./" + filepath.Clean(sources[0])} // or go takes it for an import path
	}

	// Given a directory, go names the program and refuses a package that is not main.
	bin := filepath.Join(dir, "bin")
	args := []string{"build", "-o", bin + "/"}
	if o.Debug != nil {
		args = append(args, debugBuildFlag)
	}
	cmd := exec.CommandContext(ctx, "go", slices.Concat(args, []string{"--"}, sources)...)
	cmd.Env = slices.Concat(os.Environ(), o.Env, []string{"GOTMPDIR=" + dir})
	if o.Stderr != nil {
		// Hiding the file makes us copy the text. The build is in the background, where
		// "stty tostop" would stop it for writing to the terminal.
		cmd.Stderr = struct{ io.Writer }{o.Stderr}
	}
	sig, err := runGroup(cmd, o.Signals, c)
	if sig != 0 {
		return "", &failure{status: signalStatus(sig), err: interruption(sig)}
	}
	if err != nil {
		return "", cannot(err)
	}
	programs, _ := os.ReadDir(bin)
	if len(programs) != 1 {
		return "", cannot(fmt.Errorf("it holds %d programs, not one", len(programs)))
	}
	return filepath.Join(bin, programs[0].Name()), nil
}

// runGroup runs cmd in a process group of its own. If a signal asks for the end,
// it kills the group and returns that signal. Ctrl-Z stops the group with us.
func runGroup(cmd *exec.Cmd, signals <-chan os.Signal, c *cleaner) (unix.Signal, error) {
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true, Pdeathsig: unix.SIGKILL}
	cmd.Cancel = func() error { return unix.Kill(-cmd.Process.Pid, unix.SIGKILL) }
	if err := startCommand(cmd); err != nil {
		return 0, err
	}
	c.addGroup(cmd.Process.Pid)
	defer c.removeGroup(cmd.Process.Pid)
	ended := make(chan error, 1)
	go func() { ended <- cmd.Wait() }()
	var interrupted unix.Signal
	for {
		select {
		case err := <-ended:
			return interrupted, err
		case sig := <-signals:
			if endsJob(sig) {
				interrupted = sig.(unix.Signal)
				_ = cmd.Cancel()
			} else if sig == unix.SIGTSTP {
				_ = unix.Kill(-cmd.Process.Pid, unix.SIGTSTP)
				raise(unix.SIGTSTP, thisProcess)
				_ = unix.Kill(-cmd.Process.Pid, unix.SIGCONT)
			}
		}
	}
}
