package cli

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	h "kelpie/conformance/harness"
)

// countingTopic has the times from 1 to count, dealt out to the partitions in batches of every codec.
func countingTopic(t testing.TB, partitions, count, valueBytes int) (*h.Topic, []int64) {
	topic := cluster.NewTopic(t, partitions, nil)
	dealt, times := make([][]h.Record, partitions), make([]int64, count)
	for i := range times {
		times[i] = int64(i + 1)
		dealt[i%partitions] = append(dealt[i%partitions], h.Record{Timestamp: times[i], Value: fmt.Appendf(nil, "%0*d", valueBytes, i+1)})
	}
	for partition, records := range dealt {
		for batch := range slices.Chunk(records, 50) {
			topic.Append(int32(partition), h.NewBatch(batch...).Compressed(h.Codec(partition%len(h.Codecs))))
		}
	}
	return topic, times
}

func (p *process) awaitLines(count int) {
	p.t.Helper()
	h.Eventually(p.t, fmt.Sprint(count, " lines are out"), func() bool { return strings.Count(p.stdout.String(), "\n") >= count })
}

func TestReplay(t *testing.T) {
	topic, awkward := trimmedTopic(t), awkwardTopic(t)
	snapshot(t, runs(
		kelpie(t, "replay", topic.Name, "--from", "2025-06-01 14:01", "--until", "2025-06-01 14:03"),
		kelpie(t, "replay", topic.Name+":0", "--from", "2025-06-01", "--utc"),
		kelpie(t, "replay", topic.Name, "--from", "latest"),
		kelpie(t, "replay", awkward.Name, "--ordered", "--json"),
		kelpie(t, "replay", "mistyped"),
		kelpie(t, "replay", topic.Name, "--from", "2025-06-02", "--until", "2025-06-01"),
		kelpie(t, "replay", topic.Name, "--follow", "--until", "latest"),
		kelpie(t, "replay", topic.Name, "--follow", "--to-topic", topic.Name),
		kelpie(t, "replay", topic.Name, "--to-topic", "mistyped"),
	), map[string]string{topic.Name: "orders", awkward.Name: "awkward"})
	h.Equal(t, "values into a pipe", kelpie(t, "replay", awkward.Name, "--ordered").stdout, "two\nlines \"注文\" \x1b[2J\n\xc3\x28\n\n\n")
}

// The markers carry the broker's clock, so a lookup of any of these ends names the first of them.
func TestReplayGivesExactlyTheCommittedRecords(t *testing.T) {
	topic := cluster.NewTopic(t, 1, nil)
	first, second := cluster.NewTxnProducer(t, h.TxnV1), cluster.NewTxnProducer(t, h.TxnV2)
	first.Append(topic, 0, h.At(100, 200))
	second.Append(topic, 0, h.At(250, 9000))
	first.Commit()
	topic.Append(0, h.At(300))
	second.Abort()
	second.Append(topic, 0, h.At(400, 500))
	second.Commit()
	first.Append(topic, 0, h.At(600))
	first.Abort()
	for bounds, want := range map[[2]string][]int64{
		{"earliest", "latest"}:               {100, 200, 300, 400, 500},
		{millisecond(200), millisecond(500)}: {200, 300, 400},
		{millisecond(201), millisecond(700)}: {300, 400, 500},
		{millisecond(501), "now"}:            nil,
		{millisecond(300), millisecond(300)}: nil,
	} {
		for _, order := range []string{"--utc", "--ordered"} {
			replay := kelpie(t, "replay", topic.Name, "--from", bounds[0], "--until", bounds[1], "--json", order).exits(0)
			h.Equal(t, fmt.Sprint(bounds, order), replay.replayedTimes(), want)
		}
	}
}

func TestReplayWaitsForAnOpenTransactionThatHidesAPartOfTheRange(t *testing.T) {
	topic, producer := cluster.NewTopic(t, 1, nil), cluster.NewTxnProducer(t, h.TxnV1)
	topic.Append(0, h.At(100))
	producer.Append(topic, 0, h.At(200))
	topic.Append(0, h.At(300))
	snapshot(t, runs(
		kelpie(t, "replay", topic.Name, "--transaction-wait", "0s"),
		kelpie(t, "replay", topic.Name, "--transaction-wait", "0s", "--from", millisecond(300)),
		kelpie(t, "replay", topic.Name, "--until", millisecond(200)),
	), called(topic, "orders"))
	patient := startKelpie(t, invocation{}, "replay", topic.Name, "--json")
	patient.awaitNote("Waiting for the transaction")
	producer.Commit()
	h.Equal(t, "once it commits", patient.wait().exits(0).replayedTimes(), []int64{100, 200, 300})
}

func TestReplayFindsLateRecords(t *testing.T) {
	topic := cluster.NewTopic(t, 1, nil)
	topic.Append(0, h.At(200, 50, 300), h.At(900, 400), h.At(250, 60))
	replay := []string{"replay", topic.Name, "--from", millisecond(100), "--until", millisecond(500), "--json"}
	for _, option := range []string{"--utc", "--scan", "--late=0s"} {
		h.Equal(t, option, kelpie(t, append(replay, option)...).exits(0).replayedTimes(), []int64{200, 300, 400, 250})
	}
	h.Equal(t, "sorted", kelpie(t, append(replay, "--ordered")...).replayedTimes(), []int64{200, 250, 300, 400})
}

func TestReplaySaysWhatIsLeftToCheckUnlessTheBrokerStampsTheRecords(t *testing.T) {
	for stamp, isChecked := range map[string]bool{"CreateTime": true, "LogAppendTime": false} {
		topic := cluster.NewTopic(t, 1, h.Props{"message.timestamp.type": stamp})
		// More than one fetch gives.
		batch := h.NewBatch(slices.Repeat([]h.Record{{Timestamp: midday, Value: make([]byte, 5000)}}, 100)...)
		topic.Append(0, slices.Repeat([]h.Batch{batch}, 12)...)
		replay := []string{"replay", topic.Name, "--until", "2025-01-01"}
		if !h.IsKafka() {
			// Once Kelpie has indexed the log, nothing is left to check. Kafka 2.8 has no such index.
			replay = append(replay, "-X", "broker.version.max=2.8")
		}
		notes := kelpie(t, replay...).exits(0).stderr
		h.Equal(t, stamp+" says what is left", strings.Contains(notes, "left to check"), isChecked)
		h.Equal(t, stamp+" offers --late", strings.Contains(notes, "--late"), isChecked)
	}
}

// There is more than fits in a response, and than a sort keeps in memory.
func TestReplayReadsManyPartitionsWhole(t *testing.T) {
	topic, times := countingTopic(t, 40, 6000, 5000)
	h.Equal(t, "merged", kelpie(t, "replay", topic.Name, "--ordered", "--json").exits(0).replayedTimes(), times)
	next := map[int32]int64{}
	lines := kelpie(t, "replay", topic.Name, "--json").exits(0).replayed()
	for _, line := range lines {
		h.Equal(t, "the partition's next offset", line.Offset, next[line.Partition])
		next[line.Partition]++
	}
	h.Equal(t, "records", len(lines), len(times))
}

func TestReplayKeepsToARate(t *testing.T) {
	topic, _ := countingTopic(t, 2, 11, 1)
	started := time.Now()
	kelpie(t, "replay", topic.Name, "--rate", "20").exits(0).says("Replayed 11 records")
	h.Equal(t, "it took half a second", time.Since(started) >= 500*time.Millisecond, true)
}

func TestReplayFollowsUntilCtrlC(t *testing.T) {
	for _, order := range []string{"--utc", "--ordered"} {
		topic, producer := cluster.NewTopic(t, 3, nil), cluster.NewTxnProducer(t, h.TxnV1)
		topic.Append(0, h.At(100))
		replay := startKelpie(t, invocation{}, "replay", topic.Name, "--follow", order)
		replay.awaitLines(1)
		producer.Append(topic, 1, h.At(200))
		producer.Abort()
		topic.Append(1, h.At(300))
		replay.awaitLines(2)
		h.Equal(t, order, replay.interrupt().exits(0).stdout, "at 100\nat 300\n")
	}
}

func TestReplayFollowsUntilATime(t *testing.T) {
	h.Equal(t, "records", len(kelpie(t, "replay", trimmedTopic(t).Name, "--follow", "--until", "+1s", "--json").exits(0).replayed()), 3)
}

func TestReplayResumesWhereItWasInterrupted(t *testing.T) {
	for _, order := range []string{"--utc", "--ordered"} {
		topic, times := countingTopic(t, 3, 400, 1)
		file := filepath.Join(t.TempDir(), "state")
		replay := []string{"replay", topic.Name, "--until", "now", "--json", "--resume", file, order}
		slow := startKelpie(t, invocation{}, append(replay, "--rate", "20")...)
		slow.awaitLines(5)
		first := slow.interrupt().exits(1).says("the same command carries on")
		topic.Append(0, h.At(401)) // Within the times, but not there when the range was fixed.
		rest := kelpie(t, replay...).exits(0).says("Resuming")
		h.Equal(t, order, slices.Sorted(slices.Values(append(first.replayedTimes(), rest.replayedTimes()...))), times)
		h.Equal(t, "once more", kelpie(t, replay...).exits(0).says("already finished").stdout, "")
		kelpie(t, append(replay, "--from", millisecond(7))...).exits(1).says("belongs to another replay")
	}
}

// The file is as version 1 wrote it, after partition 0 had ended at its first record past the range.
func TestReplayResumesAFileOfVersion1(t *testing.T) {
	topic := cluster.NewTopic(t, 2, nil)
	topic.Append(0, h.At(100, 900, 200))
	topic.Append(1, h.At(300, 400))
	described := decoded[[]struct{ ID string }](kelpie(t, "topics", "describe", topic.Name, "--json").exits(0))
	file := writeScratch("version-1", fmt.Sprintf(`{"replay":"%s --from earliest --until %s","topic_id":"%s","to_topic_id":null,`+
		`"from":-9223372036854775808,"until":500,"scan":false,"follow":false,"partitions":[`+
		`{"partition":0,"position":1,"end":1,"likely_end":1,"ends_at_open_transaction":false},`+
		`{"partition":1,"position":1,"end":2,"likely_end":2,"ends_at_open_transaction":false}]}`,
		topic.Name, millisecond(500), described[0].ID))
	topic.Append(1, h.At(450)) // Within the times, but not there when the range was fixed.
	rest := kelpie(t, "replay", topic.Name, "--until", millisecond(500), "--json", "--resume", file).exits(0)
	h.Equal(t, "the rest", slices.Sorted(slices.Values(rest.replayedTimes())), []int64{200, 400})
}

func TestReplaySaysWhenAnInterruptionCutRecordsOff(t *testing.T) {
	topic, _ := countingTopic(t, 1, 200, 5000)
	reader, writer, err := os.Pipe()
	h.Must(t, err)
	defer reader.Close()
	defer writer.Close()
	stuck := kelpieOver(t, nil, writer, "replay", topic.Name, "--resume", filepath.Join(t.TempDir(), "state"))
	must(reader.Read(make([]byte, 1)))
	stuck.interrupt().exits(1).says("may repeat")
}

func TestReplayWarnsOfALogThatRetentionHasEmptied(t *testing.T) {
	topic := everyMinute(t, 1)
	topic.DeleteBefore(0, 10)
	kelpie(t, "replay", topic.Name, "--from", "2025-06-01").exits(0).says("has lost its records before offset 10")
}

func TestReplayLeavesAForeignFileAlone(t *testing.T) {
	file := writeScratch("notes.txt", "my notes\n")
	kelpie(t, "replay", trimmedTopic(t).Name, "--resume", file).exits(1).says("is not a file that --resume wrote")
	h.Equal(t, "the file", readScratch("notes.txt"), "my notes\n")
}

func TestReplayFailsWhenRetentionOvertakesIt(t *testing.T) {
	topic, _ := countingTopic(t, 1, 400, 1)
	replay := []string{"replay", topic.Name, "--resume", filepath.Join(t.TempDir(), "state")}
	slow := startKelpie(t, invocation{}, append(replay, "--rate", "5")...)
	slow.awaitLines(1)
	slow.interrupt()
	topic.DeleteBefore(0, 390)
	h.Equal(t, "output", kelpie(t, replay...).exits(1).says("no longer has offset").says("raise its position").stdout, "")
}

func TestCommandsEndQuietlyOnAClosedPipe(t *testing.T) {
	topic := trimmedTopic(t)
	for _, args := range [][]string{{"offsets", topic.Name}, {"replay", topic.Name, "--follow"}, {"topics"}} {
		h.Equal(t, args[0]+"'s notes", intoClosedPipe(t, args...).exits(0).stderr, "")
	}
}

func TestAClosedPipeHidesNoFailure(t *testing.T) {
	group := groupOf(everyMinute(t, 1), 0)
	intoClosedPipe(t, "lag", group.Name, "--watch").exits(0)
	intoClosedPipe(t, "lag", group.Name, "--max", "1s").exits(3)
	intoClosedPipe(t, "lag", group.Name, "--max", "1s", "--watch").exits(3)
	intoClosedPipe(t, "lag", group.Name, "nobody").exits(1)
	intoClosedPipe(t, "topics", "describe", group.Topic.Name, "mistyped").exits(1)
}

func intoClosedPipe(t *testing.T, args ...string) result {
	reader, writer, err := os.Pipe()
	h.Must(t, err)
	h.Must(t, reader.Close())
	defer writer.Close()
	return kelpieOver(t, nil, writer, args...).wait()
}
