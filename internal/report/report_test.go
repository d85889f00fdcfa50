package report

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"regexp"
	"strings"
	"testing"
	"testing/fstest"
	"time"
	"unicode/utf8"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/weft-hpc/weft/internal/profile/format"
)

// A job is a made-up profile. Its ranks run for 10 s.
type job struct {
	ranks  []format.Rank
	events map[int][]format.Event
}

// newJob returns ranks that make no calls yet from their two sites.
func newJob(size int) *job {
	j := &job{events: map[int][]format.Event{}}
	for number := range size {
		j.ranks = append(j.ranks, format.Rank{
			Job: "a", Rank: number, Size: size, Host: "node0", Command: []string{"./heat"}, State: format.Closed, Elapsed: 10 * time.Second,
			Calls: []format.Call{
				{Name: "Send", File: "/src/heat/main.go", Line: 10, Comm: "world"},
				{Name: "Recv", File: "/src/heat/main.go", Line: 20, Comm: "world"},
			},
		})
	}
	return j
}

// wait makes a rank wait for a peer in its Recv.
func (j *job) wait(rank, peer int, seconds float64) *job {
	r, took := &j.ranks[rank], time.Duration(seconds*1e9)
	recv := &r.Calls[1]
	recv.Count, recv.Time, recv.Waiting = recv.Count+1, recv.Time+took, recv.Waiting+took
	recv.WaitedFor = append(recv.WaitedFor, format.PeerTime{Peer: peer, Time: took})
	r.Peers = append(r.Peers, format.Peer{Peer: peer, Waiting: took})
	return j
}

func (j *job) send(from, to int, size int64) *job {
	r := &j.ranks[from]
	send := &r.Calls[0]
	send.Count, send.Bytes, send.Time = send.Count+1, send.Bytes+size, send.Time+time.Second
	r.Peers = append(r.Peers, format.Peer{Peer: to, Messages: 1, Bytes: size})
	r.Sizes = append(r.Sizes, make([]int64, 64-len(r.Sizes))...)
	r.Sizes[format.SizeClass(size)]++
	return j
}

func (j *job) files(t testing.TB) fstest.MapFS {
	files := fstest.MapFS{}
	for number, r := range j.ranks {
		r.Events += len(j.events[number])
		var tables bytes.Buffer
		require.NoError(t, format.WriteTables(&tables, r))
		events := []byte(format.EventsHeader)
		for _, e := range j.events[number] {
			events = format.AppendEvent(events, &e)
		}
		files[format.TablesFile(number)] = &fstest.MapFile{Data: tables.Bytes()}
		files[format.EventsFile(number)] = &fstest.MapFile{Data: events}
	}
	return files
}

func read(t testing.TB, files fstest.MapFS) *Report {
	r, err := Read(files)
	require.NoError(t, err)
	return r
}

func (j *job) report(t testing.TB) *Report { return read(t, j.files(t)) }

func written(t testing.TB, write func(io.Writer) error) string {
	var b strings.Builder
	require.NoError(t, write(&b))
	return b.String()
}

// pipeline has three ranks, of which the first is late.
func pipeline() *job { return newJob(3).send(0, 1, 3000).wait(1, 0, 6).send(1, 2, 8).wait(2, 1, 7) }

func TestTextSaysWhereTheTimeWent(t *testing.T) {
	require.Equal(t, `3 ranks ran for 10.0 s, and 50% of that was communication: 43% waiting for a peer and 6.7% moving data.
Recv at heat/main.go:20 took 43% of the job's time.
The others waited for rank 0, which was late by 6.00 s. They waited in Recv at heat/main.go:20.

CALL  SITE             COMM   SHARE  TIME    WAITING  CALLS  BYTES
Recv  heat/main.go:20  world  43%    13.0 s  13.0 s   2      0 B
Send  heat/main.go:10  world  6.7%   2.00 s  0        2      2.94 KiB

LATE RANK  HOST   LATE BY  OTHERS WAITED  ITS PEERS WAITED IN
0          node0  6.00 s   11.3 s         Recv at heat/main.go:20

RANK  HOST   TIME    OUTSIDE WEFT  MOVING DATA  WAITING
0     node0  10.0 s  9.00 s        1.00 s       0
1     node0  10.0 s  3.00 s        1.00 s       6.00 s
2     node0  10.0 s  3.00 s        0            7.00 s
`, written(t, pipeline().report(t).WriteText))
}

func TestJSONHasThePromisedFields(t *testing.T) {
	j := newJob(2).wait(1, 0, 6).send(1, 0, 8)
	j.ranks[0].Calls = nil
	got, err := json.Marshal(j.report(t).Data())
	require.NoError(t, err)
	require.JSONEq(t, `{"ranks": [{"rank": 0, "seconds": 10, "calls": []}, {"rank": 1, "seconds": 10, "calls": [
		{"call": "Recv", "site": "/src/heat/main.go:20", "comm": "world", "count": 1, "bytes": 0, "seconds": 6, "waiting": 6},
		{"call": "Send", "site": "/src/heat/main.go:10", "comm": "world", "count": 1, "bytes": 8, "seconds": 1, "waiting": 0}]}],
		"late": [{"rank": 0, "seconds": 6}, {"rank": 1, "seconds": 0}]}`, string(got))
}

func TestPageShowsTimesTrafficAndSizes(t *testing.T) {
	page := written(t, pipeline().report(t).WriteHTML)
	for _, want := range []string{
		`title="rank 1 on node0: 3.00 s outside weft, 1.00 s moving data, 6.00 s waiting"><i class="outside" style="height:30.00%">`,
		`style="left:16.67%" title="rank 0 was late by 6.00 s"`,
		`class="level6" style="grid-area:1/2" title="rank 0 to rank 1: 2.93 KiB in 1 message"`,
		`class="level2" style="grid-area:2/3" title="rank 1 to rank 2: 8 B in 1 message"`,
		`<i class="level2"></i>≤ 16 B`,
		`<td>2 KiB to &lt; 4 KiB</td><td>1</td><td>50%</td>`,
		`title="/src/heat/main.go:20">heat/main.go:20</td>`,
	} {
		assert.Contains(t, page, want)
	}
	assert.Contains(t, written(t, newJob(2).send(0, 1, 1000).send(1, 0, 500).report(t).WriteHTML), `<i class="level5"></i>≤ 512 B`)
	assert.NotRegexp(t, `ZgotmplZ|<script|<link|src=|href=|url\(|@import`, page)
}

func TestOutputStaysShortAtTenThousandRanks(t *testing.T) {
	const size, straggler = 10_000, 7777
	j := newJob(size)
	for rank := range size {
		j.send(rank, (rank+1)%size, 1024)
		j.ranks[rank].Calls[0].Line = 100 + rank
		if rank != straggler {
			j.wait(rank, (rank+size-1)%size, 5)
		}
		if rank%2 == 0 {
			j.ranks[rank].Notes, j.ranks[rank].DroppedEvents = []string{fmt.Sprint("note ", rank)}, 1
		}
	}
	r := j.report(t)
	text, page := written(t, r.WriteText), written(t, r.WriteHTML)
	assert.Contains(t, text, "The others waited for rank 7777, which was late by 5.00 s.")
	assert.Less(t, strings.Count(text, "\n"), 40)
	assert.Less(t, len(text), 3000)
	assert.Less(t, len(page), 200<<10)
	assert.Contains(t, page, "rank 7777 on node0: ")
	assert.Contains(t, page, "ranks 79-157 to ranks 79-157: 78 KiB in 78 messages")
}

// requirePlain requires text that a terminal only shows.
func requirePlain(t testing.TB, text string) {
	require.True(t, utf8.ValidString(text), "%q", text)
	require.NotRegexp(t, unprintable, text)
}

var unprintable = regexp.MustCompile(`[^\n\P{Cc}]|\p{Cf}`)

func TestNamesStayText(t *testing.T) {
	const name = "<b>\"&\x1b[2J\t\n\u009b\u202e%s é"
	j := pipeline()
	for i := range j.ranks {
		r := &j.ranks[i]
		r.Host, r.Command, r.Notes, r.Blocked = name, []string{name}, []string{name}, []format.Blocked{{Call: 1}}
		r.Calls[1].Name, r.Calls[1].File, r.Calls[1].Comm = name, name, name
	}
	files := j.files(t)
	files["job-\xff"+name+"/job"] = &fstest.MapFile{}
	r := read(t, files)

	const shown = `<b>"&\x1b[2J\t\n\u009b\u202e%s é`
	text, page := written(t, r.WriteText), written(t, r.WriteHTML)
	requirePlain(t, text)
	requirePlain(t, page)
	assert.Contains(t, text, shown+"  "+shown+":20  "+shown)
	assert.Contains(t, text, `job-\xff<b>`)
	assert.NotContains(t, page, "<b>")
	assert.Contains(t, page, `<td class="name">&lt;b&gt;&#34;&amp;\x1b[2J`)
	assert.Equal(t, name, r.Data().Ranks[1].Calls[0].Comm)
	assert.Equal(t, shown, readTrace(t, r).calls[0].Args.Comm)
}

func TestFiguresHaveThreeDigitsAndAUnit(t *testing.T) {
	assert.Equal(t, []string{"0.04 µs", "999 µs", "1.00 ms", "10.0 ms", "1.00 s", "86400 s"},
		[]string{formatSeconds(4e-8), formatSeconds(999.4e-6), formatSeconds(999.6e-6), formatSeconds(9.996e-3), formatSeconds(0.9999), formatSeconds(86400)})
	assert.Equal(t, []string{"1023 B", "1 KiB", "1.50 MiB", "999", "1,234,567"},
		[]string{formatBytes(1023), formatBytes(1024), formatBytes(3 << 19), formatCount(999), formatCount(1234567)})
}
