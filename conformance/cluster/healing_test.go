package cluster

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"

	h "kelpie/conformance/harness"
)

const (
	firstSegment = "00000000000000000000.log"
	recordBytes  = 40 << 10
	recordCount  = 5
)

// within is a position inside a record of a topic that stock made.
func within(offset int) int { return offset*recordBytes + recordBytes/2 }

// stock makes a topic whose replicas all have the same records, and gives those too.
func stock(t *testing.T, own *h.Cluster, replicas ...int32) (*h.Topic, []h.Batch) {
	topic := own.NewTopicOn(t, replicas, 1, nil)
	for i := range int64(recordCount) {
		topic.Append(0, h.NewBatch(h.Record{Timestamp: i, Value: make([]byte, recordBytes)}))
	}
	for _, id := range replicas {
		topic.On(id).ReplicaLog(0, 0, recordCount)
	}
	return topic.On(1), topic.ReplicaLog(0, 0, recordCount)
}

func fileOn(topic *h.Topic, node int32, name string) string {
	return filepath.Join(topic.Cluster.Node(node).DataDir(), topic.Name+"-0", name)
}

// setAside lists the first segments of the folders of the topic that the node has set aside.
func setAside(topic *h.Topic, node int32) []string {
	paths, _ := filepath.Glob(filepath.Join(topic.Cluster.Node(node).DataDir(), topic.Name+"-0.*", firstSegment))
	return paths
}

func contents(t *testing.T, path string) []byte {
	data, err := os.ReadFile(path)
	h.Must(t, err)
	return data
}

// expectHealed waits until the node has reported a file, copied the partition again and cleared up, and then has it lead.
func expectHealed(t *testing.T, topic *h.Topic, node int32, path string, want []h.Batch) {
	topic.Cluster.Node(node).AwaitOutput(t, "ERROR", path)
	topic.Cluster.Node(node).AwaitOutput(t, "has been copied again", topic.Name)
	topic.AwaitISR(0, 1, 2, 3)
	h.Equal(t, "folders that are left", len(setAside(topic, node)), 0)
	h.Equal(t, "its segment is node 1's", bytes.Equal(contents(t, fileOn(topic, node, firstSegment)), contents(t, fileOn(topic, 1, firstSegment))), true)
	leading := topic.MoveLeader(0, node)
	h.Equal(t, "what it serves", timestamps(leading.ReplicaLog(0, 0, recordCount)), timestamps(want))
	leading.Append(0, h.At(100))
}

func TestADamagedReplicaHealsFromItsLeader(t *testing.T) {
	h.SkipOnKafka(t, "it does not notice, or takes the directory offline")
	own := h.StartCluster(t, h.Options{Brokers: 3, Props: h.Props{"log.initial.task.delay.ms": "0"}})

	for name, flip := range map[string]struct {
		file string
		find func(data []byte) int
	}{
		"damage that a start finds":      {firstSegment, func([]byte) int { return within(recordCount - 1) }},
		"damage that only a scrub finds": {firstSegment, func([]byte) int { return within(1) }},
		"a damaged topic id":             {"partition.metadata", func(data []byte) int { return len(data) - 5 }},
	} {
		t.Run(name, func(t *testing.T) {
			topic, want := stock(t, own, 1, 2, 3)
			path := fileOn(topic, 3, flip.file)
			own.Node(3).Stop()
			h.FlipBit(t, path, flip.find(contents(t, path)), 0)
			h.Must(t, own.Node(3).Start())
			expectHealed(t, topic, 3, path, want)
		})
	}

	t.Run("a leader that cannot read hands over", func(t *testing.T) {
		topic, want := stock(t, own, 2, 3, 1)
		path := fileOn(topic, 2, firstSegment)
		h.Must(t, os.Truncate(path, int64(within(1))))
		h.Eventually(t, "a consumer that retries gets every record", func() bool {
			response, err := topic.On(topic.Placement(0).Leader).Conn.Call(topic.FetchRequest(h.FetchPartition(0, 0)))
			return err == nil && len(response.AppendTo(nil)) > recordCount*recordBytes
		})
		expectHealed(t, topic, 2, path, want)
	})

	t.Run("a damaged high watermark is reported, and learnt again", func(t *testing.T) {
		topic, want := stock(t, own, 1, 2, 3)
		own.Node(3).Stop()
		path, entry := filepath.Join(own.Node(3).DataDir(), "replication-offset-checkpoint"), []byte(topic.Name+" 0 ")
		h.FlipBit(t, path, bytes.Index(contents(t, path), entry)+len(entry), 1)
		h.Must(t, own.Node(3).Start())
		own.Node(3).AwaitOutput(t, path, "is damaged")
		h.Equal(t, "its records", timestamps(topic.On(3).ReplicaLog(0, 0, recordCount)), timestamps(want))
	})

	t.Run("two copies that are damaged in different places are both kept, and a partial one never leads", func(t *testing.T) {
		topic, _ := stock(t, own, 2, 3)
		own.Node(3).Stop()
		topic.AwaitISR(0, 2)
		own.Node(2).Stop()
		// Node 3's damage is in its last batch, so it is found at the start, before node 3 could be anybody's heir.
		damaged := map[int32][]byte{}
		for node, offset := range map[int32]int{2: 2, 3: recordCount - 1} {
			h.FlipBit(t, fileOn(topic, node, firstSegment), within(offset), 0)
			damaged[node] = contents(t, fileOn(topic, node, firstSegment))
		}
		h.Must(t, own.Node(2).Start())
		own.Node(2).AwaitOutput(t, "the partition is damaged", topic.Name)
		h.Must(t, own.Node(3).Start())
		awaitLogEnd(topic, 3, 2)
		own.Node(3).AwaitOutput(t, "cannot copy a partition", topic.Name)

		h.Equal(t, "in sync", topic.Placement(0).ISR, []int32{2})
		h.Code(t, "the record that the leader cannot give", topic.On(2).Read(0, 2).ErrorCode, kerr.CorruptMessage)
		h.Equal(t, "the leader's copy is as it was", bytes.Equal(contents(t, fileOn(topic, 2, firstSegment)), damaged[2]), true)
		kept := setAside(topic, 3)
		h.Equal(t, fmt.Sprint("the follower's is kept: ", kept), len(kept) == 1 && bytes.Equal(contents(t, kept[0]), damaged[3]), true)
		own.Node(2).Stop()
		h.Eventually(t, "node 2 has left", func() bool { return topic.Placement(0).Leader != 2 })
		h.Equal(t, "the leader without it", topic.Placement(0).Leader, -1)
	})
}
