package report

import (
	"encoding/json"
	"io/fs"
	"math"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/weft-hpc/weft/internal/profile/format"
)

func TestIncompleteProfileGivesAReportOfTheRest(t *testing.T) {
	j := newJob(10)
	j.ranks[1].State, j.ranks[1].Blocked = format.Running, []format.Blocked{{Call: 1}, {Call: 1}}
	j.ranks[2].State, j.ranks[2].Notes = format.Failed, []string{"The mesh is inside out."}
	j.ranks[3].DroppedEvents = 1234
	j.ranks[4].Events = 1
	j.events[5] = []format.Event{{}, {}}
	j.events[7] = []format.Event{{Call: 2}} // It is newer than the tables.
	files := j.files(t)
	for _, name := range []string{"rank-5.events", "rank-8.json"} {
		files[name].Data = files[name].Data[:len(files[name].Data)-5]
	}
	files["rank-0.json"].Data = nil
	delete(files, "rank-6.events")
	delete(files, "rank-9.json")
	for _, stray := range []string{"rank-9.json.tmp", "rank-09.json", "rank--1.json", "report.html", "job-1/job"} {
		files[stray] = &fstest.MapFile{Data: []byte("stray")}
	}
	r := read(t, files)
	assert.Equal(t, []string{
		"The figures leave out ranks 0, 8-9, whose tables are missing or cut off.",
		"The job failed on rank 2.",
		"The profile of rank 1 is unfinished, as after a kill, and lacks the last moments.",
		"On rank 1: Recv at heat/main.go:20 had not returned.",
		"On rank 2: The mesh is inside out.",
		"The trace lacks the later calls of rank 3, which dropped 1,234 events. The figures count them.",
		"The events of ranks 4-6 are missing or cut off, so the trace lacks some of the calls.",
		"The figures leave out 1 job that this one started. Each has a profile in a folder such as job-1.",
	}, r.Notes())
	assert.Len(t, r.Data().Ranks, 7)
	assert.Len(t, readTrace(t, r).calls, 3)
	assert.Contains(t, written(t, r.WriteText), r.Notes()[0])
	assert.Contains(t, written(t, r.WriteHTML), r.Notes()[0])
}

func TestTraceTakesOnlyItsShareOfEachRank(t *testing.T) {
	const size = 1024
	j := newJob(size)
	j.events[3] = make([]format.Event, 1000)
	r := j.report(t)
	assert.Equal(t, []string{"To stay small enough for a browser, the trace has only the first calls of rank 3."}, r.Notes())
	assert.Len(t, r.rank(3).events, maxEventsBytes/size/format.EventSize-1)
}

func TestBadProfileIsRefusedWithCauseAndCure(t *testing.T) {
	edited := func(edit func(*format.Rank)) fstest.MapFS {
		j := pipeline()
		edit(&j.ranks[1])
		return j.files(t)
	}
	with := func(name string, file fstest.MapFile) fstest.MapFS {
		files := pipeline().files(t)
		files[name] = &file
		return files
	}
	holding := func(name, data string) fstest.MapFS { return with(name, fstest.MapFile{Data: []byte(data)}) }
	badEvent := format.AppendEvent([]byte(format.EventsHeader), &format.Event{Time: -1})
	for want, files := range map[string]fstest.MapFS{
		"has no profile: record one":                        {},
		"of its own: name one .* job-1":                     {"job-1/job": {}},
		"every rank's tables are cut off: copy":             {"rank-0.json": {}},
		"rank-0.json and rank-1.json are of different jobs": edited(func(r *format.Rank) { r.Job = "b" }),
		"different jobs: keep":                              edited(func(r *format.Rank) { r.Size = 4 }),
		"rank-1.json: a later release .*: use":              holding("rank-1.json", `{"version": 2, "calls": 1}`),
		"rank-1.json: the file is damaged.*: move":          holding("rank-1.json", "\x00\x1b"),
		"rank-1.json: it is longer than 32 MiB":             holding("rank-1.json", strings.Repeat("x", maxTablesBytes+1)),
		"rank-1.json: it is not a regular file":             with("rank-1.json", fstest.MapFile{Mode: fs.ModeNamedPipe}),
		"rank-1.events: the file is damaged.*: move":        holding("rank-1.events", "this is no events file"),
		"rank-1.events: .* impossible event":                holding("rank-1.events", string(badEvent)),
		"impossible rank":                                   edited(func(r *format.Rank) { r.Rank = 2 }),
		"impossible rank or size":                           edited(func(r *format.Rank) { r.Size = math.MaxInt64 }),
		"impossible time":                                   edited(func(r *format.Rank) { r.Elapsed = math.MaxInt64 }),
		"impossible number of events":                       edited(func(r *format.Rank) { r.DroppedEvents = -1 }),
		"impossible table of sizes":                         edited(func(r *format.Rank) { r.Sizes = make([]int64, 65) }),
		"impossible call:":                                  edited(func(r *format.Rank) { r.Calls[0].Bytes = -1 }),
		"impossible call in progress":                       edited(func(r *format.Rank) { r.Blocked = []format.Blocked{{Call: 2}} }),
		"impossible peer":                                   edited(func(r *format.Rank) { r.Peers[0].Peer = 3 }),
	} {
		_, err := Read(files)
		if assert.Error(t, err, want) {
			assert.Regexp(t, want, err.Error())
		}
	}
}

// FuzzRead gives rank 1 any files, beside a sound rank 0 or alone.
func FuzzRead(f *testing.F) {
	sound := exchange().files(f)
	f.Add(sound["rank-1.json"].Data, sound["rank-1.events"].Data, false)
	f.Add([]byte(`{"version":1,"rank":1,"size":2147483647,"start":-9223372036854775808,"elapsed":1,"sizes":[9223372036854775807,9223372036854775807],
		"clock":[{"at":-9223372036854775808,"peer":-5,"offset":9223372036854775807}],"calls":[{"time":5,"waiting":9}],
		"peers":[{"peer":2147483646,"bytes":9223372036854775807,"waiting":300000000000000000}]}`), sound["rank-1.events"].Data, true)
	f.Fuzz(func(t *testing.T, tables, events []byte, alone bool) {
		files := fstest.MapFS{"rank-1.json": {Data: tables}, "rank-1.events": {Data: events}}
		if !alone {
			files["rank-0.json"], files["rank-0.events"] = sound["rank-0.json"], sound["rank-0.events"]
		}
		r, err := Read(files)
		if err != nil {
			requirePlain(t, err.Error())
			return
		}
		requirePlain(t, written(t, r.WriteText))
		require.NotEmpty(t, written(t, r.WriteHTML))
		require.True(t, json.Valid([]byte(written(t, r.WriteTrace))))
		data := r.Data()
		_, err = json.Marshal(data)
		require.NoError(t, err)
		require.GreaterOrEqual(t, data.Late[len(data.Late)-1].Seconds, -1e-9*r.total.waiting)
	})
}
