package osu

import (
	"cmp"
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/weft-hpc/weft/internal/job/settings"
)

// Options holds OSU's flags as they were typed. An empty one has OSU's default.
type Options struct {
	Sizes      string   // -m: [MIN:]MAX or MIN:, in bytes or with a unit
	Iterations string   // -i
	Warmup     string   // -x
	Window     string   // -W: messages in flight
	Buffers    string   // -b: single, or multiple for one per message in flight
	Threads    string   // -t: [SENDERS:]RECEIVERS
	Creation   string   // -w: how a one-sided benchmark makes its window
	Sync       string   // -s: how it completes its operations
	Memory     []string // the trailing arguments, such as H H
	Validate   bool     // -c
	Full       bool     // -f: add the fastest and slowest rank of a collective
	Tails      bool     // -z: add percentiles
	JSON       bool     // write one JSON document instead of OSU's table
}

const (
	maxIterations = 1_000_000_000 // An iteration's number is its tag, so it must fit with the warm-up added.
	maxWindow     = 1 << 16
	maxThreads    = 1 << 10
	maxSize       = 1 << 46 // This is beyond any memory, and safe to double.
	unset         = -1
)

// A plan is Options after checking.
type plan struct {
	sizes              []int
	requested          counts // unset where the default holds
	window             int
	slots              int // distinct buffers in a window
	senders, receivers int
	lent               bool // A one-sided benchmark uses WindowOver.
	sync               syncOption
	validate           bool
	full, tails, json  bool
	ignored            []string // flags that mean nothing to this benchmark
}

func (o Options) resolve(k *kind) (plan, error) {
	p := plan{validate: o.Validate, full: o.Full && k.isCollective(), tails: o.Tails, json: o.JSON, ignored: o.ignoredBy(k)}
	var multiple bool
	var errs [9]error
	p.sizes, errs[0] = parseSizes(o.Sizes, k.maxSize)
	p.requested.timed, errs[1] = parseCount("-i", o.Iterations, unset, 1, maxIterations)
	p.requested.warmup, errs[2] = parseCount("-x", o.Warmup, unset, 0, maxIterations)
	p.window, errs[3] = parseCount("-W", o.Window, 64, 1, maxWindow)
	p.senders, p.receivers, errs[4] = parseThreads(o.Threads)
	multiple, errs[5] = parseBuffers(o.Buffers)
	errs[6] = checkMemory(o.Memory)
	p.lent, errs[7] = parseCreation(o.Creation)
	p.sync, errs[8] = parseSync(o.Sync)

	// Messages that overwrite each other could not be validated. OSU's puts and gets never do.
	if p.slots = 1; k.family == bandwidths && (multiple || o.Validate || k.isOneSided()) {
		p.slots = p.window
	}
	if !k.movesData() {
		p.sizes, p.validate = []int{0}, false
	} else if !k.hasSizes() {
		p.sizes = []int{1}
	}
	return p, errors.Join(errs[:]...)
}

// ignoredBy names the flags that do not apply to k. They are not errors, since
// scripts pass one set of flags to many benchmarks.
func (o Options) ignoredBy(k *kind) []string {
	var flags []string
	note := func(flag string, given, applies bool) {
		if given && !applies {
			flags = append(flags, flag)
		}
	}
	note("-m", o.Sizes != "", k.hasSizes())
	note("-c", o.Validate, k.movesData())
	note("-W", o.Window != "", k.family == bandwidths)
	note("-b", o.Buffers != "", k.family == bandwidths && !k.isOneSided())
	note("-w", o.Creation != "", k.isOneSided())
	note("-s", o.Sync != "", k.isOneSided())
	note("-f", o.Full, k.isCollective())
	note("-t", o.Threads != "", k == threaded)
	return flags
}

func (b *Benchmark) countsFor(size int) counts {
	c := b.small
	if size > largeSize {
		c = b.large
	}
	if b.requested.timed != unset {
		c.timed = b.requested.timed
	}
	if b.requested.warmup != unset {
		c.warmup = b.requested.warmup
	}
	return c
}

// parseSizes returns MIN, twice that and so on up to MAX.
func parseSizes(text string, defaultMax int) ([]int, error) {
	low, high, ranged := strings.Cut(text, ":")
	if !ranged {
		low, high = "", low
	}
	least, errLow := settings.ParseSize(cmp.Or(strings.TrimSpace(low), "1"))
	most, errHigh := settings.ParseSize(cmp.Or(strings.TrimSpace(high), strconv.Itoa(defaultMax)))
	switch err := cmp.Or(errLow, errHigh); {
	case err != nil:
		return nil, fmt.Errorf("-m %q is not [MIN:]MAX: %w", text, err)
	case least > most:
		return nil, fmt.Errorf("-m %q is backwards: the minimum, %d, is above the maximum, %d", text, least, most)
	case most > maxSize:
		return nil, fmt.Errorf("-m %q is too large for memory: lower the maximum", text)
	}
	var sizes []int
	for size := least; size <= most; size = max(1, 2*size) {
		sizes = append(sizes, int(size))
	}
	return sizes, nil
}

func parseCount(flag, text string, byDefault, least, most int) (int, error) {
	if text == "" {
		return byDefault, nil
	}
	n, err := strconv.Atoi(strings.TrimSpace(text))
	if err != nil || n < least || n > most {
		return 0, fmt.Errorf("%s %q: give a whole number from %d to %d", flag, text, least, most)
	}
	return n, nil
}

func parseThreads(text string) (senders, receivers int, err error) {
	first, second, both := strings.Cut(text, ":")
	if !both {
		first, second = "", first
	}
	senders, errSenders := parseCount("-t", first, 1, 1, maxThreads)
	receivers, errReceivers := parseCount("-t", second, 2, 1, maxThreads)
	return senders, receivers, cmp.Or(errSenders, errReceivers)
}

func parseBuffers(text string) (multiple bool, err error) {
	switch normalize(text) {
	case "", "single":
		return false, nil
	case "multiple":
		return true, nil
	}
	return false, fmt.Errorf("-b %q: choose single or multiple", text)
}

func checkMemory(places []string) error {
	for i, place := range places {
		switch word := normalize(place); {
		case i < 2 && word == "h":
		case word == "d" || word == "md" || word == "mh":
			return fmt.Errorf("%s asks for device or managed memory, and weft sends only from host memory: use H H", place)
		default:
			return fmt.Errorf("unexpected argument %q: only H H may follow the benchmark's name", place)
		}
	}
	return nil
}
