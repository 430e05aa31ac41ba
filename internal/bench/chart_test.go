package bench

import (
	"fmt"
	"html"
	"slices"
	"strings"
)

// The chart has a background of its own, so that it reads the same on a light page and a dark one.
const chartHead = `<svg xmlns="http://www.w3.org/2000/svg" width="%[1]d" height="%[2]d" viewBox="0 0 %[1]d %[2]d" role="img" font-family="Helvetica, Arial, sans-serif" font-size="13" fill="#1f2328">
<title>Mean extra wait of azsettle and other tools, on a simulated Azure</title>
<rect x="0.5" y="0.5" width="%[3]d" height="%[4]d" rx="8" fill="#f6f8fa" stroke="#8c959f"/>
`

const (
	margin, labelWidth, panelWidth = 20, 250, 200
	barRoom, rowHeight, columns    = 118, 20, 3
	chartWidth                     = 2*margin + labelWidth + columns*panelWidth
)

type canvas struct{ strings.Builder }

func (c *canvas) text(x, y int, style, text string) {
	fmt.Fprintf(c, "<text x=\"%d\" y=\"%d\"%s>%s</text>\n", x, y, style, html.EscapeString(text))
}

const (
	bold  = ` font-weight="bold"`
	faint = ` fill="#57606a"`
)

// chart draws the mean extra waits as an SVG, a panel for each work.
func chart(scores map[string][]score) string {
	var c canvas
	c.text(margin, 32, bold+` font-size="17"`, "Time lost on top of Azure's own lag")
	c.text(margin, 52, faint, "Mean extra wait on a simulated Azure, for a caller that can read its role assignments. Shorter is better; each panel has its own scale.")
	panelHeight := (len(everyTool) + 2) * rowHeight
	var y int
	for i, k := range slices.Concat(bands, []work{crowd, denial}) {
		y = 88 + i/columns*panelHeight
		if i%columns == 0 {
			for row, t := range everyTool {
				c.text(margin, y+(row+1)*rowHeight, t.style(), t.label())
			}
		}
		c.panel(margin+labelWidth+i%columns*panelWidth, y, strings.Replace(k.name, " behind one grant", "", 1), scores[k.name])
	}
	height := y + panelHeight - rowHeight
	return fmt.Sprintf(chartHead, chartWidth, height, chartWidth-1, height-1) + c.String() + "</svg>\n"
}

func (c *canvas) panel(x, y int, title string, scores []score) {
	c.text(x, y, bold, title)
	var longest float64
	for _, s := range scores {
		longest = max(longest, s.mean.Seconds())
	}
	for row, s := range scores {
		t, y := s.tool, y+(row+1)*rowHeight
		if s.failed > 0 {
			c.text(x, y, ` fill="#b3261e"`, "fails "+percent(s.failed)+" of runs")
			continue
		}
		width, colour := max(1, int(barRoom*s.mean.Seconds()/longest+0.5)), "#8c959f"
		if t.ours {
			colour = "#0969da"
		}
		fmt.Fprintf(c, "<rect x=\"%d\" y=\"%d\" width=\"%d\" height=\"13\" fill=%q/>\n", x, y-11, width, colour)
		c.text(x+width+5, y, t.style(), short(s.mean))
	}
}

func (t tool) style() string {
	if t.ours {
		return bold + ` fill="#0969da"`
	}
	return ""
}
