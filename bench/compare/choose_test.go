package main

import (
	"cmp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func chosen(t *testing.T, commandLine string) []row {
	rows, err := parseArgs(strings.Fields(commandLine)).chooseRows()
	require.NoError(t, err, commandLine)
	return rows
}

func TestNamesChooseSetsAndRows(t *testing.T) {
	for commandLine, want := range map[string]string{
		"shm latency":                    "shm latency",
		"-rounds 3 SHM-Latency -seed 2":  "shm latency",
		"shm latency 8":                  "shm latency 8 B",
		"shm halo":                       "shm halo 2 ranks; shm halo 8 ranks; shm halo 32 ranks",
		"shm bw, ring of 8":              "shm bw; ring of 8 ranks on 2 cores",
		"shm column 8,192":               "shm column 8,192",
		"collectives -rows barrier.[28]": "shm barrier 2 ranks; shm barrier 8 ranks",
		"-rows ^SHM.latency.8":           "shm latency 8 B",
	} {
		var names []string
		for _, r := range chosen(t, commandLine) {
			names = append(names, cmp.Or(r.set, r.name))
		}
		assert.Equal(t, want, strings.Join(slices.Compact(names), "; "), commandLine)
	}
}

func TestSizesChooseCells(t *testing.T) {
	for commandLine, want := range map[string]string{
		"shm bw -sizes 200,1KiB":                           "bw:200 bw:1024 bw:200:written bw:1024:written",
		"shm bw written -sizes 2-4,4M,5M":                  "bw:2:written bw:3:written bw:4:written bw:4194304:written",
		"shm reduce 8 ranks int32 max written -sizes 6,12": "reduce-int32-max:12:written",
	} {
		var workloads []string
		for _, r := range chosen(t, commandLine) {
			workloads = append(workloads, r.workload)
		}
		assert.Equal(t, want, strings.Join(workloads, " "), commandLine)
	}
}

func TestBadChoicesAreNamed(t *testing.T) {
	for commandLine, want := range map[string]string{
		"-rows (":             "-rows: error parsing regexp",
		"-rows nothing":       `no row matches "nothing"`,
		"shm bw,speed":        `starts with "speed"`,
		"ring of 8 -sizes 16": "-sizes leaves nothing to run",
		"-rounds -1":          "must be positive",
	} {
		_, err := parseArgs(strings.Fields(commandLine)).chooseRows()
		assert.ErrorContains(t, err, want, commandLine)
	}
	for _, list := range []string{"", "0", "8,,16", "64-8", "8x", "99999999999999999999"} {
		assert.ErrorContains(t, new(sizeFilter).parse(list), "neither a size nor a rising range", list)
	}
}

func TestSizesArePowersOfTwoAndOneBetweenEachPair(t *testing.T) {
	sets := allSets(host{})
	assert.Len(t, sets[0].sizes(1), 23+21)
	assert.Equal(t, sets[0].sizes(1), sets[0].sizes(1))
	assert.NotEqual(t, sets[0].sizes(1), sets[0].sizes(2))
	for _, s := range filter(sets, set.hasSizes) {
		for seed := range uint64(20) {
			var want, got []int
			for c := column(s.least); c <= column(s.most); c++ {
				if noRoom := c%2 == 1 && 1<<(c/2) == s.element; !noRoom {
					want = append(want, c)
				}
			}
			for _, size := range s.sizes(seed) {
				got = append(got, column(size))
				require.Zero(t, size%s.element, s.name)
			}
			require.Equal(t, want, got, "%s, seed %d", s.name, seed)
		}
	}
}
