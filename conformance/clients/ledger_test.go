package clients

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	h "kelpie/conformance/harness"
)

const partitions = 4

// ledger is a topic, together with what it must hold. Records are in the notation of drivers/README.md.
type ledger struct {
	*h.Topic
	address string   // where drivers connect, if not to the harness's listener
	ends    []int64  // of each partition
	clock   int64    // the latest record's timestamp
	visible []string // what a read_committed consumer must print
}

func newLedger(t testing.TB, cluster *h.Cluster) *ledger {
	return &ledger{Topic: cluster.NewTopic(t, partitions, nil), ends: make([]int64, partitions), clock: time.Now().Add(-time.Hour).UnixMilli()}
}

// invent makes up a partition's next record, 10 ms after the last. Some clients compress only what then shrinks.
func (l *ledger) invent(partition int) h.Record {
	l.clock += 10
	l.ends[partition]++
	value := strings.Repeat(fmt.Sprint("value-", l.clock), 20)
	return h.Record{Offset: l.ends[partition] - 1, Timestamp: l.clock, Key: fmt.Append(nil, "key-", l.clock), Value: []byte(value)}
}

// plan makes up ten records a partition for a driver to write, and gives its input.
func (l *ledger) plan(visible bool) (input []string) {
	for i := range 10 * partitions {
		record := l.invent(i % partitions)
		input = append(input, inputLine(i%partitions, record))
		if visible {
			l.visible = append(l.visible, outputLine(i%partitions, record))
		}
	}
	return input
}

// planTransaction is plan for one transaction, whose marker takes an offset in every partition.
func (l *ledger) planTransaction(ending string) string {
	input := l.plan(ending == "commit")
	for partition := range l.ends {
		l.ends[partition]++
	}
	return ending + "\t" + strings.Join(input, "\t")
}

// write appends one record to each partition without a driver, and gives them.
func (l *ledger) write() []string {
	for partition := range partitions {
		record := l.invent(partition)
		l.Append(int32(partition), h.NewBatch(record))
		l.visible = append(l.visible, outputLine(partition, record))
	}
	return l.visible[len(l.visible)-partitions:]
}

// stored gives what the broker holds for a read_committed consumer.
func (l *ledger) stored() (lines []string) {
	for partition := range partitions {
		for _, record := range h.Committed(l.T, l.FetchCommitted(int32(partition), 0)) {
			lines = append(lines, outputLine(partition, record))
		}
	}
	return lines
}

func inputLine(partition int, r h.Record) string {
	return fmt.Sprintf("%d %d %s %s", partition, r.Timestamp, r.Key, r.Value)
}

func outputLine(partition int, r h.Record) string {
	return fmt.Sprint(r.Offset, " ", inputLine(partition, r))
}

// without gives the lines that are not among the others.
func without(lines, others []string) []string {
	others = slices.Sorted(slices.Values(others))
	return slices.DeleteFunc(slices.Clone(lines), func(line string) bool {
		_, found := slices.BinarySearch(others, line)
		return found
	})
}

// sameLines compares two lists in any order.
func sameLines(t testing.TB, what string, got, want []string) {
	t.Helper()
	if missing, extra := without(want, got), without(got, want); len(missing)+len(extra) > 0 || len(got) != len(want) {
		t.Errorf("%s: got %d lines, want %d\nmissing: %.50q\nextra: %.50q", what, len(got), len(want), missing, extra)
	}
}
