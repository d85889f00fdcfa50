package report

import (
	"fmt"
	"slices"
	"strconv"

	"github.com/weft-hpc/weft/internal/profile/format"
)

// maxGroups is the most columns that a chart has. A larger job has several ranks in each.
const maxGroups = 128

// A grouping gives each column of a chart some consecutive ranks.
type grouping struct {
	Group int // ranks in each column
	Side  int // columns
	size  int
}

func groupRanks(size int) grouping {
	group := (size + maxGroups - 1) / maxGroups
	return grouping{Group: group, Side: (size + group - 1) / group, size: size}
}

func (g grouping) ranks(column int) rankSet {
	return rankSet{{column * g.Group, min((column+1)*g.Group, g.size) - 1}}
}

func (g grouping) middle(column int) percent { return percentOf(float64(column)+0.5, float64(g.Side)) }

// ticks labels every column or, if there are many, every second, fourth and so on.
func (g grouping) ticks() (ticks []mark) {
	const maxTicks = 8
	step := 1
	for step*maxTicks < g.Side {
		step *= 2
	}
	for column := 0; column < g.Side; column += step {
		ticks = append(ticks, mark{g.middle(column), strconv.Itoa(column * g.Group)})
	}
	return ticks
}

// A mark is a label at some distance from a chart's left or top.
type mark struct {
	At    percent
	Label string
}

type axes struct {
	XTitle, YTitle string
	X, Y           []mark
}

// timeChart is the picture of time by rank.
type timeChart struct {
	grouping
	Axes    axes
	Columns []timeColumn
	Marks   []mark // above the stragglers
}

type timeColumn struct {
	Title                    string
	Outside, Moving, Waiting percent
}

func (r *Report) timeChart() timeChart {
	g := groupRanks(r.size)
	chart := timeChart{grouping: g, Axes: axes{"Rank", "Time", g.ticks(), timeTicks(r.longest)}}
	shown := make([]*rank, g.Side) // A mean would hide a straggler.
	for _, one := range r.ranks {
		if s := &shown[one.number/g.Group]; *s == nil || one.busy > (*s).busy {
			*s = one
		}
	}
	marked := make([]bool, g.Side)
	for _, l := range r.stragglers() {
		if column := l.rank / g.Group; !marked[column] {
			marked[column], shown[column] = true, r.rank(l.rank)
			chart.Marks = append(chart.Marks, mark{g.middle(column), fmt.Sprintf("rank %d was late by %s", l.rank, formatSeconds(l.delay))})
		}
	}
	for column, one := range shown {
		c := timeColumn{Title: fmt.Sprintf("no tables of %s", g.ranks(column))}
		if one != nil {
			c = timeColumn{
				fmt.Sprintf("rank %d on %s: %s outside weft, %s moving data, %s waiting",
					one.number, abridged(one.Host), formatSeconds(one.outside()), formatSeconds(one.moving()), formatSeconds(one.waiting)),
				percentOf(one.outside(), r.longest), percentOf(one.moving(), r.longest), percentOf(one.waiting, r.longest),
			}
		}
		chart.Columns = append(chart.Columns, c)
	}
	return chart
}

// timeTicks returns round times from 0 at the bottom to at most top.
func timeTicks(top float64) (ticks []mark) {
	const maxSteps = 6
	step := 1e-6
	for i := 0; step*maxSteps < top; i++ {
		step *= []float64{2, 2.5, 2}[i%3] // 1, 2, 5, 10
	}
	for at := 0.0; at <= top; at += step {
		ticks = append(ticks, mark{100 - percentOf(at, top), formatSeconds(at)})
	}
	return ticks
}

// levels is how many shades the matrix has.
const levels = 6

// matrix is the picture of who sent how much to whom.
type matrix struct {
	grouping
	Axes   axes
	Legend []cell
	Cells  []cell
}

// A cell has a shade from 1 to levels. Rows and columns count from 1, as in CSS.
type cell struct {
	Row, Column, Level int
	Label, Title       string
}

type traffic struct{ messages, bytes float64 }

// matrix returns nil if no rank has sent to another.
func (r *Report) matrix() *matrix {
	const maxLabeledSide = 6
	g := groupRanks(r.size)
	sums := r.sumTraffic(g)
	m := &matrix{grouping: g, Axes: axes{"Receiver", "Sender", g.ticks(), g.ticks()}}
	bounds := levelBounds(sums)
	for level, bound := range bounds {
		m.Legend = append(m.Legend, cell{Level: levels - len(bounds) + level + 1, Label: "≤ " + formatBytes(bound)})
	}
	for at, sum := range sums {
		if sum == (traffic{}) {
			continue
		}
		from, to := at/g.Side, at%g.Side
		level, _ := slices.BinarySearch(bounds, sum.bytes)
		c := cell{Row: from + 1, Column: to + 1, Level: m.Legend[level].Level,
			Title: fmt.Sprintf("%s to %s: %s in %s", g.ranks(from), g.ranks(to), formatBytes(sum.bytes), counted(sum.messages, "message"))}
		if g.Side <= maxLabeledSide {
			c.Label = formatBytes(sum.bytes)
		}
		m.Cells = append(m.Cells, c)
	}
	if len(m.Cells) == 0 {
		return nil
	}
	lightest := slices.MinFunc(m.Cells, func(a, b cell) int { return a.Level - b.Level }).Level
	m.Legend = slices.DeleteFunc(m.Legend, func(c cell) bool { return c.Level < lightest })
	return m
}

// sumTraffic returns the matrix row by row.
func (r *Report) sumTraffic(g grouping) []traffic {
	sums := make([]traffic, g.Side*g.Side)
	for _, one := range r.ranks {
		for _, p := range one.Peers {
			if p.Peer != format.OtherPeer {
				sum := &sums[one.number/g.Group*g.Side+p.Peer/g.Group]
				sum.messages += float64(p.Messages)
				sum.bytes += float64(p.Bytes)
			}
		}
	}
	return sums
}

// levelBounds returns the most bytes of each shade, in rising order. Each is twice the one before,
// or four times if the smallest cell would otherwise be off the scale.
func levelBounds(sums []traffic) (bounds []float64) {
	top, ratio := 1.0, 2.0
	for _, sum := range sums {
		for top < sum.bytes {
			top *= 2
		}
	}
	if slices.ContainsFunc(sums, func(sum traffic) bool { return sum.bytes > 0 && sum.bytes <= top/(1<<levels) }) {
		ratio = 4
	}
	for bound := top; bound >= 1 && len(bounds) < levels; bound /= ratio {
		bounds = append(bounds, bound)
	}
	slices.Reverse(bounds)
	return bounds
}
