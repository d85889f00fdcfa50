package report

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/weft-hpc/weft/internal/profile/format"
)

const (
	maxTablesBytes = 32 << 20
	// maxEventsBytes is how much of all events files together goes into the trace. It makes
	// about 100 MB of JSON, which a browser can still open.
	maxEventsBytes = 16 << 20
	// maxTime is longer than any job, and short enough that sums of a few times do not overflow.
	maxTime = 10 * 365 * 24 * time.Hour
)

const howToRecord = `record one with "weft run --profile DIR" or WEFT_PROFILE=DIR, and name that folder`

// A folder is what could be read of a profile.
type folder struct {
	files   fs.FS
	ranks   []*rank // in rising order
	nested  []string
	cutOff  bool    // Some tables end early, and are not in ranks.
	partial rankSet // Their events file is missing, or ends early.
	limited rankSet // They have more events than the trace takes.
}

func load(files fs.FS) (*folder, error) {
	f := &folder{files: files}
	numbers, err := f.list()
	if err != nil {
		return nil, err
	}
	for _, number := range numbers {
		if err := f.loadTables(number); err != nil {
			return nil, fileError(format.TablesFile(number), err)
		}
	}
	switch {
	case len(f.ranks) == 0 && f.cutOff:
		return nil, errors.New("every rank's tables are cut off: copy the folder again, or run the job again")
	case len(f.ranks) == 0 && len(f.nested) > 0:
		return nil, fmt.Errorf("the folder has no profile of its own: name one of the folders in it, such as %s", abridged(f.nested[0]))
	case len(f.ranks) == 0:
		return nil, errors.New("the folder has no profile: " + howToRecord)
	}
	for _, r := range f.ranks {
		if first := f.ranks[0]; r.Job != first.Job || r.Size != first.Size {
			return nil, fmt.Errorf("%s and %s are of different jobs: keep each job's files in a folder of its own",
				format.TablesFile(first.number), format.TablesFile(r.number))
		}
		if err := f.loadEvents(r); err != nil {
			return nil, fileError(format.EventsFile(r.number), err)
		}
	}
	return f, nil
}

// list returns the ranks that have tables, in rising order, and notes the folders of other jobs.
func (f *folder) list() (numbers []int, err error) {
	entries, err := fs.ReadDir(f.files, ".")
	if err != nil {
		return nil, fmt.Errorf("%w, so there is no profile to read: %s", withoutPath(err), howToRecord)
	}
	for _, entry := range entries {
		var number int32
		if _, err := fmt.Sscanf(entry.Name(), "rank-%d", &number); err == nil && number >= 0 && entry.Name() == format.TablesFile(int(number)) {
			numbers = append(numbers, int(number))
		} else if entry.IsDir() && strings.HasPrefix(entry.Name(), "job-") {
			f.nested = append(f.nested, entry.Name())
		}
	}
	slices.Sort(numbers)
	return numbers, nil
}

func withoutPath(err error) error {
	if inPath, ok := errors.AsType[*fs.PathError](err); ok {
		return inPath.Err
	}
	return err
}

func fileError(name string, err error) error {
	cure := "move it out of the folder for a report of the rest"
	if errors.Is(err, format.ErrNewer) {
		cure = "use that release's weft command"
	}
	return fmt.Errorf("%s: %s: %s", name, abridgedTo(withoutPath(err).Error(), 200), cure)
}

// read passes at most limit bytes of a file to parse, and reports whether there were more.
func (f *folder) read(name string, limit int64, parse func(io.Reader) error) (longer bool, err error) {
	info, err := fs.Stat(f.files, name)
	if err != nil {
		return false, err
	}
	if !info.Mode().IsRegular() { // Opening a pipe could block for ever.
		return false, errors.New("it is not a regular file")
	}
	file, err := f.files.Open(name)
	if err != nil {
		return false, err
	}
	defer file.Close()
	return info.Size() > limit, parse(io.LimitReader(file, limit))
}

func (f *folder) loadTables(number int) error {
	var tables format.Rank
	longer, err := f.read(format.TablesFile(number), maxTablesBytes, func(r io.Reader) (err error) {
		tables, err = format.ReadTables(r)
		return err
	})
	switch {
	case longer && !errors.Is(err, format.ErrNewer):
		return fmt.Errorf("it is longer than %s, which no rank's tables are", formatBytes(maxTablesBytes))
	case errors.Is(err, format.ErrCutOff):
		f.cutOff = true
		return nil
	case err != nil:
		return err
	}
	if what := impossibleIn(&tables, number); what != "" {
		return fmt.Errorf("the file is damaged, as it has an impossible %s", what)
	}
	f.ranks = append(f.ranks, newRank(tables))
	return nil
}

func (f *folder) loadEvents(r *rank) error {
	limit := max(maxEventsBytes/len(f.ranks), len(format.EventsHeader))
	longer, err := f.read(format.EventsFile(r.number), int64(limit), func(from io.Reader) (err error) {
		r.events, err = format.ReadEvents(from)
		return err
	})
	switch {
	case err != nil && !errors.Is(err, format.ErrCutOff) && !errors.Is(err, fs.ErrNotExist):
		return err
	case slices.ContainsFunc(r.events, func(e format.Event) bool { return e.Call < 0 || !isTime(e.Start, e.Time, e.Waiting) }):
		return errors.New("the file is damaged, as it has an impossible event")
	case longer:
		f.limited.add(r.number, r.number)
	case len(r.events) < r.Events || err != nil:
		f.partial.add(r.number, r.number)
	}
	// A rank that was killed may have written events after its last tables.
	r.events = slices.DeleteFunc(r.events, func(e format.Event) bool { return e.Call >= len(r.Calls) })
	return nil
}

func isTime(times ...time.Duration) bool {
	return slices.Min(times) >= 0 && slices.Max(times) <= maxTime
}

// impossibleIn names the first thing in the tables of the given rank that no job can have
// written, if there is one.
func impossibleIn(r *format.Rank, number int) string {
	isPeer := func(peer int) bool { return peer >= format.OtherPeer && peer < r.Size }
	unless := func(possible bool, what string) string {
		if possible {
			return ""
		}
		return what
	}
	return cmp.Or(
		unless(r.Rank == number && r.Rank < r.Size && r.Size <= math.MaxInt32, "rank or size"),
		unless(isTime(r.Elapsed), "time"),
		unless(r.Events >= 0 && r.DroppedEvents >= 0, "number of events"),
		unless(len(r.Sizes) <= 64 && all(r.Sizes, func(count int64) bool { return count >= 0 }), "table of sizes"),
		unless(all(r.Calls, func(c format.Call) bool {
			return c.Count >= 0 && c.Bytes >= 0 && isTime(c.Time, c.Waiting) &&
				all(c.WaitedFor, func(w format.PeerTime) bool { return isPeer(w.Peer) && isTime(w.Time) })
		}), "call"),
		unless(all(r.Blocked, func(b format.Blocked) bool {
			return b.Call >= 0 && b.Call < len(r.Calls) && isPeer(b.Peer) && isTime(b.Start)
		}), "call in progress"),
		unless(all(r.Peers, func(p format.Peer) bool {
			return isPeer(p.Peer) && p.Messages >= 0 && p.Bytes >= 0 && isTime(p.Waiting)
		}), "peer"),
	)
}

func all[T any](items []T, holds func(T) bool) bool {
	return !slices.ContainsFunc(items, func(item T) bool { return !holds(item) })
}
