package clients

import (
	"fmt"
	"maps"
	"strconv"
	"testing"
	"time"

	h "kelpie/conformance/harness"
)

func TestStreamsCountsExactlyOnceThoughTheBrokerIsKilled(t *testing.T) {
	t.Parallel()
	for _, protocol := range []string{"classic", "streams"} {
		t.Run(protocol, func(t *testing.T) { countWords(t, protocol) })
	}
}

func countWords(t *testing.T, protocol string) {
	t.Parallel()
	const kills = 2
	untuned := startUntuned(t)
	node, input, output := untuned.Node(1), untuned.NewTopic(t, 2, nil), untuned.NewTopic(t, 1, nil)
	command := append(java("WordCount"), node.Addr, input.Name, output.Name, t.TempDir(), protocol)
	application := launch(t, program(t, command[0], command[1:]...))

	written := map[string]int{}
	write := func() {
		for partition := range int32(2) {
			var records []h.Record
			for i := range 5 + partition {
				word := fmt.Sprint("word-", i)
				records = append(records, h.Record{Timestamp: time.Now().UnixMilli(), Value: []byte(word)})
				written[word]++
			}
			input.Append(partition, h.NewBatch(records...))
		}
	}
	counts := &tally{output: output, latest: map[string]int{}}
	for range kills {
		write()
		counts.await(written)
		h.Eventually(t, "counts are in an open transaction", func() bool {
			write()
			answer := output.FetchCommitted(0, counts.offset)
			return answer.LastStableOffset < answer.HighWatermark
		})
		node.Kill()
		h.Must(t, node.Start())
		input.Conn, output.Conn = node.Connect(t), node.Connect(t)
		input.AwaitLeader(0)
		input.AwaitLeader(1)
		output.AwaitLeader(0)
	}
	write()
	counts.await(written)
	group := h.Group{T: t, Name: "word-count", Coordinator: untuned.Coordinator(t, h.GroupKey, "word-count")}
	h.Equal(t, "the group's type", group.Listing().GroupType, protocol)
	application.stop()
	counts.read()
	h.Equal(t, "counts after the application stopped", counts.latest, written)
}

// tally follows the committed counts of WordCount. Those of each word must go 1, 2, 3 and so on.
type tally struct {
	output *h.Topic
	offset int64
	latest map[string]int
}

func (c *tally) read() {
	t, answer := c.output.T, c.output.FetchCommitted(0, c.offset)
	for _, record := range h.Committed(t, answer) {
		word := string(record.Key)
		if c.latest[word]++; string(record.Value) != strconv.Itoa(c.latest[word]) {
			t.Fatalf("offset %d counts %s as %s, want %d", record.Offset, word, record.Value, c.latest[word])
		}
	}
	if offsets := h.Offsets(t, answer.RecordBatches); len(offsets) > 0 {
		c.offset = offsets[len(offsets)-1] + 1
	}
}

func (c *tally) await(want map[string]int) {
	c.output.T.Helper()
	h.Eventually(c.output.T, "every word is counted", func() bool { c.read(); return maps.Equal(c.latest, want) })
}
