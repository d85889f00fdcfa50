package main

import (
	"cmp"
	"math"
	"slices"
)

// A result is what became of a row.
type result struct {
	row row

	Name       string   `json:"name"`
	Set        string   `json:"set,omitempty"`
	Source     string   `json:"source,omitempty"`
	Size       int      `json:"size,omitempty"`
	Workload   string   `json:"workload,omitempty"`
	Unit       string   `json:"unit"`
	Entries    []*entry `json:"contenders"` // in the order of [lineup.contenders]
	Best       string   `json:"best_peer,omitempty"`
	Ratio      *summary `json:"ratio,omitempty"`
	OtherRatio *summary `json:"other_ratio,omitempty"` // that of the other build of weft
}

// An entry is one contender's part of a result. With a fault it has no summary.
type entry struct {
	Name    string    `json:"name"`
	Figures []float64 `json:"rounds"`
	Summary *summary  `json:"summary,omitempty"`
	Printed string    `json:"printed,omitempty"` // the answer of a program
	Fault   string    `json:"fault,omitempty"`
}

type summary struct {
	Min    float64 `json:"min"`
	Lower  float64 `json:"lower_quartile"`
	Median float64 `json:"median"`
	Upper  float64 `json:"upper_quartile"`
	Max    float64 `json:"max"`
}

func newResult(r row) *result {
	res := &result{row: r, Name: r.name, Set: r.set, Source: r.source, Size: r.size, Workload: r.workload, Unit: r.unit}
	for _, c := range r.contenders() {
		res.Entries = append(res.Entries, &entry{Name: c.name})
	}
	return res
}

func (r *result) weft() *entry { return r.Entries[0] }

func (r *result) peers() []*entry { return r.Entries[1 : 1+len(r.row.peers)] }

// other returns the entry of the other build of weft, or nil.
func (r *result) other() *entry {
	if r.row.other == nil {
		return nil
	}
	return r.Entries[len(r.Entries)-1]
}

func (r *result) isCell() bool { return r.Set != "" }

func (r *result) seriesOrName() string { return cmp.Or(r.row.series(), r.Name) }

func (r *result) isHighCell() bool {
	return r.isCell() && r.Ratio != nil && r.Ratio.Median > rerunAbove
}

func (r *result) staysHigh() bool { return r.Ratio != nil && r.Ratio.Lower > rerunAbove }

func (r *result) hasFault() bool {
	return slices.ContainsFunc(r.Entries, func(e *entry) bool { return e.Fault != "" })
}

// finishers returns the peers that have a figure for every round.
func (r *result) finishers() []*entry {
	return filter(r.peers(), func(e *entry) bool { return e.Fault == "" })
}

// best returns the peer with the lowest median, or nil.
func (r *result) best() *entry {
	var best *entry
	for _, e := range r.finishers() {
		if best == nil || e.Summary.Median < best.Summary.Median {
			best = e
		}
	}
	return best
}

// summarize works out the medians and ratios of all rounds so far.
func (r *result) summarize() {
	r.compareAnswers()
	for _, e := range r.Entries {
		if e.Summary = nil; e.Fault == "" {
			e.Summary = summarize(e.Figures)
		}
	}
	if r.Best = ""; r.best() != nil {
		r.Best = r.best().Name
	}
	r.Ratio, r.OtherRatio = summarize(r.ratios(r.weft())), summarize(r.ratios(r.other()))
}

// ratios divides an entry's figure in each round by the lowest peer's in that round.
func (r *result) ratios(e *entry) []float64 {
	if e == nil || e.Fault != "" || r.Best == "" || r.row.absolute {
		return nil
	}
	var ratios []float64
	for round, figure := range e.Figures {
		lowest := math.Inf(1)
		for _, peer := range r.finishers() {
			lowest = min(lowest, peer.Figures[round])
		}
		ratios = append(ratios, figure/lowest)
	}
	return ratios
}

// summarize returns nil if there are no figures.
func summarize(figures []float64) *summary {
	if len(figures) == 0 {
		return nil
	}
	sorted := slices.Sorted(slices.Values(figures))
	at := func(fraction float64) float64 {
		position := fraction * float64(len(sorted)-1)
		below, above := sorted[int(position)], sorted[int(math.Ceil(position))]
		return below + (above-below)*(position-math.Floor(position))
	}
	return &summary{at(0), at(0.25), at(0.5), at(0.75), at(1)}
}
