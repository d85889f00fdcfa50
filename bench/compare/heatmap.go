package main

import (
	"errors"
	"fmt"
	"image/color"
	"math"
	"os"
	"path/filepath"

	"gonum.org/v1/plot"
	"gonum.org/v1/plot/font"
	"gonum.org/v1/plot/text"
	"gonum.org/v1/plot/vg"
	"gonum.org/v1/plot/vg/draw"
)

// The heat map has a line for each score and a column for each size.
const (
	nameColumns, sizeColumns = 13, 45
	meanColumn               = -1.5
)

// In a grid, positions are counted in cells, from the first size's column and the first line of scores.
type grid struct {
	cellWidth, cellHeight vg.Length
	left, top             float64 // the columns and lines before those
}

var heatMapGrid = grid{cellWidth: 21, cellHeight: 12, left: nameColumns, top: 4}

type heatMap struct {
	draw.Canvas
	grid
}

// saveHeatMap draws the sets, if any were run.
func (rep report) saveHeatMap(dir string, png bool) error {
	// An earlier run's picture must not pass for this one's.
	path := filepath.Join(dir, "scoreboard.")
	if err := errors.Join(os.RemoveAll(path+"svg"), os.RemoveAll(path+"png")); err != nil || len(rep.Sets) == 0 {
		return err
	}
	err := heatMapGrid.write(path+"svg", sizeColumns+1, len(rep.Sets), func(m heatMap) {
		m.drawHeader()
		for line, s := range rep.Sets {
			m.drawScore(float64(line), s)
		}
	})
	if err != nil || !png {
		return err
	}
	return writeOverview(rep.Sets, path+"png")
}

// write saves a picture in the format that the path's extension names.
func (g grid) write(path string, columns, lines int, paint func(heatMap)) error {
	width, height := vg.Length(g.left+float64(columns))*g.cellWidth, vg.Length(g.top+float64(lines)+1)*g.cellHeight
	canvas, err := draw.NewFormattedCanvas(width, height, filepath.Ext(path)[1:])
	if err != nil {
		return err
	}
	m := heatMap{draw.New(canvas), g}
	m.SetColor(color.White)
	m.Fill(m.Path())
	paint(m)
	file, err := os.Create(path)
	if err != nil {
		return err
	}
	_, err = canvas.WriteTo(file)
	return errors.Join(err, file.Close())
}

func (m heatMap) drawHeader() {
	m.label(-nameColumns+1, -3.2, 10, text.XLeft, "weft's time over the best C MPI's, by size: blue is faster, red is slower")
	m.label(-nameColumns+1, -2.2, 7, text.XLeft, fmt.Sprintf("Sizes are in bytes, and for step in microseconds. Between two powers of two lies a drawn size. "+
		"A frame marks a lower quartile above %v, and a question mark a contender that did not finish.", rerunAbove))
	m.label(meanColumn, -1, 7, text.XCenter, "mean")
	for size := 1; column(size) < sizeColumns; size *= 2 {
		m.label(float64(column(size)), -1, 7, text.XCenter, sizeName(size))
	}
}

func (m heatMap) drawScore(line float64, s score) {
	m.label(meanColumn-0.7, line, 8, text.XRight, s.cells[0].row.series())
	m.cell(meanColumn, line, s.Mean, s.Incomplete)
	for _, r := range s.cells {
		x, ratio := float64(column(max(1, r.Size))), 0.0
		if r.Ratio != nil {
			ratio = r.Ratio.Median
		}
		if m.cell(x, line, ratio, r.hasFault()); r.staysHigh() {
			m.SetLineStyle(draw.LineStyle{Color: color.Black, Width: 0.6})
			m.Stroke(m.box(x, line))
		}
	}
}

// cell draws a ratio, where 0 stands for none.
func (m heatMap) cell(x, line, ratio float64, incomplete bool) {
	if ratio > 0 {
		m.fill(x, line, shade(ratio))
	}
	m.label(x, line, 7, text.XCenter, figure(ratio, incomplete))
}

func (m heatMap) fill(x, line float64, c color.Color) {
	m.SetColor(c)
	m.Fill(m.box(x, line))
}

func figure(ratio float64, incomplete bool) (label string) {
	if ratio > 0 {
		label = fmt.Sprintf("%.*f", max(0, 2-max(0, int(math.Log10(ratio)))), ratio)
	}
	if incomplete {
		label += "?"
	}
	return label
}

// shade goes from blue at a third, through nearly white at 1, to red at three.
func shade(ratio float64) color.Color {
	end := color.RGBA{R: 0xe0, G: 0x50, B: 0x3c}
	if ratio < 1 {
		end = color.RGBA{R: 0x43, G: 0x93, B: 0xd3}
	}
	strength := min(1, math.Abs(math.Log(ratio))/math.Log(3))
	mix := func(to uint8) uint8 { return uint8(0xf7 + strength*(float64(to)-0xf7)) }
	return color.RGBA{mix(end.R), mix(end.G), mix(end.B), 0xff}
}

func (m heatMap) center(x, line float64) vg.Point {
	return vg.Point{X: vg.Length(m.left+x+0.5) * m.cellWidth, Y: m.Max.Y - vg.Length(m.top+line+0.5)*m.cellHeight}
}

func (m heatMap) box(x, line float64) vg.Path {
	center, half := m.center(x, line), vg.Point{X: m.cellWidth/2 - 0.5, Y: m.cellHeight/2 - 0.5}
	return vg.Rectangle{Min: center.Sub(half), Max: center.Add(half)}.Path()
}

func (m heatMap) label(x, line float64, size vg.Length, align text.XAlignment, label string) {
	style := text.Style{
		Color: color.Black, Font: font.Font{Typeface: "Liberation", Variant: "Sans", Size: size},
		XAlign: align, YAlign: text.YCenter, Handler: plot.DefaultTextHandler,
	}
	m.FillText(style, m.center(x, line), label)
}
