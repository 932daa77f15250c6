package clients

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	h "kelpie/conformance/harness"
)

// falseAlarm is what dump-log says of every segment that does not begin at offset 0, Kafka's own included.
var falseAlarm = regexp.MustCompile(`Non-consecutive offsets in .*\n *-1 is followed by \d+\n`)

// dumpLog runs Kafka's reader over partition 0's files with a suffix. It reports a mismatch on stderr, and exits with 0.
func dumpLog(topic *h.Topic, suffix string, args ...string) string {
	topic.T.Helper()
	result := succeed(topic.T, kafkaTool(topic.T, "dump-log", append(args, "--files", strings.Join(topic.Files(0, suffix), ","))...))
	h.Equal(topic.T, "complaints about "+suffix+" files", falseAlarm.ReplaceAllString(result.stderr, ""), "")
	return result.stdout
}

func TestDumpLogVerifiesTheFilesOfAStoppedNode(t *testing.T) {
	const batches, recordsPerBatch, producer = 150, 3, 42
	topic := cluster.NewTopic(t, 1, h.Props{"segment.bytes": "1048576"})
	noise, codecs := rand.NewChaCha8([32]byte{}), slices.Sorted(maps.Values(h.Codecs))
	for i := range int32(batches) {
		now := time.Now().UnixMilli() // An old timestamp would expire the producer.
		batch := h.At(now-2, now, now-1).Compressed(codecs[int(i)%len(codecs)]).From(producer, 0, i*recordsPerBatch)
		batch.Records[0].Value = make([]byte, 20_000)
		_, _ = noise.Read(batch.Records[0].Value)
		topic.Append(0, batch)
	}
	cluster.Node(1).Stop()
	defer func() { h.Must(t, cluster.Node(1).Start()) }()
	h.Equal(t, "segments", len(topic.Files(0, ".log")), 3)

	log := dumpLog(topic, ".log", "--deep-iteration")
	h.Equal(t, "valid batches", strings.Count(log, "isvalid: true"), batches)
	h.Equal(t, "records", strings.Count(log, "| offset: "), batches*recordsPerBatch)
	h.Equal(t, "stray bytes", strings.Contains(log, "invalid bytes"), false)

	for suffix, entry := range map[string]string{".index": "\noffset: ", ".timeindex": "\ntimestamp: "} {
		dumps := strings.Split(dumpLog(topic, suffix), "Dumping ")[1:]
		h.Equal(t, suffix+" files", len(dumps), 3)
		for _, dump := range dumps {
			contains(t, dump, entry)
		}
	}
	h.Equal(t, "sane offset indexes", strings.Count(dumpLog(topic, ".index", "--index-sanity-check"), "passed sanity check"), 3)

	const end = batches * recordsPerBatch
	snapshots := topic.Files(0, ".snapshot")
	contains(t, dumpLog(topic, ".snapshot"), fmt.Sprint("producerId: ", producer), fmt.Sprint("lastSequence: ", end-1, " lastOffset: ", end-1))
	h.Equal(t, "the newest snapshot", filepath.Base(snapshots[len(snapshots)-1]), fmt.Sprintf("%020d.snapshot", end))
}
