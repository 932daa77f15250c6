package share

// Whole journeys with a real client, franz-go.

import (
	"context"
	"fmt"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	h "kelpie/conformance/harness"
)

func newClient(t *testing.T, topic *h.Topic, more ...kgo.Opt) *kgo.Client {
	var seeds []string
	for _, node := range topic.Cluster.Nodes {
		seeds = append(seeds, node.Addr)
	}
	client, err := kgo.NewClient(append([]kgo.Opt{
		kgo.SeedBrokers(seeds...), kgo.ConsumeTopics(topic.Name), kgo.FetchMaxWait(100 * time.Millisecond), kgo.MetadataMinAge(100 * time.Millisecond),
	}, more...)...)
	h.Must(t, err)
	t.Cleanup(client.Close)
	return client
}

// poll gives some records, or none after a short wait.
func poll(t *testing.T, client *kgo.Client) []*kgo.Record {
	ctx, cancel := context.WithTimeout(t.Context(), 100*time.Millisecond)
	defer cancel()
	return client.PollFetches(ctx).Records()
}

func TestMoreClientsThanPartitionsGetEachRecordOnce(t *testing.T) {
	t.Parallel()
	const partitions, batches, size = 2, 30, 50
	topic := cluster.NewTopic(t, partitions, nil)
	for i := range int32(partitions * batches) {
		topic.Append(i%partitions, records(size))
	}
	g := newGroup(t, topic, fromStart)
	var clients []*kgo.Client
	for range 5 {
		clients = append(clients, newClient(t, topic, kgo.ShareGroup(g.name), kgo.ShareMaxRecords(size)))
	}
	seen := map[string]bool{}
	h.Eventually(t, "every record has been delivered", func() bool {
		for _, client := range clients {
			for _, record := range poll(t, client) {
				at := fmt.Sprint(record.Partition, "@", record.Offset)
				h.Equal(t, at+" was delivered before", seen[at], false)
				seen[at] = true
				record.Ack(kgo.AckAccept)
			}
			h.Must(t, client.FlushAcks(t.Context()))
		}
		return len(seen) == partitions*batches*size
	})
	g.awaitLag(0)
}
