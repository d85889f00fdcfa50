package main

import (
	"context"
	"fmt"
	"math"
	"regexp"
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

// programRows runs each example at two sizes. At the smaller, the C twin communicates
// for about half of its time.
func programRows(h host, quick bool) []row {
	heat := func(n, steps string) wholeRun {
		return wholeRun{program: "heat", args: []string{"-n", n, "-steps", steps, "-time", "-o="}, twinArgs: []string{n, steps}}
	}
	cg := func(n, steps string) wholeRun {
		return wholeRun{program: "cg", args: []string{"-n", n, "-iters", steps, "-time"}, twinArgs: []string{n, steps}}
	}
	runs := []wholeRun{heat("256", "4000"), heat("48", "20000"), cg("300", "4000"), cg("32", "4000")}
	if quick {
		runs = []wholeRun{heat("48", "50"), cg("32", "50")}
	}
	l := h.shm("heat and cg", someRounds)
	var rows []row
	for _, w := range runs {
		for _, part := range []string{"total", "communication"} {
			w.read = printedTime(part)
			name := fmt.Sprintf("%s example, %s by %[2]s, %s", w.program, w.twinArgs[0], part)
			rows = append(rows, row{lineup: l, name: name, group: singleRows, unit: "ms", whole: new(w)})
		}
	}
	return rows
}

// An example ends a line with its answer, and gives its times on the next.
var exampleOutput = regexp.MustCompile(`(?P<answer>\S+)\ntime: total (?P<total>\S+) s, communication (?P<communication>\S+) s`)

func printedTime(part string) func(finishedRun, *entry) (float64, error) {
	return func(run finishedRun, e *entry) (float64, error) {
		match := exampleOutput.FindStringSubmatch(run.output)
		if match == nil {
			return 0, fmt.Errorf("%w: there are no times in its output, %.100q", errFailed, run.output)
		}
		answer, err := parseFigure(match[exampleOutput.SubexpIndex("answer")])
		if err != nil {
			return 0, err
		}
		e.Answer = &answer
		seconds, err := parseFigure(match[exampleOutput.SubexpIndex(part)])
		return seconds * 1e3, err
	}
}

// compareAnswers faults a peer whose answer is not weft's: the two did not do
// the same work. The tolerance allows for sums taken in another order.
func (r *result) compareAnswers() {
	want := r.weft().Answer
	for _, peer := range r.finishers() {
		if got := peer.Answer; want != nil && got != nil && math.Abs(*got-*want) > *want*1e-5 {
			peer.Fault = fmt.Sprintf("disagrees: it computed %v, and weft %v", *got, *want)
		}
	}
}
