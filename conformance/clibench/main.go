// Command clibench times Kelpie's commands beside the tools that they replace, on one node of $BROKER, and prints each
// figure with its goal. Every output is checked, so a wrong answer cannot win.
//
//	BROKER="$PWD/../reference/kafka serve" KELPIE=../target/release/kelpie go run ./clibench
package main

import (
	"cmp"
	"flag"
	"fmt"
	"os"
	"regexp"
	"slices"
	"text/tabwriter"

	h "kelpie/conformance/harness"
)

var (
	kelpie           = cmp.Or(os.Getenv("KELPIE"), "kelpie")
	tools            = flag.String("tools", "../reference/kafka", "the script that runs Kafka's tools")
	only             = flag.String("only", "", "run the comparisons whose names match this regular expression")
	rounds           = flag.Int("rounds", 3, "timed runs of each command, after one to warm the broker up; the median counts")
	judge            = flag.Bool("judge", true, "exit with 1 if a goal is missed")
	lagPartitions    = flag.Int("lag-partitions", 2000, "partitions that the group lags on")
	groups           = flag.Int("groups", 5000, "groups whose lag is measured together")
	replayMiB        = flag.Int("size", 2048, "MiB of values to replay")
	replayPartitions = flag.Int("replay-partitions", 12, "partitions that they are spread over")
	valueBytes       = flag.Int("value-bytes", 1000, "size of each value")
	codec            = flag.String("codec", "none", "compression of their batches")
	searchRecords    = flag.Int("records", 1_000_000, "records to search")
	historyMiB       = flag.Int("history", 1024, "MiB of the log in which a minute or a key is sought")
)

type comparison struct {
	name, peer string
	run        func(*bench) (theirs, ours cost)
	speedUp    float64 // the least peer/kelpie ratio of times that is wanted
	maxMiB     float64 // the most memory that Kelpie may take; 0 if there is no goal
}

var comparisons = []comparison{
	{name: "offsets", peer: "get-offsets", run: offsets, speedUp: 20},
	{name: "lag", peer: "consumer-groups", run: lag, speedUp: 5},
	{name: "lag-groups", peer: "consumer-groups", run: manyGroups},
	{name: "replay", peer: "kcat -C", run: replay, speedUp: 1, maxMiB: 100},
	{name: "search-equality", peer: "kcat | jq", run: searchEquality, speedUp: 15, maxMiB: 128},
	{name: "search-comparison", peer: "kcat | jq", run: searchComparison, speedUp: 8, maxMiB: 128},
	{name: "search-text", peer: "kcat | grep", run: searchText, speedUp: 5, maxMiB: 128},
	{name: "search-avro", peer: "search on JSON", run: searchAvro, speedUp: 0.5, maxMiB: 128},
	{name: "search-last", peer: "kcat | tail", run: searchLast, maxMiB: 128},
	{name: "index-minute", peer: "the same on $BROKER", run: indexMinute, speedUp: 50},
	{name: "index-key", peer: "the same on $BROKER", run: indexKey, speedUp: 50},
}

func main() {
	flag.Parse()
	b := new(bench)
	b.cluster = h.StartCluster(b, h.Options{})
	table := tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "command\tpeer\tpeer s\tkelpie s\tpeer/kelpie\trange\tgoal\tpeer MiB\tkelpie MiB\t")
	missed := false
	for _, c := range comparisons {
		if !regexp.MustCompile(*only).MatchString(c.name) {
			continue
		}
		fmt.Fprintln(os.Stderr, "running", c.name)
		theirs, ours := c.run(b)
		ratios := speedUps(theirs, ours)
		ratio, verdict := median(ratios), ""
		if ratio < c.speedUp || c.maxMiB > 0 && ours.peakMiB > c.maxMiB {
			missed, verdict = true, "missed"
		}
		fmt.Fprintf(table, "%s\t%s\t%.3f\t%.3f\t%.1f\t%.1f to %.1f\t%g\t%.0f\t%.0f\t%s\n", c.name, c.peer,
			median(theirs.seconds), median(ours.seconds), ratio, slices.Min(ratios), slices.Max(ratios),
			c.speedUp, theirs.peakMiB, ours.peakMiB, verdict)
	}
	b.close()
	table.Flush()
	if missed && *judge {
		os.Exit(1)
	}
}
