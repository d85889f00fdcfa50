package main

import (
	"context"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

const patient = time.Minute

// scripted returns a contender whose race program runs the shell code each for
// every workload $w, and then the code last.
func scripted(t *testing.T, name, each, last string) contender {
	dir := t.TempDir()
	script := "#!/bin/sh\nexec <\"$4/0\"\nshift 4\nturn=$*\nwhile\nfor w in $turn; do\n" + each + "\ndone\nread turn; do :; done\n" + last + "\n"
	require.NoError(t, os.WriteFile(filepath.Join(dir, "race"), []byte(script), 0o777))
	return contender{name: name, ranks: 1, dir: dir}
}

func steady(t *testing.T, name, figure string) contender {
	return scripted(t, name, `echo "a library's chatter"; echo "$w `+figure+` us"`, "")
}

func testLineup(weft contender, peers ...contender) lineup {
	l := newLineup("test", 2, weft, peers...)
	l.warm = false
	return l
}

func runRace(t *testing.T, timeout time.Duration, rows ...row) []*result {
	results, err := race{timeout: timeout, rerun: true, progress: io.Discard}.run(t.Context(), rows)
	require.NoError(t, err)
	return results
}

// twoRows races the workloads a:1 and b:1 for two rounds.
func twoRows(t *testing.T, timeout time.Duration, weft contender, peers ...contender) (a, b *result) {
	l := testLineup(weft, peers...)
	results := runRace(t, timeout, l.ratio("a", "a:1"), l.ratio("b", "b:1"))
	return results[0], results[1]
}

// unchangedCells returns the cells of the workload s, with an unchanged source.
func unchangedCells(l lineup, sizes ...int) []row {
	return set{lineup: l, name: "set", workload: "s", least: 1, most: mib}.cells(sizes)[:len(sizes)]
}

// logging returns a maker of contenders that log their work, and a reader of the log.
func logging(t *testing.T) (logged func(name, figure string) contender, read func() string) {
	log := filepath.Join(t.TempDir(), "log")
	t.Setenv("LOG", log)
	logged = func(name, figure string) contender {
		return scripted(t, name, `echo `+name+`/$w >>"$LOG"; echo "$w `+figure+` us"`, `echo `+name+`/end >>"$LOG"`)
	}
	return logged, func() string {
		text, err := os.ReadFile(log)
		require.NoError(t, err)
		return strings.Join(strings.Fields(string(text)), " ")
	}
}

func TestContendersAlternateRowByRow(t *testing.T) {
	logged, read := logging(t)
	l := testLineup(logged("w", "1"), logged("p", "4")).cold()
	results := runRace(t, patient, l.ratio("a", "a:1"), l.ratio("b", "b:1"))
	assert.Equal(t, "w/a:1 p/a:1 w/b:1 p/b:1 w/end p/end p/a:1 w/a:1 p/b:1 w/b:1 w/end p/end", read())
	assert.Equal(t, []float64{0.25, 0.25}, results[0].ratios(results[0].weft()))
}

func TestContendersAlternateEveryFewCellsAndWarmUpAlike(t *testing.T) {
	logged, read := logging(t)
	runRace(t, patient, unchangedCells(newLineup("test", 1, logged("w", "1"), logged("p", "4")), 1, 2, 3, 4, 5, 6, 7)...)
	assert.Equal(t, "w/warm:100 w/s:1 w/s:2 w/s:3 w/s:4 w/s:5 w/s:6 p/warm:100 p/s:1 p/s:2 p/s:3 p/s:4 p/s:5 p/s:6 "+
		"w/warm:5 w/s:7 p/warm:5 p/s:7 w/end p/end", read())
}

func TestAHighCellRunsAgainAndCountsOnlyIfItStaysHigh(t *testing.T) {
	// Size 1 is a little slow, 2 is very slow, and 3 is very slow in the first job only.
	t.Setenv("SEEN", filepath.Join(t.TempDir(), "seen"))
	weft := scripted(t, "weft", `case $w in s:1) f=1.1;; s:2) f=2;; s:3) [ -e "$SEEN" ] && f=0.5 || f=2;; esac; echo "$w $f us"`, `: >"$SEEN"`)
	results := runRace(t, patient, unchangedCells(testLineup(weft, steady(t, "peer", "1")), 1, 2, 3)...)
	for i, want := range [][]float64{{1.1, 1.1}, {2, 2, 2, 2}, {2, 2, 0.5, 0.5}} {
		assert.Equal(t, want, results[i].weft().Figures)
	}
	assert.Equal(t, 1, newScore(results).High)
}

func TestTheOtherBuildIsNotAPeer(t *testing.T) {
	l := testLineup(steady(t, "weft", "2"), steady(t, "peer", "4"))
	l.other = new(steady(t, otherWeftName, "1"))
	r := runRace(t, patient, l.ratio("a", "a:1"))[0]
	assert.Equal(t, []any{"peer", 0.5, 0.25}, []any{r.Best, r.Ratio.Median, r.OtherRatio.Median})
}

func TestAPeerThatDoesNotFinishIsReported(t *testing.T) {
	noLauncher := steady(t, "peer", "9")
	noLauncher.launcher = []string{"no-such-launcher"}
	for want, peer := range map[string]contender{
		"missing: there is no /":                {name: "peer", ranks: 1, dir: t.TempDir()},
		"missing: there is no no-such-launcher": noLauncher,
		"failed: exit status 3: out of luck":    scripted(t, "peer", "echo out of luck >&2; exit 3", ""),
		"failed: it ended without a figure":     scripted(t, "peer", "exit 0", ""),
		"failed: exit status 4":                 scripted(t, "peer", `echo "$w 9 us"`, "exit 4"),
		`failed: "inf" is not a figure`:         steady(t, "peer", "inf"),
		"failed: it claims to take no time":     steady(t, "peer", "0"),
	} {
		a, b := twoRows(t, patient, steady(t, "weft", "1"), steady(t, "good", "2"), peer)
		for _, r := range []*result{a, b} {
			assert.Contains(t, r.Entries[2].Fault, want)
			assert.Equal(t, []any{"good", 0.5}, []any{r.Best, r.Ratio.Median}, want)
		}
	}
}

func TestAContenderThatHangsIsEnded(t *testing.T) {
	logged, read := logging(t)
	hanging := scripted(t, "weft", `echo started >>"$LOG"; exec sleep 600`, "")
	l := newLineup("test", 1, hanging, logged("p", "1"))
	for _, r := range runRace(t, time.Second, unchangedCells(l, 1, 2, 3, 4, 5, 6, 7)...) {
		assert.Equal(t, "timed out after 1s", r.weft().Fault)
		assert.Nil(t, r.Ratio)
	}
	assert.Equal(t, 1, strings.Count(read(), "started"), "a hang costs a set one timeout")
}

func TestAFaultCostsOnlyItsOwnRow(t *testing.T) {
	a, b := twoRows(t, patient, steady(t, "weft", "1"), scripted(t, "peer", `[ $w != a:1 ] || exit 1; echo "$w 2 us"`, ""))
	assert.Equal(t, []bool{true, false}, []bool{a.hasFault(), b.hasFault()})
}

func TestAnInterruptedRaceReportsNothing(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	_, err := race{timeout: patient, progress: io.Discard}.run(ctx, []row{testLineup(steady(t, "weft", "1")).ratio("a", "a:1")})
	assert.ErrorIs(t, err, context.Canceled)
}

func TestRowsThatShareJobsHaveTheSameContenders(t *testing.T) {
	first := map[string]row{}
	for _, r := range (config{}).allRows(host{openMPI5: "/opt"}) {
		if f, ok := first[r.label]; ok {
			assert.Equal(t, []any{f.weft, f.peers, f.ms, f.warm}, []any{r.weft, r.peers, r.ms, r.warm}, r.name)
		} else {
			first[r.label] = r
		}
	}
}

func TestAProgramRacesOnlyTwinsWithItsAnswer(t *testing.T) {
	printing := func(name, answer, seconds string) contender {
		return scripted(t, name, `printf 'peak `+answer+`\ntime: total 9 s, communication `+seconds+` s\n'; exit`, "")
	}
	peers := []contender{printing("same", "0.25000001", "0.4"), printing("other", "0.26", "0.2"), scripted(t, "mute", "exit", "")}
	args := []string{"", "", "", t.TempDir(), "once"}
	require.NoError(t, os.WriteFile(filepath.Join(args[3], "0"), nil, 0o666))
	r := row{lineup: newLineup("test", 1, printing("weft", "0.25", "0.1"), peers...), whole: &wholeRun{"race", args, args, readTimes(printedTimes.communicationMs)}}
	got := runRace(t, patient, r)[0]
	assert.Equal(t, []any{[]float64{100}, 0.25}, []any{got.weft().Figures, got.Ratio.Median})
	assert.Equal(t, `disagrees: it printed "peak 0.26", and weft "peak 0.25"`, got.Entries[2].Fault)
	assert.Contains(t, got.Entries[3].Fault, "there are no times in its output")
}

func TestCountsAndChecksumsMustBeEqual(t *testing.T) {
	assert.False(t, sameWord("939678", "939679"))
	assert.False(t, sameWord("e941cb3913a36846", "e941cb3913a36847"))
}
