package clients

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	h "kelpie/conformance/harness"
)

// A tool lives for a second or two, which the optimizing compiler only prolongs.
var shortLivedJVM = []string{"-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC"}

// kafkaTool prepares one of the tools that come with Kafka.
func kafkaTool(t testing.TB, name string, args ...string) *exec.Cmd {
	command := program(t, "../../reference/kafka", append([]string{name}, args...)...)
	command.Env = append(os.Environ(), "KAFKA_OPTS="+strings.Join(shortLivedJVM, " "))
	return command
}

// ask runs a tool against the cluster, and gives what it printed.
func ask(t testing.TB, tool string, args ...string) string {
	t.Helper()
	return succeed(t, kafkaTool(t, tool, append(args, "--bootstrap-server", address())...)).stdout
}

func TestGetOffsets(t *testing.T) {
	topic, first := aged(t)
	for time, offset := range map[string]int{"earliest": 2, "latest": 5, "max-timestamp": 4, "100": 2, fmt.Sprint(first + 1): 3} {
		h.Equal(t, time, ask(t, "get-offsets", "--topic", topic.Name, "--time", time), fmt.Sprintf("%s:0:%d\n", topic.Name, offset))
	}
	h.Equal(t, "after the end", ask(t, "get-offsets", "--topic", topic.Name, "--time", fmt.Sprint(first+2001)), "")
}

func TestTopicsCreatesGrowsDescribesListsAndDeletes(t *testing.T) {
	const name = "made-by-topics"
	topics := func(args ...string) string { return ask(t, "topics", append(args, "--topic", name)...) }
	contains(t, topics("--create", "--partitions", "2", "--config", "retention.bytes=123456789"), "Created topic "+name)
	topics("--alter", "--partitions", "3")
	contains(t, topics("--describe"),
		"PartitionCount: 3", "ReplicationFactor: 1", "retention.bytes=123456789", "Partition: 2\tLeader: 1\tReplicas: 1\tIsr: 1")
	contains(t, ask(t, "topics", "--list"), name+"\n")
	topics("--delete")
	h.Equal(t, "listed after its deletion", strings.Contains(ask(t, "topics", "--list"), name), false)
}

func TestConfigsAltersAndDescribesATopic(t *testing.T) {
	topic := cluster.NewTopic(t, 1, h.Props{"retention.bytes": "123456789"})
	ask(t, "configs", "--topic", topic.Name, "--alter", "--add-config", "max.message.bytes=5000", "--delete-config", "retention.bytes")
	described := ask(t, "configs", "--topic", topic.Name, "--describe")
	contains(t, described, "max.message.bytes=5000 sensitive=false",
		"DYNAMIC_TOPIC_CONFIG:max.message.bytes=5000, DEFAULT_CONFIG:message.max.bytes=1048588")
	h.Equal(t, "the deleted setting is listed", strings.Contains(described, "retention.bytes"), false)
}

func TestConfigsDescribesABroker(t *testing.T) {
	contains(t, ask(t, "configs", "--broker", "1", "--describe", "--all"), "STATIC_BROKER_CONFIG:log.retention.ms=-1", "num.partitions=1 ")
}

func TestConfigsAltersAndDescribesWhatIsNoTopic(t *testing.T) {
	for _, c := range []struct{ kind, name, setting, value string }{
		{"groups", "configured", "consumer.session.timeout.ms", "50000"},
		{"brokers", "1", "log.cleaner.threads", "2"},
		{"ips", "192.0.2.1", "connection_creation_rate", "20"},
	} {
		configs := func(args ...string) string {
			return ask(t, "configs", append(args, "--entity-type", c.kind, "--entity-name", c.name)...)
		}
		configs("--alter", "--add-config", c.setting+"="+c.value)
		contains(t, configs("--describe"), c.setting+"="+c.value)
	}
	contains(t, ask(t, "configs", "--broker-logger", "1", "--describe"), "root=")
}

func TestFeaturesUpgradesToTheLevelThatHolds(t *testing.T) {
	upgrade := kafkaTool(t, "features", "--bootstrap-server", address(), "upgrade", "--feature", "transaction.version=2")
	contains(t, succeed(t, upgrade).stdout, "transaction.version was upgraded to 2")
}

func TestProducerPerfTestStoresEveryRecordOnce(t *testing.T) {
	topic := cluster.NewTopic(t, 1, nil)
	report := ask(t, "producer-perf-test", "--topic", topic.Name, "--num-records", "20000", "--record-size", "200",
		"--throughput", "-1", "--command-property", "compression.type=snappy")
	contains(t, report, "20000 records sent")
	h.Equal(t, "latest", topic.Ask(h.Latest).Offset, 20000)
}

func TestLogDirsGivesAPartitionsSize(t *testing.T) {
	topic, batch := cluster.NewTopic(t, 1, nil), h.At(100, 200)
	topic.Append(0, batch)
	contains(t, ask(t, "log-dirs", "--describe", "--topic-list", topic.Name),
		fmt.Sprintf(`"logDir":%q`, cluster.Node(1).DataDir()),
		fmt.Sprintf(`"partition":"%s-0"`, topic.Name), fmt.Sprintf(`"size":%d,`, len(batch.Bytes())))
}

func TestDeleteRecordsMovesTheLogStart(t *testing.T) {
	topic := cluster.NewTopic(t, 1, nil)
	topic.Append(0, h.At(100, 200, 300))
	plan := filepath.Join(t.TempDir(), "plan.json")
	h.Must(t, os.WriteFile(plan, fmt.Appendf(nil, `{"version":1,"partitions":[{"topic":%q,"partition":0,"offset":2}]}`, topic.Name), 0o644))
	contains(t, ask(t, "delete-records", "--offset-json-file", plan), "low_watermark: 2")
	h.Equal(t, "earliest", topic.Ask(h.Earliest).Offset, 2)
}
