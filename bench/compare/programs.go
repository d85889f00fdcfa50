package main

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"
)

// A wholeRun is a program that runs from start to end for one figure.
type wholeRun struct {
	program        string
	args, twinArgs []string
	read           func(run finishedRun, e *entry) (float64, error)
}

type finishedRun struct {
	output string
	wall   time.Duration
	err    error
}

func runToEnd(ctx context.Context, c contender, timeout time.Duration, w *wholeRun) finishedRun {
	args := w.twinArgs
	if c.name == weftName || c.name == otherWeftName {
		args = w.args
	}
	began := time.Now()
	j, err := start(ctx, c, timeout, w.program, args...)
	if err != nil {
		return finishedRun{err: err}
	}
	output, err := j.wait()
	return finishedRun{output, time.Since(began), err}
}

func wallMilliseconds(run finishedRun, _ *entry) (float64, error) {
	return run.wall.Seconds() * 1e3, nil
}

// An example is a program at one size. Its twin takes the values of the flags, in their order.
type example struct {
	program, size string
	flags         string
}

// Each example runs at about its usual size, and then at one where its twin communicates for
// about half of its time.
var examples = []example{
	{"heat", "256 by 256", "-n 256 -steps 2000"},
	{"heat", "24 by 24", "-n 24 -steps 50000"},
	{"cg", "300 by 300", "-n 300 -iters 4000"},
	{"cg", "32 by 32", "-n 32 -iters 4000"},
	{"sort", "1,000,000 keys", "-n 1000000 -rounds 1"},
	{"sort", "32 keys", "-n 32 -rounds 10000"},
	{"train", "1,024 samples", "-samples 1024 -width 32 -steps 50"},
	{"train", "16 samples", "-samples 16 -width 8 -steps 10000"},
	{"bfs", "1,000,000 vertices", "-n 1000000 -degree 3 -rounds 1"},
	{"bfs", "1,000 vertices", "-n 1000 -degree 3 -rounds 1000"},
}

var quickExamples = []example{
	{"heat", "48 by 48", "-n 48 -steps 50"},
	{"cg", "32 by 32", "-n 32 -iters 50"},
	{"sort", "1,000 keys", "-n 1000 -rounds 2"},
	{"train", "16 samples", "-samples 16 -width 8 -steps 50"},
	{"bfs", "1,000 vertices", "-n 1000 -degree 3 -rounds 2"},
}

func (x example) run(read func(finishedRun, *entry) (float64, error)) *wholeRun {
	w := &wholeRun{program: x.program, args: strings.Fields(x.flags), read: read}
	for flag := range slices.Chunk(w.args, 2) {
		w.twinArgs = append(w.twinArgs, flag[1])
	}
	if w.args = append(w.args, "-time"); x.program == "heat" {
		w.args = append(w.args, "-o=")
	}
	return w
}

// programRounds is odd, and shares out the first turn evenly among three contenders.
const programRounds = 9

// programRows reads three figures from each run of an example.
func programRows(h host, quick bool) (rows []row) {
	l, all := h.shm("examples", programRounds), examples
	if quick {
		all = quickExamples
	}
	for _, x := range all {
		figure := func(name, unit string, of func(printedTimes) float64) row {
			name = fmt.Sprintf("%s example, %s, %s", x.program, x.size, name)
			return row{lineup: l, name: name, group: singleRows, unit: unit, absolute: unit == "%", whole: x.run(readTimes(of))}
		}
		rows = append(rows,
			figure("total", "ms", printedTimes.totalMs),
			figure("communication", "ms", printedTimes.communicationMs),
			figure("share of communication", "%", printedTimes.share))
	}
	return rows
}

// printedTimes are in seconds.
type printedTimes struct{ total, communication float64 }

func (t printedTimes) totalMs() float64         { return t.total * 1e3 }
func (t printedTimes) communicationMs() float64 { return t.communication * 1e3 }
func (t printedTimes) share() float64           { return 100 * t.communication / t.total }

// An example prints a line with its answer, and its times on the next.
var exampleOutput = regexp.MustCompile(`(.+)\ntime: total (\S+) s, communication (\S+) s`)

func readTimes(figure func(printedTimes) float64) func(finishedRun, *entry) (float64, error) {
	return func(run finishedRun, e *entry) (float64, error) {
		match := exampleOutput.FindStringSubmatch(run.output)
		if match == nil {
			return 0, fmt.Errorf("%w: there are no times in its output, %.100q", errFailed, run.output)
		}
		e.Printed = match[1]
		total, totalErr := parseFigure(match[2])
		communication, err := parseFigure(match[3])
		return figure(printedTimes{total, communication}), cmp.Or(totalErr, err)
	}
}

// compareAnswers faults a peer whose answer is not weft's: the two did not do the same work.
func (r *result) compareAnswers() {
	want := r.weft().Printed
	for _, peer := range r.finishers() {
		if want != "" && !slices.EqualFunc(strings.Fields(peer.Printed), strings.Fields(want), sameWord) {
			peer.Fault = fmt.Sprintf("disagrees: it printed %q, and weft %q", peer.Printed, want)
		}
	}
}

// sameWord lets fractions differ a little, as they do if a sum is taken in another order.
func sameWord(a, b string) bool {
	x, errX := strconv.ParseFloat(a, 64)
	y, errY := strconv.ParseFloat(b, 64)
	return a == b || strings.Contains(a, ".") && errX == nil && errY == nil && math.Abs(x-y) <= math.Abs(y)*1e-5
}
