package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"
)

// These workloads keep the ranks communicating for some milliseconds. A turn needs
// that because its ranks have slept, and for 4 ms after a sleep Go's monitor thread
// wakes often. A job needs more, as its first operations are a row of their own.
const jobWarmUp, turnWarmUp = "warm:100", "warm:5"

// A runner takes one contender's turns at the rows of a lineup.
type runner struct {
	contender
	lineup  lineup
	timeout time.Duration
	server  *server
	served  []*entry               // those whose figures the server gave
	runs    map[string]finishedRun // this round's, for rows that read the same run
	hung    map[string]error       // by series, so that a hang costs one timeout and not one for each turn
}

// takeTurn adds a figure or a fault to entry i of each result.
func (r *runner) takeTurn(ctx context.Context, results []*result, i int) {
	if len(results) == 0 {
		return
	}
	figures, err := r.measure(ctx, results, i)
	if errors.Is(err, errTimedOut) {
		r.hung[results[0].seriesOrName()] = err
	}
	for n, res := range results {
		switch e := res.Entries[i]; {
		case err != nil:
			e.Fault = err.Error()
		case figures[n] == 0 && !res.row.absolute:
			e.Fault = fmt.Sprint(errFailed, ": it claims to take no time")
		default:
			e.Figures = append(e.Figures, figures[n])
		}
	}
}

func (r *runner) measure(ctx context.Context, results []*result, i int) ([]float64, error) {
	if err := r.hung[results[0].seriesOrName()]; err != nil {
		return nil, err
	}
	if w := results[0].row.whole; w != nil {
		figure, err := r.runWhole(ctx, w, results[0].Entries[i])
		return []float64{figure}, err
	}
	var workloads []string
	for _, res := range results {
		workloads, r.served = append(workloads, res.Workload), append(r.served, res.Entries[i])
	}
	figures, err := r.runWorkloads(ctx, workloads)
	if err != nil && r.server != nil {
		err = cmp.Or(r.server.close(), err) // How the job ended says more.
		r.server, r.served = nil, nil
	}
	return figures, err
}

func (r *runner) runWorkloads(ctx context.Context, workloads []string) (figures []float64, err error) {
	turn := workloads
	if r.lineup.warm && r.server == nil {
		turn = append([]string{jobWarmUp}, workloads...)
	} else if r.lineup.warm {
		turn = append([]string{turnWarmUp}, workloads...)
	}
	if r.server == nil {
		r.server, err = serve(ctx, r.contender, r.timeout, r.lineup.ms, turn)
	} else {
		err = r.server.ask(turn)
	}
	for i := 0; err == nil && i < len(workloads); i++ {
		var figure float64
		figure, err = r.server.answer(workloads[i])
		figures = append(figures, figure)
	}
	return figures, err
}

func (r *runner) runWhole(ctx context.Context, w *wholeRun, e *entry) (float64, error) {
	command := fmt.Sprint(w.program, w.args)
	run, ok := r.runs[command]
	if !ok {
		run = runToEnd(ctx, r.contender, r.timeout, w)
		r.runs[command] = run
	}
	if run.err != nil {
		return 0, run.err
	}
	return w.read(run, e)
}

// close ends the server. If that goes badly, none of its figures is trusted.
func (r *runner) close() {
	if r.server == nil {
		return
	}
	if err := r.server.close(); err != nil {
		for _, e := range r.served {
			e.Fault = err.Error()
		}
	}
	r.server, r.served = nil, nil
}
