package migration

import (
	"context"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	h "kelpie/conformance/harness"
)

func TestAShareGroupGoesOnFromWhereItWasUnderKafka(t *testing.T) {
	cluster := kafka44.start(t, h.Options{})
	node, topic := cluster.Node(1), cluster.NewTopic(t, 1, nil)
	// take has a new member accept one record, and gives its offset.
	take := func(meanwhile func()) (offset int64) {
		client := newClient(t, cluster, kgo.ShareGroup("workers"), kgo.ConsumeTopics(topic.Name), kgo.ShareMaxRecords(1), kgo.ShareMaxRecordsStrict())
		defer client.Close()
		h.Eventually(t, "the share group is handed a record", func() bool {
			meanwhile()
			ctx, cancel := context.WithTimeout(t.Context(), 500*time.Millisecond)
			defer cancel()
			records := client.PollRecords(ctx, 1).Records()
			for _, record := range records {
				offset = record.Offset
				record.Ack(kgo.AckAccept)
			}
			return len(records) > 0
		})
		h.Must(t, client.FlushAcks(t.Context()))
		return offset
	}
	now := time.Now().UnixMilli()
	first := take(func() { topic.Append(0, h.At(now, now)) }) // It starts at the end.
	node.Stop()

	useKelpie(node)
	h.Must(t, node.Start())
	h.Equal(t, "the next record", take(func() {}), first+1)
}
