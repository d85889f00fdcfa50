package boot

import (
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"
)

// setBefore reports whether the variable first is known to have got its value before the
// variable second did: an ancestor of this process started with the one and without the
// other. That tells which of two nested launchers is the outer one. The search ends at
// an ancestor that cannot be read, such as another user's.
func setBefore(first, second string) bool {
	for pid := os.Getppid(); pid > 0; pid = parentOf(pid) {
		environ, _ := os.ReadFile(fmt.Sprintf("/proc/%d/environ", pid))
		entries := strings.Split(string(environ), "\x00")
		if !slices.Contains(entries, envEntry(first)) {
			return false
		}
		if !slices.Contains(entries, envEntry(second)) {
			return true
		}
	}
	return false
}

// parentOf returns the id of a process's parent, or 0 if it cannot be read.
func parentOf(pid int) int {
	status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid))
	_, rest, _ := strings.Cut(string(status), "\nPPid:\t")
	field, _, _ := strings.Cut(rest, "\n")
	parent, _ := strconv.Atoi(field)
	return parent
}
