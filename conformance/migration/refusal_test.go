package migration

import (
	"fmt"
	"maps"
	"regexp"
	"strings"
	"testing"
	"time"

	h "kelpie/conformance/harness"
)

// refusal starts Kelpie on a node, checks that it gives up and leaves the directories alone, and gives what it printed.
func refusal(t *testing.T, node *h.Node, dirs ...string) string {
	t.Helper()
	before, printed := files(t, dirs...).withoutLocks(), len(node.Output())
	useKelpie(node)
	h.Must(t, node.Launch())
	h.Eventually(t, "the node gives up", func() bool { return !node.Running() })
	output := node.Output()[printed:]
	if status := node.ExitStatus(); status <= 0 || strings.Contains(output, "panicked") {
		t.Errorf("exit status %d after:\n%s", status, output)
	}
	same(t, "after the refusal", files(t, dirs...).withoutLocks(), before)
	return output
}

var featuresCommand = regexp.MustCompile("kafka-features(?:\\.sh)? +(--[^\n`]*)")

func TestAFeatureLevelThatKelpieLacksIsRefusedWithTheCommandThatChangesIt(t *testing.T) {
	h.SkipOnKafka(t, "it has the level")
	cluster := kafka44.start(t, h.Options{Brokers: 2, Configure: func(node *h.Node) {
		node.Env["KAFKA_FORMAT_ARGS"] = "--release-version 3.9"
	}})
	node, topic := cluster.Node(2), cluster.NewTopicOn(t, []int32{2}, 1, nil)
	topic.Append(0, h.At(100, 200))
	node.Stop()

	output := refusal(t, node, node.DataDir())
	commands := featuresCommand.FindAllStringSubmatch(output, -1)
	if len(commands) == 0 {
		t.Fatalf("no kafka-features command in:\n%s", output)
	}
	for _, command := range commands {
		h.Equal(t, "the command names share.version", strings.Contains(command[1], "share.version"), false)
		tool(t, "features", strings.Fields(command[1])...)
	}
	h.Must(t, node.Start())
	topic = topic.On(2)
	topic.AwaitLeader(0)
	h.Equal(t, "records", h.Offsets(t, topic.Read(0, 0).RecordBatches), []int64{0, 1})
}

func TestADirectoryThatKafkaHasLockedIsRefused(t *testing.T) {
	cluster := kafka44.start(t, h.Options{})
	first, topic := cluster.Node(1), cluster.NewTopic(t, 1, nil)
	topic.Append(0, h.At(100))

	second, err := h.New(h.Options{Props: h.Props{"log.dirs": first.DataDir()}, Configure: (*h.Node).UseSmallJVM})
	h.Must(t, err)
	t.Cleanup(second.Close)
	output := refusal(t, second.Node(1), partitionDir(first, topic, 0))
	matches(t, output, regexp.QuoteMeta(first.DataDir()))
	matches(t, output, "(?i)lock|in use")
	h.Equal(t, "the output says "+noWayBack, strings.Contains(output, noWayBack), false)
	topic.Append(0, h.At(200))
	h.Equal(t, "Kafka's records", h.Offsets(t, topic.Read(0, 0).RecordBatches), []int64{0, 1})
}

func TestAPartitionInKafkasTieredStorageIsRefused(t *testing.T) {
	for name, start := range map[string]func(*testing.T, h.Options) *h.Cluster{"combined": kafka44.start, "broker": kafka44.startApart} {
		t.Run(name, func(t *testing.T) {
			var untiered h.Props
			cluster := start(t, h.Options{Configure: func(node *h.Node) {
				if node.IsBroker() {
					untiered = maps.Clone(node.Props)
				}
				node.EnableTiering()
			}})
			node := cluster.Node(1)
			topic := cluster.NewTopic(t, 1, h.Props{
				"remote.storage.enable": "true", "segment.bytes": fmt.Sprint(segmentBytes), "local.retention.bytes": "1",
			})
			for range 3 {
				topic.Append(0, h.NewBatch(h.Record{Timestamp: time.Now().UnixMilli(), Value: make([]byte, segmentBytes*6/10)}))
			}
			h.Eventually(t, "a segment is only in the store", func() bool { return topic.Ask(h.EarliestLocal).Offset > 0 })
			node.Stop()

			h.SkipOnKafka(t, "the store is its own")
			matches(t, refusal(t, node, node.DataDir(), node.RemoteStore()), "(?i)tiered|remote")
			node.Props = untiered // Taking the settings out does not bring the records back.
			matches(t, refusal(t, node, node.DataDir(), node.RemoteStore()), topic.Name)
		})
	}
}
