package main

import (
	"bytes"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"strconv"
	"strings"

	h "kelpie/conformance/harness"
)

// The log has 100 records a second. One in 500 comes up to an hour late, and each key has about four.
const (
	perSecond  = 100
	oneMinute  = epoch + 600_000
	soughtKey  = "order-4515"
	lateOneIn  = 500
	perHistory = 16 // records in a batch
)

// history is the same log on $BROKER and on a node of Kelpie, and how many records each search must find.
type history struct {
	topics          [2]*h.Topic
	inMinute, ofKey int
}

func (b *bench) histories() *history {
	if b.history != nil {
		return b.history
	}
	own := h.StartCluster(b, h.Options{Configure: func(node *h.Node) { node.Command = kelpie + " serve --config" }})
	const partitions = 6
	b.history = &history{topics: [2]*h.Topic{b.cluster.NewTopic(b, partitions, nil), own.NewTopic(b, partitions, nil)}}
	random, records, count := rand.New(rand.NewPCG(1, 2)), events(perHistory), *historyMiB<<20 / *valueBytes
	for first := 0; first < count; first += perHistory {
		for i := range records {
			time := epoch + int64(first+i)*1000/perSecond
			if random.IntN(lateOneIn) == 0 {
				time -= random.Int64N(3_600_000)
			}
			records[i].Timestamp, records[i].Key = time, fmt.Append(nil, "order-", (first+i)%(count/4))
			if oneMinute <= time && time < oneMinute+60_000 {
				b.history.inMinute++
			}
			if string(records[i].Key) == soughtKey {
				b.history.ofKey++
			}
		}
		batch := h.NewBatch(records...).Bytes()
		for _, topic := range b.history.topics {
			write(topic, int32(first/perHistory%partitions), batch)
		}
	}
	return b.history
}

// countingLines keeps nothing of the output, since the time that it takes counts as the command's.
func (b *bench) countingLines(want int) func(io.Reader) {
	return func(output io.Reader) {
		var lines lineCount
		_, err := io.Copy(&lines, output)
		h.Must(b, err)
		h.Equal(b, "lines", int(lines), want)
	}
}

type lineCount int

func (count *lineCount) Write(text []byte) (int, error) {
	*count += lineCount(bytes.Count(text, []byte("\n")))
	return len(text), nil
}

// onBoth times one command on each broker, and reports how much of the log Kelpie's has read and sent for it.
func (b *bench) onBoth(lines int, command string, args ...string) (theirs, ours cost) {
	run := func(topic *h.Topic) cost {
		return b.measure(b.countingLines(lines), kelpie, append([]string{command, topic.Name, "-b", topic.Cluster.Node(1).Addr}, args...)...)
	}
	own := b.history.topics[1]
	theirs = run(b.history.topics[0])
	before := bytesRead(b, own.Cluster.Node(1))
	ours = run(own)
	share := float64(bytesRead(b, own.Cluster.Node(1))-before) / float64((1+*rounds)**historyMiB<<20)
	fmt.Fprintf(os.Stderr, "Kelpie read %.2f%% of the log's size, its index included\n", 100*share)
	return theirs, ours
}

// bytesRead counts what a process has read from files, cached or not, and with sendfile too.
func bytesRead(b *bench, node *h.Node) int {
	counters, err := os.ReadFile(fmt.Sprintf("/proc/%d/io", node.PID()))
	h.Must(b, err)
	bytes, err := strconv.Atoi(strings.Fields(string(counters))[1])
	h.Must(b, err)
	return bytes
}

func indexMinute(b *bench) (theirs, ours cost) {
	return b.onBoth(b.histories().inMinute, "replay", "--from", fmt.Sprint(oneMinute), "--until", fmt.Sprint(oneMinute+60_000))
}

func indexKey(b *bench) (theirs, ours cost) {
	return b.onBoth(b.histories().ofKey, "search", "--key", soughtKey)
}
