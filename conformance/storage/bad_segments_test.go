package storage

import (
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	h "kelpie/conformance/harness"
)

// Cutting a file short under the node is the read error that needs no special file system.
func TestASegmentThatCannotBeReadFailsNoOtherPartitionOfAFetch(t *testing.T) {
	h.SkipOnKafka(t, "it closes the connection each time, or takes the directory offline")
	own := h.StartCluster(t, h.Options{Props: h.Props{"log.tail.cache.bytes": "0"}})
	for name, size := range map[string]int{"a range that is copied": 10 * kib, "a range that is sent from its file": 500 * kib} {
		t.Run(name, func(t *testing.T) {
			topic := own.NewTopic(t, 2, nil)
			topic.Append(0, sized(size, 100))
			topic.Append(1, sized(size, 100))
			path := topic.Files(0, ".log")[0]
			h.Must(t, os.Truncate(path, int64(size/2)))

			request := topic.FetchRequest(h.FetchPartition(0, 0), h.FetchPartition(1, 0))
			response, err := topic.Conn.Call(request)
			if err != nil { // The first to meet the error may have had a part of its answer already.
				topic = topic.On(1)
				response = topic.Fetch(request)
			}
			answers := response.(*kmsg.FetchResponse).Topics[0].Partitions
			h.Code(t, "the partition that cannot be read", answers[0].ErrorCode, kerr.KafkaStorageError)
			h.Equal(t, "the other one", h.Offsets(t, answers[1].RecordBatches), []int64{0})
			own.Node(1).AwaitOutput(t, path, "the partition is damaged")
			topic.Append(1, h.At(200))
		})
	}
}

func TestASoleReplicaServesAroundItsDamageAndIsCutOnlyWithExecute(t *testing.T) {
	h.SkipOnKafka(t, "it has no repair")
	const batchBytes = 50 * kib
	own := h.StartCluster(t, h.Options{Props: h.Props{"log.initial.task.delay.ms": "0"}})
	node, topic := own.Node(1), own.NewTopic(t, 1, nil)
	for i := range int64(5) {
		topic.Append(0, sized(batchBytes, 100+i))
	}
	node.Stop()
	path := topic.Files(0, ".log")[0]
	h.FlipBit(t, path, batchBytes+6, 0) // The second batch claims offset 257.
	h.Must(t, node.Start())
	node.AwaitOutput(t, path, "is damaged at byte 51200")
	topic = topic.On(1)
	h.Equal(t, "before the damage", h.Offsets(t, topic.Read(0, 0).RecordBatches), []int64{0})
	h.Code(t, "at the damage", topic.Read(0, 1).ErrorCode, kerr.CorruptMessage)
	h.Equal(t, "after the damage", h.Offsets(t, topic.Read(0, 2).RecordBatches), []int64{2, 3, 4})
	accepted(topic, "a write", h.At(105), 5)
	node.Stop()

	repair := func(flags ...string) (isCut bool) {
		before, err := os.ReadFile(path)
		h.Must(t, err)
		arguments := append([]string{"repair", node.DataDir(), topic.Name + "-0"}, flags...)
		output, err := exec.Command(strings.Fields(node.Command)[0], arguments...).CombinedOutput()
		if err != nil || !strings.Contains(string(output), " 1 to 1 ") {
			t.Errorf("repair does not name the lost offset: %v\n%s", err, output)
		}
		now, err := os.ReadFile(path)
		h.Must(t, err)
		return string(now) != string(before)
	}
	h.Equal(t, "cut without --execute", repair(), false)
	h.Equal(t, "cut with it", repair("--execute"), true)
	h.Must(t, node.Start())
	h.Equal(t, "records", timesFrom(topic.On(1), 0), []h.Listed{found(0, 100), found(2, 102), found(3, 103), found(4, 104), found(5, 105)})
}
