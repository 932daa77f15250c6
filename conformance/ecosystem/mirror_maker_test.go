package ecosystem

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	h "kelpie/conformance/harness"
)

// One MirrorMaker 2 copies from $BROKER to Kafka and from Kafka to $BROKER: records, a topic's settings and a group's offsets.
func TestMirrorMakerCopiesBothWays(t *testing.T) {
	ours := startNode(t, h.Options{})
	theirs := startNode(t, h.Options{Command: absolute(t, "../../reference/kafka") + " serve"})
	flows := []*flow{newFlow(t, "ours", ours, theirs), newFlow(t, "theirs", theirs, ours)}
	settings := h.Props{
		"clusters": "ours,theirs", "ours.bootstrap.servers": ours.Node(1).Addr, "theirs.bootstrap.servers": theirs.Node(1).Addr,
		"ours->theirs.enabled": "true", "theirs->ours.enabled": "true",
		"ours.consumer.isolation.level": "read_committed", "theirs.consumer.isolation.level": "read_committed",
		"plugin.discovery":           "service_load",
		"sync.group.offsets.enabled": "true", "offset.lag.max": "0", "offset.flush.interval.ms": "1000",
		"replication.factor": "1",
	}
	for _, topic := range []string{"checkpoints.topic", "heartbeats.topic", "offset-syncs.topic", "offset.storage", "status.storage", "config.storage"} {
		settings[topic+".replication.factor"] = "1"
	}
	for _, job := range []string{"emit.checkpoints", "sync.group.offsets"} {
		settings[job+".interval.seconds"] = "1"
	}
	mirror := startJVM(t, "org.apache.kafka.connect.mirror.MirrorMaker", settings)

	for _, f := range flows {
		f.findCopy(mirror)
		f.awaitRecords(mirror)
		h.Equal(t, "max.message.bytes of "+f.copy.Name, setting(f.copy, "max.message.bytes"), mirroredSetting)
		f.write()
		f.awaitRecords(mirror)
		f.commit()
	}
	for _, f := range flows {
		// The copy has neither the markers nor the aborted records, so its offsets are lower.
		group, want := f.copy.NewGroup(), []int64{int64(len(f.values[0])), int64(len(f.values[1]))}
		group.Name = f.group.Name
		mirror.await("the group's offsets in "+f.copy.Name+" are translated", func() bool { return slices.Equal(group.Offsets(2), want) })
	}
}

const mirroredSetting = "2000000"

// flow is one direction: a topic of two partitions, a group that reads it, and the topic's copy.
type flow struct {
	source, copy *h.Topic
	group        *h.Group
	values       [2][]string
}

func newFlow(t *testing.T, alias string, from, to *h.Cluster) *flow {
	source := from.NewTopic(t, 2, h.Props{"max.message.bytes": mirroredSetting})
	f := &flow{source: source, group: source.NewGroup()}
	f.copy = &h.Topic{T: t, Cluster: to, Conn: to.Node(1).Connect(t), Name: alias + "." + source.Name}
	f.write()
	f.group.Commit(0, 0) // So that MirrorMaker's first search for groups finds it.
	return f
}

// write gives each partition an aborted transaction, a committed one, and a batch outside any.
func (f *flow) write() {
	producer := f.source.Cluster.NewTxnProducer(f.source.T, h.TxnV2)
	for partition := range int32(2) {
		producer.Append(f.source, partition, h.NewBatch(h.Record{Timestamp: time.Now().UnixMilli(), Value: []byte("aborted")}))
		producer.Abort()
		producer.Append(f.source, partition, f.nextBatch(partition))
		producer.Commit()
		h.Eventually(f.source.T, "the marker is written", func() bool { return len(committed(f.source, partition)) == len(f.values[partition]) })
		f.source.Append(partition, f.nextBatch(partition))
	}
}

func (f *flow) nextBatch(partition int32) h.Batch {
	var records []h.Record
	for range 25 {
		value := fmt.Sprint(f.source.Name, "-", partition, "-", len(f.values[partition]))
		f.values[partition] = append(f.values[partition], value)
		records = append(records, h.Record{Timestamp: time.Now().UnixMilli(), Value: []byte(value)})
	}
	return h.NewBatch(records...)
}

// commit has the group read everything.
func (f *flow) commit() {
	f.group.Commit(f.source.FetchCommitted(0, 0).HighWatermark, f.source.FetchCommitted(1, 0).HighWatermark)
}

func (f *flow) findCopy(mirror *jvm) {
	request := &kmsg.MetadataRequest{Version: 12, Topics: []kmsg.MetadataRequestTopic{{Topic: &f.copy.Name}}}
	mirror.await(f.copy.Name+" exists", func() bool {
		topic := h.Call[*kmsg.MetadataResponse](f.copy.T, f.copy.Conn, request).Topics[0]
		f.copy.ID = topic.TopicID
		return topic.ErrorCode == 0 && len(topic.Partitions) == 2
	})
}

func (f *flow) awaitRecords(mirror *jvm) {
	for partition, want := range f.values {
		mirror.await(f.copy.Name+" has every record", func() bool { return len(committed(f.copy, int32(partition))) >= len(want) })
		h.Equal(f.copy.T, "the records of "+f.copy.Name, committed(f.copy, int32(partition)), want)
	}
}

func setting(topic *h.Topic, name string) string {
	return *h.Call[*kmsg.DescribeConfigsResponse](topic.T, topic.Conn, &kmsg.DescribeConfigsRequest{
		Version: 4, Resources: []kmsg.DescribeConfigsRequestResource{{
			ResourceType: kmsg.ConfigResourceTypeTopic, ResourceName: topic.Name, ConfigNames: []string{name},
		}},
	}).Resources[0].Configs[0].Value
}
