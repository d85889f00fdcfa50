package launch

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// A debugger is the part of a command line that only the debugged rank runs.
type debugger struct {
	before []string // the debugger's name and options, which come before the program
	after  []string // what it wants between the program and the program's arguments
}

// wrap returns the command that runs a program's argv under the debugger.
func (d *debugger) wrap(argv []string) []string {
	return slices.Concat(d.before, argv[:1], d.after, argv[1:])
}

// splitDebugger takes dlv or gdb off the front of argv, and returns the program and its
// arguments. Any other command is the program itself, and has no debugger.
func splitDebugger(argv []string) (d *debugger, program []string, err error) {
	switch filepath.Base(argv[0]) {
	case "dlv":
		d, program, err = splitDelve(argv)
	case "gdb", "gdb-multiarch":
		d, program, err = splitGDB(argv)
	default:
		return nil, argv, nil
	}
	if err != nil {
		return nil, nil, err
	}
	if _, err := os.Stat(program[0]); err == nil && !strings.Contains(program[0], "/") && countSources(program) == 0 {
		program[0] = "./" + program[0] // Both debuggers look in this directory, as a shell would not.
	}
	return d, program, nil
}

// These options take the next word as their value.
var (
	delveValueOptions = strings.Fields("api-version backend build-flags init l listen log-dest log-output output r redirect tty wd")
	gdbValueOptions   = strings.Fields("b c cd command core D d data-directory directory e early-init-command early-init-eval-command " +
		"eiex eix eval-command ex exec i iex init-command init-eval-command interpreter ix l p pid s se symbols t tty x")
)

// splitDelve reads "dlv exec" and "dlv debug". The second becomes the first, so that all ranks run one build.
func splitDelve(argv []string) (*debugger, []string, error) {
	options, operands, args := splitOptions(argv[1:], delveValueOptions, "--")
	if slices.Equal(operands, []string{"debug"}) {
		operands = append(operands, ".")
	}
	switch {
	case len(operands) < 2 || operands[0] != "exec" && operands[0] != "debug":
		return nil, nil, errors.New("--debug cannot tell what the other ranks are to run: write dlv exec PROGRAM [-- ARGS], or dlv debug [PACKAGE] [-- ARGS]")
	case slices.ContainsFunc(options, func(option string) bool { return strings.HasPrefix(option, "--build-flags") }):
		return nil, nil, errors.New("dlv's --build-flags would have no effect, as weft builds the program for all ranks: put them in GOFLAGS")
	}
	return &debugger{before: slices.Concat([]string{argv[0], "exec"}, options), after: []string{"--"}}, slices.Concat(operands[1:], args), nil
}

// splitGDB reads "gdb PROGRAM" and "gdb --args PROGRAM ARGS".
func splitGDB(argv []string) (*debugger, []string, error) {
	options, operands, args := splitOptions(argv[1:], gdbValueOptions, "--args", "-args")
	program := slices.Concat(operands, args)
	if len(program) == 0 || len(operands) > 1 || len(operands) > 0 && len(args) > 0 {
		return nil, nil, errors.New("--debug cannot tell what the other ranks are to run: write gdb [OPTIONS] --args PROGRAM [ARGS]")
	}
	return &debugger{before: slices.Concat(argv[:1], options, []string{"--args"})}, program, nil
}

// splitOptions parts the options, with their values, from the other words. It stops at any of
// the words in ends, and returns what follows as rest.
func splitOptions(words, valueOptions []string, ends ...string) (options, operands, rest []string) {
	for i := 0; i < len(words); i++ {
		switch word := words[i]; {
		case slices.Contains(ends, word):
			return options, operands, words[i+1:]
		case !strings.HasPrefix(word, "-"):
			operands = append(operands, word)
		case slices.Contains(valueOptions, strings.TrimLeft(word, "-")) && i+1 < len(words):
			i++
			options = append(options, word, words[i])
		default:
			options = append(options, word)
		}
	}
	return options, operands, nil
}
