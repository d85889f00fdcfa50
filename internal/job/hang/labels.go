package hang

import (
	"maps"
	"slices"
)

// A program never sees a context id, so the printed reports call communicators by letters.

// numberComms returns a copy of reports in which the communicators other than the world
// are numbered from 1, in the order of their context ids.
func numberComms(reports []Report) []Report {
	reports = slices.Clone(reports)
	var lists [][]Entry
	ids := map[uint32]bool{0: true}
	for i := range reports {
		for _, list := range []*[]Entry{&reports[i].Sends, &reports[i].Receives, &reports[i].Unexpected} {
			*list = slices.Clone(*list)
			lists = append(lists, *list)
			for _, e := range *list {
				ids[e.Comm] = true
			}
		}
	}
	sorted := slices.Sorted(maps.Keys(ids))
	for _, list := range lists {
		for i := range list {
			number, _ := slices.BinarySearch(sorted, list[i].Comm)
			list[i].Comm = uint32(number)
		}
	}
	return reports
}

// letters returns A to Z for 1 to 26, and then AA, AB and so on.
func letters(n uint32) string {
	if n == 0 {
		return ""
	}
	return letters((n-1)/26) + string(rune('A'+(n-1)%26))
}
