package main

import (
	"image/color"
	"strconv"

	"gonum.org/v1/plot/text"
)

// The overview is the heat map made small enough for a page of text. Its cells have no figures, and
// a set has one line, with the unchanged source on the left and the written one on the right.
const (
	overviewNameColumns = 19
	meanColumns         = 6
	halfColumns         = meanColumns + sizeColumns
)

var overviewGrid = grid{cellWidth: 6, cellHeight: 9, left: overviewNameColumns + meanColumns, top: 4}

func writeOverview(scores []score, path string) error {
	sets := groupBy(scores, func(s score) string { return s.Set })
	return overviewGrid.write(path, halfColumns+sizeColumns+1, len(sets), func(m heatMap) {
		m.drawLegend()
		m.drawHalfHeader(0, "Source unchanged")
		m.drawHalfHeader(halfColumns, "Source written before each use")
		for line, set := range sets {
			m.label(-meanColumns-0.5, float64(line), 7, text.XRight, set[0].Set)
			for _, s := range set {
				m.drawHalfLine(float64(line), s)
			}
		}
	})
}

func (m heatMap) drawLegend() {
	m.label(-m.left+1, -3.5, 9, text.XLeft, "weft's time over the best C MPI's, by size: blue is faster, red is slower")
	for i, ratio := range []float64{0.33, 0.5, 0.7, 1, 1.4, 2, 3} {
		x := halfColumns + 6*float64(i)
		m.fill(x+1.5, -3.5, shade(ratio))
		m.label(x+2.5, -3.5, 7, text.XLeft, strconv.FormatFloat(ratio, 'g', -1, 64))
	}
}

func (m heatMap) drawHalfHeader(left float64, title string) {
	m.label(left, -2.1, 8, text.XLeft, title)
	m.label(left-1.6, -1, 7, text.XRight, "mean")
	for size := 1; column(size) < sizeColumns; size *= 32 {
		m.label(left+float64(column(size)), -1, 7, text.XCenter, sizeName(size))
	}
}

func (m heatMap) drawHalfLine(line float64, s score) {
	left := 0.0
	if s.Source == writtenSource {
		left = halfColumns
	}
	m.label(left-1.6, line, 7, text.XRight, figure(s.Mean, s.Incomplete))
	for _, r := range s.cells {
		var fill color.Color = color.Gray{Y: 0x80}
		if r.Ratio != nil && !r.hasFault() {
			fill = shade(r.Ratio.Median)
		}
		m.fill(left+float64(column(max(1, r.Size))), line, fill)
	}
}
