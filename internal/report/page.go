// Package report writes results as one self-contained HTML page, with its charts as inline SVG.
// All text that it is given is escaped.
package report

import (
	"bytes"
	"errors"
	"fmt"
	"html"
	"strings"
)

const style = `body{font:15px/1.5 system-ui,sans-serif;color:#1c2430;background:#fff;max-width:102rem;margin:2rem auto;padding:0 1.5rem}
h1{font-size:1.6rem;overflow-wrap:anywhere}h2{font-size:1.2rem;margin-top:2.2rem}p{max-width:52rem}
.table{overflow-x:auto;margin:1rem 0}table{border-collapse:collapse;font-variant-numeric:tabular-nums}
th,td{padding:.3rem .9rem;text-align:right;border-bottom:1px solid #dde1e6;white-space:nowrap}
th{border-bottom:2px solid #1c2430}th:first-child,td:first-child{text-align:left;padding-left:0}
.groups th{text-align:left;border:0;padding-bottom:0}dl{display:grid;grid-template-columns:auto 1fr;gap:.1rem 1.5rem}dt{color:#5b6573}dd{margin:0}
.charts{display:flex;flex-wrap:wrap;gap:1.5rem;margin:1rem 0;align-items:flex-start}.charts svg{max-width:100%;height:auto}`

// Page is a report under construction.
type Page struct {
	title string
	body  bytes.Buffer
	err   error
}

// New starts a page.
func New(title string) *Page { return &Page{title: title} }

// Heading starts a section.
func (p *Page) Heading(text string) { p.element("h2", text) }

// Text adds a paragraph.
func (p *Page) Text(text string) { p.element("p", text) }

// Facts adds a list of names and their values.
func (p *Page) Facts(rows [][]string) {
	p.body.WriteString("<dl>")
	for _, row := range rows {
		p.element("dt", row[0])
		p.element("dd", strings.Join(row[1:], " "))
	}
	p.body.WriteString("</dl>\n")
}

// Table adds a table, whose header may be nil. Groups, if any, has a cell for each column: a heading
// that starts there, or nothing to continue the one before.
func (p *Page) Table(header []string, rows [][]string, groups ...string) {
	p.body.WriteString(`<div class="table"><table>`)
	if len(groups) > 0 {
		p.body.WriteString(`<tr class="groups">`)
		for len(groups) > 0 {
			span := 1
			for span < len(groups) && groups[span] == "" {
				span++
			}
			fmt.Fprintf(&p.body, `<th colspan="%d">%s</th>`, span, html.EscapeString(printable(groups[0])))
			groups = groups[span:]
		}
		p.body.WriteString("</tr>")
	}
	if header != nil {
		p.row("th", header)
	}
	for _, row := range rows {
		p.row("td", row)
	}
	p.body.WriteString("</table></div>\n")
}

// Charts adds charts, side by side where they fit.
func (p *Page) Charts(charts ...Chart) {
	p.body.WriteString(`<div class="charts">`)
	for _, chart := range charts {
		svg, err := SVG(chart)
		p.err = errors.Join(p.err, err)
		p.body.Write(svg)
	}
	p.body.WriteString("</div>\n")
}

// HTML returns the finished page. It fails if a chart could not be drawn.
func (p *Page) HTML() ([]byte, error) {
	if p.err != nil {
		return nil, p.err
	}
	return fmt.Appendf(nil, `<!DOCTYPE html>
<html lang="en"><head><meta charset="utf-8"><meta name="viewport" content="width=device-width, initial-scale=1">
<title>%[1]s</title><style>%[2]s</style></head>
<body><h1>%[1]s</h1>
%[3]s</body></html>
`, html.EscapeString(printable(p.title)), style, p.body.Bytes()), nil
}

func (p *Page) row(tag string, cells []string) {
	p.body.WriteString("<tr>")
	for _, cell := range cells {
		p.element(tag, cell)
	}
	p.body.WriteString("</tr>")
}

func (p *Page) element(tag, text string) {
	fmt.Fprintf(&p.body, "<%s>%s</%[1]s>\n", tag, html.EscapeString(printable(text)))
}
