package report

import (
	"cmp"
	"slices"
)

// Data is what "weft report --json" writes. Its fields are promised to programs.
type Data struct {
	Ranks []RankData `json:"ranks"`
	Late  []LateData `json:"late"` // longest first
}

// RankData is how long a rank ran, and its calls, the costliest first.
type RankData struct {
	Rank    int        `json:"rank"`
	Seconds float64    `json:"seconds"`
	Calls   []CallData `json:"calls"`
}

// CallData sums a rank's calls from one site. Waiting is a part of Seconds.
type CallData struct {
	Call    string  `json:"call"`
	Site    string  `json:"site"`
	Comm    string  `json:"comm"`
	Count   int64   `json:"count"`
	Bytes   int64   `json:"bytes"`
	Seconds float64 `json:"seconds"`
	Waiting float64 `json:"waiting"`
}

// LateData is how long the others waited for a rank, summed over them.
type LateData struct {
	Rank    int     `json:"rank"`
	Seconds float64 `json:"seconds"`
}

// Data returns the figures of every rank that left tables.
func (r *Report) Data() (data Data) {
	for _, one := range r.ranks {
		calls := make([]CallData, len(one.Calls))
		for i, c := range one.Calls {
			calls[i] = CallData{c.Name, keyOf(&c).path(), c.Comm, c.Count, c.Bytes, c.Time.Seconds(), c.Waiting.Seconds()}
		}
		slices.SortStableFunc(calls, func(a, b CallData) int { return cmp.Compare(b.Seconds, a.Seconds) })
		data.Ranks = append(data.Ranks, RankData{one.number, one.elapsed, calls})
	}
	for _, l := range r.late {
		data.Late = append(data.Late, LateData{l.rank, l.cost})
	}
	return data
}
