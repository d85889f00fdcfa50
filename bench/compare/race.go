package main

import (
	"context"
	"fmt"
	"io"
	"slices"
	"time"
)

const (
	// rerunAbove is the ratio above which a cell is run again, to tell a loss from noise.
	rerunAbove = 1.15
	// cellsPerTurn spreads a turn's warm-up over several cells, and yet keeps the
	// contenders' times for a cell within some tens of milliseconds of each other.
	cellsPerTurn = 6
)

// A race decides who runs what, and when.
type race struct {
	timeout  time.Duration
	rerun    bool
	progress io.Writer
}

// run measures the rows, one lineup after another, and returns their results in order.
func (rc race) run(ctx context.Context, rows []row) ([]*result, error) {
	var results []*result
	for _, r := range rows {
		results = append(results, newResult(r))
	}
	for _, lineup := range groupBy(results, func(r *result) string { return r.row.label }) {
		rc.runRounds(ctx, lineup[0].row.label, lineup)
		if high := filter(lineup, (*result).isHighCell); rc.rerun && len(high) > 0 {
			rc.runRounds(ctx, fmt.Sprintf("%d cells above %v, again", len(high), rerunAbove), high)
		}
		if ctx.Err() != nil {
			return nil, context.Cause(ctx)
		}
	}
	return results, nil
}

// runRounds adds each row's rounds to its result. The rows share a lineup.
func (rc race) runRounds(ctx context.Context, title string, results []*result) {
	fmt.Fprintf(rc.progress, "%s: round", title)
	l, began := results[0].row.lineup, time.Now()
	var runners []*runner
	for _, c := range l.contenders() {
		runners = append(runners, &runner{contender: c, lineup: l, timeout: rc.timeout, hung: map[string]error{}})
	}
	for round := 0; ctx.Err() == nil; round++ {
		due := filter(results, func(r *result) bool { return round < r.row.rounds })
		if len(due) == 0 {
			break
		}
		fmt.Fprint(rc.progress, " ", round+1)
		runRound(ctx, runners, due, round)
		if (round+1)%l.roundsPerJob == 0 {
			closeAll(runners)
		}
	}
	closeAll(runners)
	for i := 0; i < len(results) && ctx.Err() == nil; i++ {
		results[i].summarize()
	}
	fmt.Fprintf(rc.progress, " (%.1f s)\n", time.Since(began).Seconds())
}

// runRound gives each contender a turn at a single row or a few cells, and then goes
// on to the next. Who goes first rotates from round to round.
func runRound(ctx context.Context, runners []*runner, due []*result, round int) {
	for _, r := range runners {
		r.runs = map[string]finishedRun{}
	}
	for _, series := range groupBy(due, (*result).seriesOrName) {
		for turn := range slices.Chunk(series, cellsPerTurn) {
			for place := range runners {
				i := (place + round) % len(runners)
				runners[i].takeTurn(ctx, filter(turn, func(r *result) bool { return r.Entries[i].Fault == "" }), i)
			}
		}
	}
}

func closeAll(runners []*runner) {
	for _, r := range runners {
		r.close()
	}
}

// groupBy gathers the items that have the same key, in order of first appearance.
func groupBy[T any](items []T, key func(T) string) [][]T {
	var groups [][]T
	index := map[string]int{}
	for _, item := range items {
		i, seen := index[key(item)]
		if !seen {
			i, index[key(item)], groups = len(groups), len(groups), append(groups, nil)
		}
		groups[i] = append(groups[i], item)
	}
	return groups
}

func filter[T any](items []T, keep func(T) bool) []T {
	return slices.DeleteFunc(slices.Clone(items), func(item T) bool { return !keep(item) })
}
