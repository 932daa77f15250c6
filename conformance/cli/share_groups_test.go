package cli

import (
	"encoding/base64"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/twmb/franz-go/pkg/kmsg"

	h "kelpie/conformance/harness"
)

// The acknowledge types.
const (
	accept  int8 = 1
	release int8 = 2
)

// shareGroup is a share group that reads one topic.
type shareGroup struct{ *h.Group }

// shareGroupOf makes a share group with a start offset in each of the first partitions.
func shareGroupOf(topic *h.Topic, offsets ...int64) shareGroup {
	if isOld() {
		topic.T.Skip("Kafka 2.8 has no share groups")
	}
	g := shareGroup{groupOf(topic)}
	moved := kmsg.AlterShareGroupOffsetsRequestTopic{Topic: topic.Name}
	for partition, offset := range offsets {
		moved.Partitions = append(moved.Partitions, kmsg.AlterShareGroupOffsetsRequestTopicPartition{Partition: int32(partition), StartOffset: offset})
	}
	request := &kmsg.AlterShareGroupOffsetsRequest{GroupID: g.Name, Topics: []kmsg.AlterShareGroupOffsetsRequestTopic{moved}}
	code := func(r *kmsg.AlterShareGroupOffsetsResponse) int16 { return r.ErrorCode }
	// The coordinator may hear of a new topic later than its leader does.
	h.Eventually(g.T, "every partition has its start offset", func() bool {
		response := h.Coordinate(g.Coordinator, request, code)
		h.Code(g.T, "making the group", response.ErrorCode, nil)
		hasFailed := func(it kmsg.AlterShareGroupOffsetsResponseTopicPartition) bool { return it.ErrorCode != 0 }
		return len(response.Topics) == 1 && !slices.ContainsFunc(response.Topics[0].Partitions, hasFailed)
	})
	return g
}

// set changes one of the group's settings, and waits until every broker has it.
func (g shareGroup) set(key, value string) {
	h.Code(g.T, "setting "+key, h.Call[*kmsg.IncrementalAlterConfigsResponse](g.T, g.Topic.Conn, &kmsg.IncrementalAlterConfigsRequest{
		Version: 1, Resources: []kmsg.IncrementalAlterConfigsRequestResource{{
			ResourceType: kmsg.ConfigResourceTypeGroupConfig, ResourceName: g.Name,
			Configs: []kmsg.IncrementalAlterConfigsRequestResourceConfig{{Name: key, Value: &value}},
		}},
	}).Resources[0].ErrorCode, nil)
	describe := &kmsg.DescribeConfigsRequest{Version: 4, Resources: []kmsg.DescribeConfigsRequestResource{{
		ResourceType: kmsg.ConfigResourceTypeGroupConfig, ResourceName: g.Name, ConfigNames: []string{key},
	}}}
	for _, node := range g.Topic.Cluster.Nodes {
		conn := node.Connect(g.T)
		h.Eventually(g.T, "the broker knows of "+key, func() bool {
			configs := h.Call[*kmsg.DescribeConfigsResponse](g.T, conn, describe).Resources[0].Configs
			return len(configs) > 0 && configs[0].Value != nil && *configs[0].Value == value
		})
	}
}

// lags is each row of lag as "START LAG FLAG", with - for what is not known.
func (g shareGroup) lags() (rows []string) {
	g.T.Helper()
	show := func(number *int64) string {
		if number == nil {
			return "-"
		}
		return fmt.Sprint(*number)
	}
	for _, row := range decoded[[]lagRow](kelpie(g.T, "lag", g.Name, "--json").exits(0)) {
		rows = append(rows, fmt.Sprint(show(row.Committed), " ", show(row.Lag), " ", row.Flag))
	}
	return rows
}

// shareConsumer is a member that does only what a test tells it to, in partition 0.
type shareConsumer struct {
	shareGroup
	id           string
	conn         *h.Conn
	sessionEpoch int32
}

// join returns once the member has been assigned something.
func (g shareGroup) join() *shareConsumer {
	id := base64.RawURLEncoding.EncodeToString(fmt.Appendf(nil, "%016x", rand.Uint64()))
	m := &shareConsumer{shareGroup: g, id: id, conn: g.Topic.Cluster.Node(g.Topic.Placement(0).Leader).Connect(g.T)}
	var epoch int32
	h.Eventually(g.T, "the member has partitions", func() bool {
		response := m.heartbeat(epoch, g.Topic.Name)
		epoch = response.MemberEpoch
		return response.Assignment != nil && len(response.Assignment.TopicPartitions) > 0
	})
	return m
}

func (m *shareConsumer) heartbeat(epoch int32, topics ...string) *kmsg.ShareGroupHeartbeatResponse {
	request := &kmsg.ShareGroupHeartbeatRequest{Version: 1, GroupID: m.Name, MemberID: m.id, MemberEpoch: epoch, SubscribedTopicNames: topics}
	response := h.Coordinate(m.Coordinator, request, func(r *kmsg.ShareGroupHeartbeatResponse) int16 { return r.ErrorCode })
	h.Code(m.T, "heartbeat", response.ErrorCode, nil)
	return response
}

// take fetches until it is given records, and returns each one's count of deliveries by its offset.
func (m *shareConsumer) take() map[int64]int16 {
	deliveries := map[int64]int16{}
	h.Eventually(m.T, "the member is given records", func() bool {
		response := h.Call[*kmsg.ShareFetchResponse](m.T, m.conn, &kmsg.ShareFetchRequest{
			Version: 2, GroupID: &m.Name, MemberID: &m.id, ShareSessionEpoch: m.sessionEpoch,
			MaxWaitMillis: 200, MinBytes: 1, MaxBytes: 1 << 20, MaxRecords: 500, BatchSize: 500,
			Topics: []kmsg.ShareFetchRequestTopic{{TopicID: m.Topic.ID, Partitions: make([]kmsg.ShareFetchRequestTopicPartition, 1)}},
		})
		h.Code(m.T, "ShareFetch", response.ErrorCode, nil)
		m.sessionEpoch++
		for _, topic := range response.Topics {
			for _, run := range topic.Partitions[0].AcquiredRecords {
				for offset := run.FirstOffset; offset <= run.LastOffset; offset++ {
					deliveries[offset] = run.DeliveryCount
				}
			}
		}
		return len(deliveries) > 0
	})
	return deliveries
}

func (m *shareConsumer) send(topics ...kmsg.ShareAcknowledgeRequestTopic) *kmsg.ShareAcknowledgeResponse {
	request := &kmsg.ShareAcknowledgeRequest{Version: 2, GroupID: &m.Name, MemberID: &m.id, ShareSessionEpoch: m.sessionEpoch, Topics: topics}
	m.sessionEpoch++
	response := h.Call[*kmsg.ShareAcknowledgeResponse](m.T, m.conn, request)
	h.Code(m.T, "ShareAcknowledge", response.ErrorCode, nil)
	return response
}

func (m *shareConsumer) acknowledge(first, last int64, how int8) {
	batches := []kmsg.ShareAcknowledgeRequestTopicPartitionAcknowledgementBatch{{FirstOffset: first, LastOffset: last, AcknowledgeTypes: []int8{how}}}
	partitions := []kmsg.ShareAcknowledgeRequestTopicPartition{{AcknowledgementBatches: batches}}
	response := m.send(kmsg.ShareAcknowledgeRequestTopic{TopicID: m.Topic.ID, Partitions: partitions})
	h.Code(m.T, "acknowledging", response.Topics[0].Partitions[0].ErrorCode, nil)
}

func (m *shareConsumer) leave() {
	if m.sessionEpoch > 0 {
		m.sessionEpoch = -1
		m.send()
	}
	m.heartbeat(-1)
	// Kafka's leader keeps a group's state in memory, even past a move, until the last member's connection has closed.
	m.conn.Close()
}

// heldByOneRecord is a group whose member has given back record 2 of ten, and accepted the seven after it.
func heldByOneRecord(t *testing.T) (shareGroup, *shareConsumer) {
	group := shareGroupOf(everyMinute(t, 1), 2)
	member := group.join()
	member.take()
	member.acknowledge(3, 9, accept)
	member.acknowledge(2, 2, release)
	return group, member
}
