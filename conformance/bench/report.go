package main

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"
)

// runs are a workload's figures on one broker: the same ones from each run.
type runs [][]figure

// column gives one number of one figure from every run.
func (r runs) column(index int, field func(figure) float64) (values []float64) {
	for _, figures := range r {
		values = append(values, field(figures[index]))
	}
	return values
}

// report prints rows as they come, and counts the goals.
type report struct{ met, missed int }

const rowFormat = "%-30s  %-34s  %8s  %8s  %8s  %11s  %-13s  %-18s  %s\n"

func newReport() *report {
	fmt.Printf(rowFormat, "workload", "cost", "floor", "peer", "broker", "peer/broker", "range", "goal", "")
	return new(report)
}

// add prints the median of each figure and of its ratio. The nth run of one broker is compared with the nth of the other.
// Without a peer, the range is that of the figure itself.
func (r *report) add(name string, ours, theirs runs) {
	value := func(f figure) float64 { return f.value }
	for i, wanted := range ours[0] {
		values, peers := ours.column(i, value), theirs.column(i, value)
		floors := ours.column(i, func(f figure) float64 { return f.floor })
		ratios, varied := divide(peers, values), values
		if len(ratios) > 0 {
			varied = ratios
		}
		goals, verdict := r.judge(wanted, median(values), ratios, median(divide(values, floors)))
		fmt.Printf(rowFormat, name, wanted.unit, number(median(floors)), number(median(peers)), measured(median(values)),
			number(median(ratios)), span(varied), goals, verdict)
	}
}

// judge counts each goal of a figure as met or missed, and describes them.
func (r *report) judge(wanted figure, value float64, ratios []float64, timesFloor float64) (goals, verdict string) {
	var described []string
	count := func(goal string, isMet bool) {
		described = append(described, goal)
		if isMet {
			r.met++
		} else {
			r.missed, verdict = r.missed+1, "missed"
		}
	}
	if wanted.goal > 0 && len(ratios) > 0 {
		count(number(wanted.goal), median(ratios) >= wanted.goal)
	}
	if wanted.limit > 0 {
		count("<"+number(wanted.limit), value < wanted.limit)
	}
	if wanted.nearFloor > 0 {
		count(fmt.Sprintf("%s floors (is %s)", number(wanted.nearFloor), number(timesFloor)), timesFloor <= wanted.nearFloor)
	}
	return cmp.Or(strings.Join(described, ", "), "-"), verdict
}

func divide(dividends, divisors []float64) (quotients []float64) {
	for i, dividend := range dividends {
		quotients = append(quotients, dividend/divisors[i])
	}
	return quotients
}

// median is 0 if there are no values.
func median(values []float64) float64 {
	if len(values) == 0 {
		return 0
	}
	sorted := slices.Sorted(slices.Values(values))
	return (sorted[(len(sorted)-1)/2] + sorted[len(sorted)/2]) / 2
}

func span(values []float64) string {
	if len(values) < 2 || math.IsInf(slices.Max(values), 0) {
		return "-"
	}
	return measured(slices.Min(values)) + " to " + measured(slices.Max(values))
}

// number shows a value that is 0 if there is none.
func number(value float64) string {
	if value == 0 || math.IsInf(value, 0) || math.IsNaN(value) {
		return "-"
	}
	return measured(value)
}

func measured(value float64) string {
	if value >= 100 {
		return fmt.Sprintf("%.0f", value)
	}
	return fmt.Sprintf("%.3g", value)
}
