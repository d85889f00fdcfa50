package main

import (
	"cmp"
	"fmt"
	"math"
	"slices"
)

// A score sums up the cells of one set with one kind of source.
type score struct {
	cells []*result

	Set       string  `json:"set"`
	Source    string  `json:"source,omitempty"`
	Cells     int     `json:"cells"` // those that have a ratio
	Mean      float64 `json:"geometric_mean"`
	Worst     float64 `json:"worst"`
	WorstSize string  `json:"worst_size,omitempty"`
	Lost      int     `json:"lost"`                      // cells whose ratio is above 1
	High      int     `json:"lower_quartile_above_1.15"` // cells that noise does not explain
	OtherMean float64 `json:"other_geometric_mean,omitempty"`
	// Incomplete says that a contender did not finish some cell, which could change any figure.
	Incomplete bool `json:"incomplete,omitempty"`
}

func scoreSets(results []*result) []score {
	var scores []score
	for _, cells := range groupBy(filter(results, (*result).isCell), (*result).seriesOrName) {
		scores = append(scores, newScore(cells))
	}
	return scores
}

func newScore(cells []*result) score {
	s := score{cells: cells, Set: cells[0].Set, Source: cells[0].Source, Incomplete: slices.ContainsFunc(cells, (*result).hasFault)}
	s.OtherMean = geometricMean(cells, func(r *result) *summary { return r.OtherRatio })
	measured := filter(cells, func(r *result) bool { return r.Ratio != nil })
	if s.Cells = len(measured); s.Cells == 0 {
		return s
	}
	worst := slices.MaxFunc(measured, func(a, b *result) int { return cmp.Compare(a.Ratio.Median, b.Ratio.Median) })
	s.Worst, s.WorstSize = worst.Ratio.Median, worst.row.sizeName
	s.Mean = geometricMean(cells, func(r *result) *summary { return r.Ratio })
	s.Lost = len(filter(measured, func(r *result) bool { return r.Ratio.Median > 1 }))
	s.High = len(filter(measured, (*result).staysHigh))
	return s
}

// tally counts a set as won if its mean is below 1 with each kind of source.
func tally(scores []score) string {
	var cells, lost, high int
	for _, s := range scores {
		cells, lost, high = cells+s.Cells, lost+s.Lost, high+s.High
	}
	sets := groupBy(scores, func(s score) string { return s.Set })
	won := filter(sets, func(set []score) bool {
		return !slices.ContainsFunc(set, func(s score) bool { return s.Incomplete || s.Mean >= 1 })
	})
	return fmt.Sprintf("weft won %d of %d sets, with a mean below 1 for each kind of source. It lost %d of %d cells, of which %d are above %v.",
		len(won), len(sets), lost, cells, high, rerunAbove)
}

// geometricMean passes over the cells that have no ratio, and returns 0 if none has.
func geometricMean(cells []*result, ratio func(*result) *summary) float64 {
	var logs, n float64
	for _, r := range cells {
		if s := ratio(r); s != nil {
			logs, n = logs+math.Log(s.Median), n+1
		}
	}
	if n == 0 {
		return 0
	}
	return math.Exp(logs / n)
}
