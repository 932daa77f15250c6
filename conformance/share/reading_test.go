package share

// A share group reads through the same path as any consumer.

import (
	"bytes"
	"testing"
	"time"

	h "kelpie/conformance/harness"
)

func ofSize(size int) h.Batch {
	return h.NewBatch(h.Record{Timestamp: time.Now().UnixMilli(), Value: bytes.Repeat([]byte{'x'}, size)})
}

// drain accepts records until it has had so many, and gives their sizes.
func (m *member) drain(count int) (sizes []int) {
	h.Eventually(m.t, "the member has had every record", func() bool {
		for _, topic := range m.fetchWith(m.fetchRequest()).Topics {
			for _, batch := range h.Batches(m.t, topic.Partitions[0].Records) {
				sizes = append(sizes, len(batch.Records[0].Value))
				m.must(batch.Records[0].Offset, batch.Records[0].Offset, accept)
			}
		}
		return len(sizes) >= count
	})
	return sizes
}

func TestABatchLargerThanTheFetchIsDeliveredWhole(t *testing.T) {
	t.Parallel()
	topic := cluster.NewTopic(t, 1, h.Props{"max.message.bytes": "8000000"})
	topic.Append(0, ofSize(10), ofSize(5_000_000), ofSize(100_000))
	h.Equal(t, "sizes", newGroup(t, topic, fromStart).join().drain(3), []int{10, 5_000_000, 100_000})
}

func TestRecordsInTieredStorageAreDelivered(t *testing.T) {
	t.Parallel()
	cluster := h.StartCluster(t, h.Options{Props: h.Props{"log.initial.task.delay.ms": "0"}, Configure: (*h.Node).EnableTiering})
	topic := cluster.NewTopic(t, 1, h.Props{"remote.storage.enable": "true", "segment.bytes": "1048576", "local.retention.bytes": "1"})
	topic.Append(0, ofSize(600_000), ofSize(600_001), ofSize(600_002))
	h.Eventually(t, "only the last segment is local", func() bool { return topic.Ask(h.EarliestLocal).Offset == 2 })
	h.Equal(t, "sizes", newGroup(t, topic, fromStart).join().drain(3), []int{600_000, 600_001, 600_002})
}
