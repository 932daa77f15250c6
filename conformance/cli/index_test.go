package cli

import (
	"fmt"
	"os"
	"regexp"
	"strconv"
	"testing"

	h "kelpie/conformance/harness"
)

func TestTheBlockIndexSavesReadingAndChangesNoAnswer(t *testing.T) {
	if h.IsKafka() || isOld() {
		t.Skip("only Kelpie has a block index")
	}
	// A record a second, in segments of 4 MiB. One in a thousand is half an hour late.
	const records = 20_000
	topic := cluster.NewTopic(t, 1, h.Props{"retention.ms": "-1", "segment.bytes": "4194304"})
	for first := 0; first < records; first += 20 {
		var batch []h.Record
		for i := first; i < first+20; i++ {
			second := int64(i)
			if i%1000 == 999 {
				second -= 1800
			}
			batch = append(batch, h.Record{Timestamp: midday + second*1000, Key: fmt.Append(nil, i%5000), Value: make([]byte, 1000)})
		}
		topic.Append(0, h.NewBatch(batch...))
	}
	from, until := int64(midday+190_000), int64(midday+250_000)
	isIndexed := func() bool {
		var bytes int64
		for _, candidate := range topic.Candidates(from, until).Candidates {
			bytes += candidate.Bytes
		}
		return bytes < records*1000/20
	}
	hasSameAnswers := func() {
		for _, command := range [][]string{
			{"replay", "--from", millisecond(from), "--until", millisecond(until), "--json"},
			{"search", "--key", "4515", "--select", ".offset"},
			{"search", "--key", "absent", "--count"},
			{"offsets", "--at", millisecond(until), "--before"},
		} {
			command = append(command, topic.Name)
			h.Equal(t, fmt.Sprint(command), kelpie(t, command...).exits(0).stdout, kelpie(t, append(command, "--scan")...).exits(0).stdout)
		}
	}
	h.Eventually(t, "the log is indexed", isIndexed)
	hasSameAnswers()
	summary := kelpie(t, "search", topic.Name, "--key", "4515").exits(0).stderr
	looked := must(strconv.Atoi(regexp.MustCompile(`4 matches in (\d+) records`).FindStringSubmatch(summary)[1]))
	h.Equal(t, fmt.Sprint(looked, " records are under a tenth"), looked < records/10, true)

	indexes := topic.Files(0, ".blocks")
	h.Must(t, os.Remove(indexes[0]))
	h.FlipBit(t, indexes[1], 2000, 0)
	hasSameAnswers()
	h.Eventually(t, "the indexes are made again", isIndexed)
	hasSameAnswers()
}
