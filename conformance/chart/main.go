// Command chart draws the ratios of the performance page that have a goal, so that the two cannot disagree.
//
//	go run ./chart <../docs/performance.md >../docs/performance.svg
package main

import (
	"bufio"
	"fmt"
	"html"
	"log"
	"math"
	"os"
	"slices"
	"strconv"
	"strings"
)

const (
	rowHeight = 20
	top       = 50
	parity    = 400 // where a ratio of 1 is drawn
	decade    = 130 // the width of a factor of ten
	width     = parity + 3*decade + 40
)

type bar struct {
	name        string
	ratio, goal float64
}

func main() {
	bars := read(bufio.NewScanner(os.Stdin))
	if len(bars) == 0 {
		log.Fatal("the input has no table with the columns Workload, Cost, Ratio and Goal")
	}
	x := func(ratio float64) float64 { return parity + decade*math.Log10(ratio) }
	bottom := top + rowHeight*len(bars)
	fmt.Printf(`<svg xmlns="http://www.w3.org/2000/svg" width="%d" height="%d" font-family="sans-serif" font-size="12">`+"\n", width, bottom+10)
	fmt.Println(`<rect width="100%" height="100%" fill="white"/>`)
	fmt.Printf(`<text x="%d" y="18" font-weight="bold">Kafka's cost over Kelpie's. A black mark is the goal.</text>`+"\n", parity)
	for _, ratio := range []float64{1, 10, 100, 1000} {
		fmt.Printf(`<path d="M%.0f %d V%d" stroke="#ccc"/><text x="%.0[1]f" y="40" text-anchor="middle">%[4]g×</text>`+"\n", x(ratio), top-5, bottom, ratio)
	}
	for i, bar := range bars {
		y, colour := top+rowHeight*i, "#2a7ab0"
		if bar.ratio < bar.goal {
			colour = "#e08a1e"
		}
		fmt.Printf(`<text x="%d" y="%d" text-anchor="end">%s</text>`, parity-20, y+12, html.EscapeString(bar.name))
		fmt.Printf(`<path d="M%d %d H%.0f" stroke="%s" stroke-width="12"/>`, parity, y+8, x(bar.ratio), colour)
		fmt.Printf(`<path d="M%.0f %d v16" stroke="black" stroke-width="2"/>`+"\n", x(bar.goal), y)
	}
	fmt.Println("</svg>")
}

// read goes through Markdown tables, in which a row without a workload belongs to the one above.
func read(lines *bufio.Scanner) (bars []bar) {
	var heads []string
	var workload string
	for lines.Scan() {
		cells := strings.Split(lines.Text(), "|")
		for i := range cells {
			cells[i] = strings.Trim(cells[i], " `*")
		}
		cell := func(head string) string {
			if column := slices.Index(heads, head); column >= 0 && column < len(cells) {
				return cells[column]
			}
			return ""
		}
		number := func(head string) float64 {
			value, _ := strconv.ParseFloat(strings.ReplaceAll(cell(head), ",", ""), 64)
			return value
		}
		if len(cells) == 1 || slices.Contains(cells, "Workload") {
			heads = cells
		} else if cell("Workload") != "" {
			workload = cell("Workload")
		}
		if number("Ratio") > 0 && number("Goal") > 0 {
			bars = append(bars, bar{workload + ": " + cell("Cost"), number("Ratio"), number("Goal")})
		}
	}
	return bars
}
