package share

import (
	"sync/atomic"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"

	h "kelpie/conformance/harness"
)

func TestACrashKeepsAcknowledgementsAndDeliveryCounts(t *testing.T) {
	t.Parallel()
	cluster := h.StartCluster(t, h.Options{Props: props})
	topic := cluster.NewTopic(t, 1, nil)
	topic.Append(0, records(5))
	m := newGroup(t, topic, fromStart).join()
	m.take()
	m.must(0, 1, accept, release)
	m.must(3, 3, reject)

	cluster.Node(1).Kill()
	h.Must(t, cluster.Node(1).Start())
	topic.On(1).AwaitLeader(0)
	m.conn, m.sessionEpoch = cluster.Node(1).Connect(t), 0
	h.Equal(t, "the member's partitions, without rejoining", m.beat(), []int32{0})
	h.Equal(t, "what was not finished", m.take(), "1-1#2 2-2#1 4-4#1")
}

// Each broker is killed in turn, so the partition's leader and both coordinators all move.
func TestAFailoverRepeatsNoAcknowledgedRecordAndLosesNoOther(t *testing.T) {
	cluster := h.StartCluster(t, h.Mix(h.Options{Brokers: 3, Controllers: 3, Props: props}))
	topic, target := cluster.NewTopic(t, 1, nil), deadLetterTopic(t, cluster, 2, 3, 1)
	g := newGroup(t, topic, fromStart, h.Props{"errors.deadletterqueue.topic.name": target.Name, "share.delivery.count.limit": "10"})
	var failed atomic.Bool
	client := newClient(t, topic, kgo.ShareGroup(g.name), kgo.ShareAckCallback(func(_ *kgo.Client, results kgo.ShareAckResults) {
		failed.CompareAndSwap(false, !results.Ok())
	}))
	confirmed, tried, end := map[int64]bool{}, map[int64]bool{}, int64(0)

	finish := func() {
		h.Eventually(t, "the records are finished", func() bool {
			var finished []int64
			for _, record := range poll(t, client) {
				h.Equal(t, "an acknowledged record is delivered again", confirmed[record.Offset], false)
				if record.Offset%10 == 0 {
					record.Ack(kgo.AckReject)
				} else {
					record.Ack(kgo.AckAccept)
				}
				finished, tried[record.Offset] = append(finished, record.Offset), true
			}
			h.Must(t, client.FlushAcks(t.Context()))
			succeeded := !failed.Swap(false)
			for _, offset := range finished {
				confirmed[offset] = succeeded
			}
			return int64(len(tried)) == end && g.position()[1] == 0
		})
	}
	for _, node := range cluster.Nodes {
		topic = topic.On(topic.On(node.ID).Placement(0).Leader)
		topic.AwaitLeader(0)
		topic.Append(0, records(10))
		end += 10
		finish()
		topic.Append(0, records(10))
		end += 10
		node.Kill()
		finish()
		h.Must(t, node.Start())
		topic.On(node.ID).AwaitISR(0, 1, 2, 3)
	}
	offsets := map[string]bool{}
	h.Eventually(t, "each rejected record has a dead letter", func() bool {
		for _, letter := range letters(t, target, int(end/10)) {
			offsets[letter["__dlq.errors.offset"]] = true
		}
		return len(offsets) == int(end/10)
	})
}
