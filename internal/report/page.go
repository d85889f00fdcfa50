package report

import (
	"embed"
	"html/template"
	"io"
	"math"
	"strconv"
	"sync"
)

// The page has at most this many rows in its tables.
const (
	pageSites      = 100
	pageStragglers = 16
)

//go:embed page.html page.css
var pageFiles embed.FS

// pageTemplate is parsed on demand, since every command of weft links this package.
var pageTemplate = sync.OnceValue(func() *template.Template {
	return template.Must(template.ParseFS(pageFiles, "page.html", "page.css"))
})

// page is what page.html shows.
type page struct {
	Command                   string
	Summary, Notes            []string
	Times                     timeChart
	Stragglers                []stragglerRow
	Sites                     []siteRow
	MoreStragglers, MoreSites string
	Matrix                    *matrix
	Sizes                     []sizeRow
}

// WriteHTML writes the report as a page that has no scripts and loads nothing.
func (r *Report) WriteHTML(w io.Writer) error {
	p := page{Command: r.command(), Summary: r.summary(), Notes: r.Notes(), Times: r.timeChart(), Matrix: r.matrix(), Sizes: r.sizeRows()}
	p.Stragglers, p.MoreStragglers = r.stragglerRows(pageStragglers)
	p.Sites, p.MoreSites = r.siteRows(pageSites)
	return pageTemplate().Execute(w, p)
}

// A percent is a length or a position on the page.
type percent float64

func percentOf(part, whole float64) percent { return percent(100 * fraction(part, whole)) }

func (p percent) String() string { return strconv.FormatFloat(float64(p), 'f', 2, 64) }

// A sizeRow is a bar of the histogram of message sizes.
type sizeRow struct {
	Length, Messages, Share string
	Bar                     percent
}

// sizeRows returns a row for each class of sizes that has messages.
func (r *Report) sizeRows() (rows []sizeRow) {
	var counts [64]float64
	var total, most float64
	for _, one := range r.ranks {
		for class, count := range one.Sizes {
			counts[class] += float64(count)
			total, most = total+float64(count), max(most, counts[class])
		}
	}
	for class, count := range counts {
		if count == 0 {
			continue
		}
		length := formatBytes(float64(class)) // Classes 0 and 1 have only that one size.
		if class > 1 {
			length = formatBytes(math.Ldexp(1, class-1)) + " to < " + formatBytes(math.Ldexp(1, class))
		}
		rows = append(rows, sizeRow{length, formatCount(count), formatShare(count, total), percentOf(count, most)})
	}
	return rows
}
