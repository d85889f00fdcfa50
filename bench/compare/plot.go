package main

import (
	"errors"
	"image/color"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strconv"

	"gonum.org/v1/plot"
	"gonum.org/v1/plot/font"
	"gonum.org/v1/plot/plotter"
	"gonum.org/v1/plot/vg"
	"gonum.org/v1/plot/vg/draw"
)

// A quantity is what a chart makes of the time of a message.
type quantity struct {
	unit string // short, since the library pads the plot by the label's length
	hint string
	of   func(size, micros float64) float64
	// The legend goes in a corner that the curves leave free.
	legendOnTop bool
}

var (
	latency   = quantity{"µs", "lower is better", func(_, us float64) float64 { return us }, true}
	bandwidth = quantity{"MB/s", "higher is better", func(size, us float64) float64 { return size / us }, true}
	rate      = quantity{"million/s", "higher is better", func(_, us float64) float64 { return 1 / us }, false}
)

var charts = []struct {
	file, title, series string
	quantity
}{
	{"latency", "Latency over shared memory", "shm latency", latency},
	{"latency-fresh", "Latency over shared memory, freshly written buffers", "shm fresh", latency},
	{"bandwidth", "Bandwidth over shared memory", "shm stream", bandwidth},
	{"rate", "Message rate over shared memory", "shm stream", rate},
	{"tcp-latency", "Latency over TCP", "TCP latency", latency},
	{"tcp-bandwidth", "Bandwidth over TCP", "TCP stream", bandwidth},
	{"tcp-rate", "Message rate over TCP", "TCP stream", rate},
}

// styles tell contenders apart by shape as well as by color.
var styles = map[string]draw.GlyphStyle{
	weftName:         {Color: color.RGBA{0xd5, 0x5e, 0x00, 0xff}, Shape: draw.CircleGlyph{}},
	"Open MPI":       {Color: color.RGBA{0x00, 0x72, 0xb2, 0xff}, Shape: draw.SquareGlyph{}},
	"MPICH":          {Color: color.RGBA{0x00, 0x9e, 0x73, 0xff}, Shape: draw.TriangleGlyph{}},
	"Open MPI 5":     {Color: color.RGBA{0x56, 0xb4, 0xe9, 0xff}, Shape: draw.CrossGlyph{}},
	"Open MPI (ofi)": {Color: color.RGBA{0xcc, 0x79, 0xa7, 0xff}, Shape: draw.PlusGlyph{}},
}

// plot draws the charts for which the sweep has figures.
func (rep report) plot(dir string, png bool) error {
	plot.DefaultFont = font.Font{Typeface: "Liberation", Variant: "Sans"}
	formats := []string{".svg"}
	if png {
		formats = append(formats, ".png")
	}
	for _, c := range charts {
		// An earlier run's chart must not pass for this one's.
		path := filepath.Join(dir, c.file)
		if err := errors.Join(os.RemoveAll(path+".svg"), os.RemoveAll(path+".png")); err != nil {
			return err
		}
		results := rep.series(c.series)
		if !slices.ContainsFunc(results, func(r *result) bool { return r.weft().Fault == "" || r.Best != "" }) {
			continue
		}
		p, err := chart(c.title, c.quantity, results)
		if err != nil {
			return err
		}
		for _, format := range formats {
			if err := p.Save(20*vg.Centimeter, 12*vg.Centimeter, path+format); err != nil {
				return err
			}
		}
	}
	return nil
}

func chart(title string, q quantity, results []*result) (*plot.Plot, error) {
	p := plot.New()
	p.Title.Text, p.X.Label.Text, p.Y.Label.Text = title+" (fastest round; "+q.hint+")", "Message size", q.unit
	p.X.Scale, p.Y.Scale = plot.LogScale{}, plot.LogScale{}
	p.X.Tick.Marker, p.Y.Tick.Marker = plot.TickerFunc(sizeTicks), plot.TickerFunc(decimalTicks)
	p.Legend.Top, p.Legend.Left, p.Legend.XOffs = q.legendOnTop, true, vg.Points(8)
	p.Legend.Padding, p.Title.Padding = vg.Points(2), vg.Points(6)
	grid := plotter.NewGrid()
	grid.Vertical.Color, grid.Horizontal.Color = color.Gray{0xe4}, color.Gray{0xe4}
	p.Add(grid)
	for i := range results[0].Entries {
		if err := addCurve(p, q, results, i); err != nil {
			return nil, err
		}
	}
	// The margin also keeps a lone point's axes positive, as logarithms need.
	p.X.Min, p.X.Max, p.Y.Min, p.Y.Max = p.X.Min/1.3, p.X.Max*1.3, p.Y.Min/1.3, p.Y.Max*1.3
	return p, nil
}

// addCurve draws the medians of the results' i-th contender.
func addCurve(p *plot.Plot, q quantity, results []*result, i int) error {
	name := results[0].Entries[i].Name
	var points plotter.XYs
	for _, r := range results {
		// Medians would jump between the rounds in which the cores shared a cache and the rest.
		if e, size := r.Entries[i], float64(r.row.size); e.Summary != nil {
			points = append(points, plotter.XY{X: size, Y: q.of(size, slices.Min(e.Figures))})
		}
	}
	if len(points) == 0 {
		p.Legend.Add(name + " (did not run)")
		return nil
	}
	line, marks, err := plotter.NewLinePoints(points)
	if err != nil {
		return err
	}
	marks.GlyphStyle = styles[name]
	marks.Radius, line.Color = vg.Points(2.5), marks.Color
	if i == 0 {
		line.Width = vg.Points(2)
	}
	if len(points) < len(results) {
		name += " (failed at some sizes)"
	}
	p.Add(line, marks)
	p.Legend.Add(name, line, marks)
	return nil
}

func sizeTicks(_, most float64) (ticks []plot.Tick) {
	for size := 1; float64(size) <= most; size *= 4 {
		ticks = append(ticks, plot.Tick{Value: float64(size), Label: sizeName(size)}, plot.Tick{Value: float64(2 * size)})
	}
	return ticks
}

func decimalTicks(least, most float64) (ticks []plot.Tick) {
	for power := int(math.Floor(math.Log10(least))); math.Pow10(power) <= most; power++ {
		for _, digit := range []float64{1, 2, 5} {
			if value := digit * math.Pow10(power); least <= value && value <= most {
				ticks = append(ticks, plot.Tick{Value: value, Label: strconv.FormatFloat(value, 'f', max(0, -power), 64)})
			}
		}
	}
	return ticks
}
