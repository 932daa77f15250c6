package clients

import (
	"cmp"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	h "kelpie/conformance/harness"
)

// 2025-06-01 12:00 UTC, and 14:00 in the zone that the commands run in.
const noon = 1_748_779_200_000

func offsets(t testing.TB, args ...string) *exec.Cmd {
	command := program(t, cmp.Or(os.Getenv("KELPIE"), "kelpie"), append([]string{"offsets"}, args...)...)
	command.Env = append(os.Environ(), "KELPIE_BOOTSTRAP_SERVER="+address(), "TZ=CET-1CEST,M3.5.0,M10.5.0/3")
	return command
}

// expectJSON compares a command's output, in which the topic is called "T", with JSON in any layout.
func expectJSON(topic *h.Topic, result outcome, want string) {
	topic.T.Helper()
	var got, wanted any
	h.Must(topic.T, json.Unmarshal([]byte(strings.ReplaceAll(result.stdout, topic.Name, "T")), &got))
	h.Must(topic.T, json.Unmarshal([]byte(want), &wanted))
	h.Equal(topic.T, "JSON", got, wanted)
}

// expectTable compares a command's output with lines in which the topic is called "T" and single spaces part the cells.
func expectTable(topic *h.Topic, result outcome, want ...string) {
	topic.T.Helper()
	var got []string
	for line := range strings.Lines(strings.ReplaceAll(result.stdout, topic.Name, "T")) {
		got = append(got, strings.Join(strings.Fields(line), " "))
	}
	h.Equal(topic.T, "table", got, want)
}

// orders has offsets 1 to 3 in partition 0, a minute apart from 12:01 UTC on, and nothing in partition 1.
func orders(t testing.TB) *h.Topic {
	topic := cluster.NewTopic(t, 2, nil)
	topic.Append(0, h.At(noon, noon+60_000), h.At(noon+120_000, noon+180_000).Compressed(h.Codecs["zstd"]))
	topic.DeleteBefore(0, 1)
	return topic
}

func TestOffsetsShowsEachPartitionsBoundsAndTimeSpan(t *testing.T) {
	topic := orders(t)
	expectTable(topic, succeed(t, offsets(t, topic.Name, "--utc")),
		"TOPIC PARTITION EARLIEST STABLE LATEST FROM TO",
		"T 0 1 4 4 2025-06-01 12:01:00.000+00:00 2025-06-01 12:03:00.000+00:00",
		"T 1 0 0 0 - -")
	expectJSON(topic, succeed(t, offsets(t, topic.Name+":1", topic.Name, "--json")), `[
		{"topic": "T", "partition": 0, "earliest": 1, "last_stable": 4, "latest": 4, "first_timestamp": 1748779260000, "last_timestamp": 1748779380000},
		{"topic": "T", "partition": 1, "earliest": 0, "last_stable": 0, "latest": 0, "first_timestamp": null, "last_timestamp": null}]`)
}

func TestOffsetsSaysHowItReadTheTime(t *testing.T) {
	topic := orders(t)
	result := succeed(t, offsets(t, topic.Name, "--at", "2025-06-01 14:01:30"))
	h.Equal(t, "stderr", result.stderr, "Read '2025-06-01 14:01:30' as 2025-06-01 14:01:30.000+02:00 (1748779290000 ms).\n")
	expectTable(topic, result, "TOPIC PARTITION OFFSET TIMESTAMP", "T 0 2 2025-06-01 14:02:00.000+02:00", "T 1 - no record at or after that time")
}

func TestOffsetsFindsTheFirstRecordAtOrAfterATime(t *testing.T) {
	topic := orders(t)
	for when, want := range map[string]string{
		"2025-06-01":                    `"offset": 1, "timestamp": 1748779260000`,
		"2025-06-01 12:03":              `"offset": 3, "timestamp": 1748779380000`,
		"2025-06-01 14:02:00.000+02:00": `"offset": 2, "timestamp": 1748779320000`,
		"1748779380001":                 `"offset": null, "timestamp": null`,
		"-2h":                           `"offset": null, "timestamp": null`,
		"earliest":                      `"offset": 1, "timestamp": null`,
		"latest":                        `"offset": 4, "timestamp": null`,
	} {
		expectJSON(topic, succeed(t, offsets(t, topic.Name+":0", "--at", when, "--utc", "--json")), `[{"topic": "T", "partition": 0, `+want+`}]`)
	}
}

// Kafka looks only in the first segment that reaches the time, and there the only such record is deleted.
func TestOffsetsFindsAMatchThatTheBrokerMisses(t *testing.T) {
	topic := cluster.NewTopic(t, 1, h.Props{"segment.bytes": "1048576"})
	large := func(timestamp int64) h.Batch {
		return h.NewBatch(h.Record{Timestamp: timestamp, Value: make([]byte, 700_000)})
	}
	topic.Append(0, h.At(900, 100), large(200), large(300), large(400), h.At(450, 600, 500), large(300), h.At(700))
	topic.DeleteBefore(0, 1)
	result := succeed(t, offsets(t, topic.Name, "--at", "500", "--json"))
	expectJSON(topic, result, `[{"topic": "T", "partition": 0, "offset": 6, "timestamp": 600}]`)
	h.Equal(t, "it says that the broker missed", strings.Contains(result.stderr, "found by reading the log"), h.Differs(true, false))
}

func TestOffsetsReadsMoreLastBatchesThanFitInOneResponse(t *testing.T) {
	const partitions = 20
	topic := cluster.NewTopic(t, partitions, nil)
	for partition := range int32(partitions) {
		topic.Append(partition, h.NewBatch(h.Record{Timestamp: noon, Value: make([]byte, 1_000_000)}))
	}
	report := succeed(t, offsets(t, topic.Name, "--json")).stdout
	h.Equal(t, "partitions with a last timestamp", strings.Count(report, fmt.Sprint(`"last_timestamp": `, noon)), partitions)
}

func TestOffsetsNamesEachMistakeAndCreatesNoTopic(t *testing.T) {
	topic, nowhere := orders(t), h.FreeAddr()
	for _, mistake := range []struct {
		args   []string
		status int
		want   string
	}{
		{[]string{"mistyped"}, 1, "topic mistyped does not exist"},
		{[]string{topic.Name + ":2"}, 1, "there is no partition " + topic.Name + ":2"},
		{[]string{topic.Name, "-b", nowhere}, 1, nowhere + " refused the connection"},
		{[]string{topic.Name, "--at", "1748779200"}, 2, "did you mean 1748779200000?"},
		{[]string{topic.Name, "--at", "2025-10-26 02:30"}, 2, "2025-10-26T02:30:00+02:00 or 2025-10-26T02:30:00+01:00"},
		{[]string{topic.Name, "--at", "\x1b[2J"}, 2, `'\u{1b}[2J' is not a time`},
		{[]string{"a\rb"}, 2, `a\rb`},
		{nil, 2, "Usage:"},
	} {
		result := run(t, offsets(t, mistake.args...))
		h.Equal(t, mistake.want+": status", result.status, mistake.status)
		h.Equal(t, mistake.want+": stdout", result.stdout, "")
		contains(t, result.stderr, mistake.want)
	}
	cluster.NewTopic(t, 1, nil) // Whatever the commands began has ended by now.
	request := &kmsg.MetadataRequest{Version: 12, Topics: []kmsg.MetadataRequestTopic{{Topic: kmsg.StringPtr("mistyped")}}}
	h.Code(t, "the mistyped topic", h.Call[*kmsg.MetadataResponse](t, topic.Conn, request).Topics[0].ErrorCode, kerr.UnknownTopicOrPartition)
}

func TestOffsetsBlamesAnAdvertisedAddressInEachRow(t *testing.T) {
	nowhere := h.FreeAddr()
	own := h.StartCluster(t, h.Options{Props: h.Props{"advertised.listeners": "PLAINTEXT://" + nowhere}})
	topic := own.NewTopic(t, 2, nil)
	result := run(t, offsets(t, topic.Name, "-b", own.Node(1).Addr))
	cause := "failed: broker 1 is down or its advertised.listeners is wrong for this machine: " + nowhere + " refused the connection"
	expectTable(topic, result, "TOPIC PARTITION EARLIEST STABLE LATEST FROM TO", "T 0 "+cause, "T 1 "+cause)
	h.Equal(t, "status", result.status, 1)
}

func TestOffsetsEndsQuietlyOnAClosedPipe(t *testing.T) {
	reader, writer, err := os.Pipe()
	h.Must(t, err)
	defer writer.Close()
	h.Must(t, reader.Close())
	var stderr strings.Builder
	command := offsets(t, orders(t).Name)
	command.Stdout, command.Stderr = writer, &stderr
	h.Must(t, command.Run())
	h.Equal(t, "stderr", stderr.String(), "")
}
