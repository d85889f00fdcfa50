package main

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
)

// chooseRows returns the cells and single rows that the command line asks for.
func (c config) chooseRows() ([]row, error) {
	if c.rounds < 0 || c.timeout <= 0 {
		return nil, errors.New("-rounds and -timeout must be positive")
	}
	filter, err := regexp.Compile("(?i)" + c.filter)
	if err != nil {
		return nil, fmt.Errorf("-rows: %w", err)
	}
	cores, err := twoCores()
	if err != nil {
		return nil, err
	}
	rows, err := named(c.allRows(host{c.bin, c.openMPI5, cores}), c.names)
	if err != nil {
		return nil, err
	}
	rows = slices.DeleteFunc(rows, func(r row) bool { return !filter.MatchString(r.name) })
	if len(rows) == 0 && c.filter != "" {
		return nil, fmt.Errorf("no row matches %q: -list names them", c.filter)
	}
	rows = slices.DeleteFunc(rows, func(r row) bool { return c.sizes != nil && r.size == 0 })
	if len(rows) == 0 {
		return nil, errors.New("-sizes leaves nothing to run: it applies to sets, within their own range of sizes")
	}
	for i := range rows {
		c.adjust(&rows[i].lineup)
	}
	return rows, nil
}

func (c config) allRows(h host) []row {
	var rows []row
	for _, s := range allSets(h) {
		sizes := c.sizes.apply(s, s.sizes(c.seed))
		if c.quick && len(sizes) > 2 {
			sizes = []int{sizes[0], sizes[len(sizes)/2|1]}
		}
		rows = append(rows, s.cells(sizes)...)
	}
	// Jobs of 32 ranks are slow to start, and run no workload that those of 8 do not.
	return filter(append(rows, allSingleRows(h, c.quick)...), func(r row) bool { return !c.quick || r.weft.ranks < 32 })
}

// adjust applies the flags that change a lineup.
func (c config) adjust(l *lineup) {
	if c.quick {
		l.rounds, l.ms, l.warm = 1, 0, false
	}
	if c.rounds > 0 {
		l.rounds = c.rounds
	}
	if c.ms > 0 {
		l.ms = c.ms
	}
	if c.otherWeft != "" {
		l.other = new(l.weft.builtIn(c.otherWeft))
	}
}

// named returns the rows that a comma-separated list of names chooses. A name that is
// exactly a group's, a set's or a row's chooses that; any other, all that start with it.
func named(rows []row, names string) ([]row, error) {
	if normalize(names) == "" {
		return rows, nil
	}
	list := strings.Split(names, ",")
	if slices.ContainsFunc(rows, startsWith(normalize(names))) {
		list = []string{names} // The commas are part of one name.
	}
	chosen := make(map[string]bool)
	for _, typed := range list {
		name := normalize(typed)
		matches := func(r row) bool { return name == normalize(r.group) || name == normalize(r.set) }
		if !slices.ContainsFunc(rows, matches) {
			matches = startsWith(name)
		}
		if name == "" || !slices.ContainsFunc(rows, matches) {
			return nil, fmt.Errorf("no set or row to run has a name that starts with %q: -list names them", typed)
		}
		for _, r := range rows {
			chosen[r.name] = chosen[r.name] || matches(r)
		}
	}
	return slices.DeleteFunc(rows, func(r row) bool { return !chosen[r.name] }), nil
}

func startsWith(name string) func(row) bool {
	return func(r row) bool { return strings.HasPrefix(normalize(r.name), name) }
}

// normalize makes letter case and the kind of separator between words immaterial.
func normalize(name string) string {
	return strings.Join(strings.FieldsFunc(strings.ToLower(name), func(c rune) bool { return strings.ContainsRune(" \t,-_", c) }), " ")
}
