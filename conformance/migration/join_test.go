package migration

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	h "kelpie/conformance/harness"
)

func TestANewBrokerJoinsServesItsRackTakesEverythingAndLeaves(t *testing.T) {
	cluster := kafka44.start(t, h.Options{Dynamic: true})
	e := fill(t, cluster)
	old, newcomer := cluster.Node(1), cluster.AddBroker(kelpie)
	h.Must(t, newcomer.Start())

	e.survives("beside a replay replica", func() *h.Node {
		reassignAll(t, old, old.ID, newcomer.ID)
		return old
	})
	var want []int64
	for _, batch := range readAll(e.plain, 0) {
		for _, record := range batch.Records {
			want = append(want, record.Offset)
		}
	}
	for _, node := range cluster.Nodes {
		offsets, servers := backfill(t, e.plain, rack(node.ID), len(want))
		h.Equal(t, "offsets read from "+rack(node.ID), offsets, want)
		h.Equal(t, "the brokers that served them", servers, []int32{node.ID})
	}
	h.Equal(t, "the leader", e.plain.Placement(0).Leader, old.ID)

	moveTo := func(home *h.Node) func() *h.Node {
		return func() *h.Node {
			reassignAll(t, home, home.ID)
			return home
		}
	}
	e.survives("moved to Kelpie", moveTo(newcomer))
	e.survives("moved back to Kafka", moveTo(old))
	e.survives("after Kelpie has left", func() *h.Node {
		newcomer.Stop()
		tool(t, "cluster", "unregister", "--bootstrap-server", old.Addr, "--id", fmt.Sprint(newcomer.ID))
		return old
	})
}

func allTopics(t *testing.T, conn *h.Conn) []kmsg.MetadataResponseTopic {
	t.Helper()
	return h.Call[*kmsg.MetadataResponse](t, conn, &kmsg.MetadataRequest{Version: 12}).Topics
}

// awaitEvery waits until the condition holds for every partition that the node knows, the coordinators' too.
func awaitEvery(t *testing.T, node *h.Node, what string, holds func(kmsg.MetadataResponseTopicPartition) bool) {
	t.Helper()
	conn := node.Connect(t)
	h.Eventually(t, fmt.Sprintf("node %d sees every partition %s", node.ID, what), func() bool {
		for _, topic := range allTopics(t, conn) {
			for _, partition := range topic.Partitions {
				if !holds(partition) {
					return false
				}
			}
		}
		return true
	})
}

// reassignAll moves every partition to the replicas, and waits until the node knows them to be in sync.
func reassignAll(t *testing.T, node *h.Node, replicas ...int32) {
	t.Helper()
	conn := node.Connect(t)
	for _, topic := range allTopics(t, conn) {
		for _, partition := range topic.Partitions {
			(&h.Topic{T: t, Conn: conn, Name: *topic.Topic}).StartReassignment(partition.Partition, replicas...)
		}
	}
	awaitEvery(t, node, fmt.Sprint("on ", replicas), func(partition kmsg.MetadataResponseTopicPartition) bool {
		return slices.Equal(partition.Replicas, replicas) && len(partition.ISR) == len(replicas)
	})
}

// servers notes the brokers that give a client records.
type servers struct {
	mutex sync.Mutex
	ids   []int32
}

func (s *servers) OnFetchBatchRead(broker kgo.BrokerMetadata, _ string, _ int32, _ kgo.FetchBatchMetrics) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	if !slices.Contains(s.ids, broker.NodeID) {
		s.ids = append(s.ids, broker.NodeID)
	}
}

// backfill reads so many records of partition 0 as a consumer in the rack.
func backfill(t *testing.T, topic *h.Topic, rack string, records int) (offsets []int64, servedBy []int32) {
	t.Helper()
	var seen servers
	client := newClient(t, topic.Cluster, kgo.Rack(rack), kgo.WithHooks(&seen),
		kgo.ConsumePartitions(map[string]map[int32]kgo.Offset{topic.Name: {0: kgo.NewOffset().AtStart()}}))
	defer client.Close()
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	for len(offsets) < records {
		fetches := client.PollFetches(ctx)
		h.Must(t, fetches.Err())
		for record := range fetches.RecordsAll() {
			offsets = append(offsets, record.Offset)
		}
	}
	seen.mutex.Lock()
	defer seen.mutex.Unlock()
	return offsets, slices.Clone(seen.ids)
}
