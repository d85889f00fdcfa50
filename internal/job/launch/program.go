package launch

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"slices"
	"strings"

	"golang.org/x/sys/unix"
)

// findProgram returns the path of the file that the ranks execute. If it has to
// build that, it replaces the sources in o.Argv with it.
func findProgram(ctx context.Context, o *Options, c *cleaner) (string, *failure) {
	if n := countSources(o.Argv); n > 0 {
		program, f := build(ctx, o, o.Argv[:n], c)
		o.Argv = slices.Concat([]string{program}, o.Argv[n:])
		return program, f
	}
	return lookUpProgram(o.Argv[0])
}

// lookUpProgram finds an executable as a shell does.
func lookUpProgram(name string) (string, *failure) {
	program, err := exec.LookPath(name)
	if err == nil {
		return program, nil
	}
	cause := errors.Unwrap(err)
	err = fmt.Errorf("cannot run %q: %w", name, cause)
	switch info, _ := os.Stat(name); {
	case info == nil:
	case !strings.Contains(name, "/"):
		err = fmt.Errorf("%w; for the one in this directory, write ./%s", err, name)
	case info.Mode().IsRegular() && info.Mode()&0o111 == 0:
		err = fmt.Errorf("%w; if it is a program, chmod +x it", err)
	}
	if errors.Is(cause, fs.ErrPermission) {
		return "", &failure{status: StatusCannotRun, err: err}
	}
	return "", &failure{status: StatusNotFound, err: err}
}

// execError explains why the kernel refused a program that findProgram found. Its
// "no such file" is then about the interpreter.
func execError(program string, err error) error {
	var why string
	switch interpreter := interpreterOf(program); {
	case errors.Is(err, unix.ENOEXEC):
		why = "; it is built for another kind of machine, or is a script that lacks its #! line"
	case !errors.Is(err, unix.ENOENT):
	case strings.HasSuffix(interpreter, "\r"):
		why = "; its #! line ends as on Windows: convert it with dos2unix"
	case interpreter != "":
		why = fmt.Sprintf("; its #! line names %s, which this host lacks", interpreter)
	default:
		why = "; it may be linked for another system's loader: build it on this host"
	}
	return fmt.Errorf("%s: %w%s", program, err, why)
}

// interpreterOf returns the file that a script's #! line names, as the kernel reads
// it, or "" if there is none.
func interpreterOf(program string) string {
	f, err := os.Open(program)
	if err != nil {
		return ""
	}
	defer f.Close()
	first, _ := bufio.NewReader(f).ReadSlice('\n')
	line, isScript := strings.CutPrefix(string(first), "#!")
	words := strings.FieldsFunc(line, func(r rune) bool { return r == ' ' || r == '\t' || r == '\n' })
	if !isScript || len(words) == 0 {
		return ""
	}
	return words[0]
}
