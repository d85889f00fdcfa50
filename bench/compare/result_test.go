package main

import (
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// summed returns the result of figures by contender, weft's first. Nil is a fault.
func summed(r row, figures ...[]float64) *result {
	r.weft = contender{name: "weft"}
	for _, name := range []string{"Open MPI", "MPICH"}[:len(figures)-1] {
		r.peers = append(r.peers, contender{name: name})
	}
	res := newResult(r)
	for i, e := range res.Entries {
		if e.Figures = figures[i]; e.Figures == nil {
			e.Fault = "missing: there is no mpirun"
		}
	}
	res.summarize()
	return res
}

func TestSummaryInterpolatesQuartiles(t *testing.T) {
	assert.Equal(t, &summary{7, 7, 7, 7, 7}, summarize([]float64{7}))
	assert.Equal(t, &summary{1, 2, 3, 4, 100}, summarize([]float64{100, 1, 4, 2, 3}))
	assert.Equal(t, &summary{0, 3, 6, 9, 12}, summarize([]float64{12, 0, 8, 4}))
}

func TestRatioIsTakenWithinEachRoundAgainstItsBestPeer(t *testing.T) {
	// The medians alone would give 3 / 4.
	r := summed(row{}, []float64{1, 3, 20}, []float64{2, 4, 40}, []float64{8, 12, 10})
	assert.Equal(t, []float64{0.5, 0.75, 2}, r.ratios(r.weft()))
	r = summed(row{}, []float64{1, 3, 20}, []float64{2, 4, 40}, []float64{8, 2, 10})
	assert.Equal(t, 1.5, r.Ratio.Median)
	assert.Equal(t, "Open MPI", r.Best)
}

func TestAScoreIsTheGeometricMeanTheWorstCellAndTheLosses(t *testing.T) {
	cells, peer := unchangedCells(lineup{}, 1, 200, kib, mib), []float64{1, 1, 1}
	s := newScore([]*result{
		summed(cells[0], []float64{0.125, 0.125, 0.125}, peer),
		summed(cells[1], []float64{4, 4, 4}, peer),
		summed(cells[2], []float64{0.1, 2, 2}, peer),
		summed(cells[3], []float64{1, 1, 1}, peer),
	})
	assert.InDelta(t, 1, s.Mean, 1e-9)
	assert.Equal(t, []any{4.0, "200 B", 2, 1, false}, []any{s.Worst, s.WorstSize, s.Lost, s.High, s.Incomplete})
}

func TestASetIsWonOnlyWithEveryKindOfSource(t *testing.T) {
	line := tally([]score{
		{Set: "won", Mean: 0.9, Cells: 4, Lost: 1}, {Set: "won", Mean: 0.5, Cells: 4},
		{Set: "level once", Mean: 0.5, Cells: 3}, {Set: "level once", Mean: 1, Cells: 3, Lost: 2, High: 1},
		{Set: "incomplete", Mean: 0.5, Cells: 1, Incomplete: true},
	})
	assert.Contains(t, line, "won 1 of 3 sets")
	assert.Contains(t, line, "lost 3 of 15 cells, of which 1 are")
}

func TestReportShowsFaultsInEveryForm(t *testing.T) {
	cells := set{name: "shm latency", least: 1, most: mib}.cells([]int{1, 2 * mib})
	rep := report{Seed: 7, Rows: []*result{
		summed(row{name: "one", unit: "µs"}, []float64{1, 1}, []float64{2, 4}, nil),
		summed(cells[0], []float64{0.2}, []float64{0.4}, nil),
		summed(cells[1], nil, []float64{200}, nil),
		summed(cells[2], nil, nil, nil),
	}}
	rep.Sets = scoreSets(rep.Rows)
	dir := t.TempDir()
	require.NoError(t, rep.save(dir))
	require.NoError(t, rep.saveHeatMap(dir, true))
	read := func(name string) string {
		data, err := os.ReadFile(filepath.Join(dir, name))
		require.NoError(t, err)
		return string(data)
	}

	for _, line := range []string{
		"| one | 1.00 µs | 3.00 µs, Open MPI; MPICH missing | 0.375 | 0.312-0.438 |",
		"| 2 MiB | missing | 200 µs, Open MPI; MPICH missing | - | - |",
		"| shm latency | unchanged | 0.500 | 0.500 at 1 B | 0 of 1 | 0 | incomplete |",
		"| shm latency | written | - | - | 0 of 0 | 0 | incomplete |",
		"    The sizes were drawn from -seed 7.",
		"    MPICH missing: there is no mpirun (in one and 3 more)",
	} {
		assert.Contains(t, strings.Split(read("results.md"), "\n"), line)
	}
	assert.Contains(t, read("scoreboard.svg"), ">0.50?<")
	assert.True(t, strings.HasPrefix(read("scoreboard.png"), "\x89PNG"))

	var saved report
	require.NoError(t, json.Unmarshal([]byte(read("results.json")), &saved))
	assert.Equal(t, rep.Rows[0].Entries, saved.Rows[0].Entries)

	require.NoError(t, report{}.saveHeatMap(dir, false))
	assert.NoFileExists(t, filepath.Join(dir, "scoreboard.png"))
}
