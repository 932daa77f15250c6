package share

import (
	"crypto/rand"
	"encoding/base64"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	h "kelpie/conformance/harness"
)

// The acknowledge types.
const (
	gap int8 = iota
	accept
	release
	reject
	renew
)

// group is a share group that reads one topic.
type group struct {
	t           *testing.T
	topic       *h.Topic
	name        string
	coordinator *h.Coordinator
}

// member speaks the protocol by hand, about partition 0.
type member struct {
	*group
	id           string
	conn         *h.Conn
	epoch        int32 // In the group.
	sessionEpoch int32
	assigned     []int32
}

var fromStart = h.Props{"share.auto.offset.reset": "earliest"}

func randomID() string {
	id := make([]byte, 16)
	_, _ = rand.Read(id)
	return base64.RawURLEncoding.EncodeToString(id)
}

// records makes one batch.
func records(count int) h.Batch {
	batch := make([]h.Record, count)
	for i := range batch {
		batch[i] = h.Record{Timestamp: time.Now().UnixMilli(), Key: []byte("k"), Value: fmt.Append(nil, "v", i)}
	}
	return h.NewBatch(batch...)
}

// filled makes a topic of one partition, with a batch of each size.
func filled(t *testing.T, sizes ...int) *h.Topic {
	topic := cluster.NewTopic(t, 1, nil)
	for _, size := range sizes {
		topic.Append(0, records(size))
	}
	return topic
}

func newGroup(t *testing.T, topic *h.Topic, settings ...h.Props) *group {
	name := "g" + randomID()
	g := &group{t, topic, name, topic.Cluster.Coordinator(t, h.GroupKey, name)}
	for _, props := range settings {
		for key, value := range props {
			h.Code(t, "setting "+key, g.set(key, value), nil)
			for _, node := range topic.Cluster.Nodes {
				conn := node.Connect(t)
				h.Eventually(t, "the broker knows of "+key, func() bool { return g.setting(conn, key) == value })
			}
		}
	}
	return g
}

func (g *group) set(key, value string) int16 {
	return h.Call[*kmsg.IncrementalAlterConfigsResponse](g.t, g.topic.Conn, &kmsg.IncrementalAlterConfigsRequest{
		Version: 1, Resources: []kmsg.IncrementalAlterConfigsRequestResource{{
			ResourceType: kmsg.ConfigResourceTypeGroupConfig, ResourceName: g.name,
			Configs: []kmsg.IncrementalAlterConfigsRequestResourceConfig{{Name: key, Value: &value}},
		}},
	}).Resources[0].ErrorCode
}

func (g *group) setting(conn *h.Conn, key string) string {
	configs := h.Call[*kmsg.DescribeConfigsResponse](g.t, conn, &kmsg.DescribeConfigsRequest{
		Version: 4, Resources: []kmsg.DescribeConfigsRequestResource{{
			ResourceType: kmsg.ConfigResourceTypeGroupConfig, ResourceName: g.name, ConfigNames: []string{key},
		}},
	}).Resources[0].Configs
	if len(configs) == 0 || configs[0].Value == nil {
		return ""
	}
	return *configs[0].Value
}

func (g *group) heartbeat(id string, epoch int32, topics ...string) *kmsg.ShareGroupHeartbeatResponse {
	request := &kmsg.ShareGroupHeartbeatRequest{Version: 1, GroupID: g.name, MemberID: id, MemberEpoch: epoch, SubscribedTopicNames: topics}
	return h.Coordinate(g.coordinator, request, func(r *kmsg.ShareGroupHeartbeatResponse) int16 { return r.ErrorCode })
}

// join returns once the member has been assigned something.
func (g *group) join() *member {
	m := &member{group: g, id: randomID(), conn: g.topic.Cluster.Node(g.topic.Placement(0).Leader).Connect(g.t)}
	h.Eventually(g.t, "the member has partitions", func() bool { return len(m.beat()) > 0 })
	return m
}

func (m *member) beat() []int32 {
	response := m.heartbeat(m.id, m.epoch, m.topic.Name)
	h.Code(m.t, "heartbeat", response.ErrorCode, nil)
	m.epoch = response.MemberEpoch
	if response.Assignment != nil {
		m.assigned = nil
		for _, topic := range response.Assignment.TopicPartitions {
			m.assigned = append(m.assigned, topic.Partitions...)
		}
	}
	return m.assigned
}

// leave closes the member's session, if it has one, and takes it out of the group.
func (m *member) leave() {
	if m.sessionEpoch > 0 {
		m.sessionEpoch = -1
		h.Code(m.t, "closing the session", m.send(&kmsg.ShareAcknowledgeRequest{}).ErrorCode, nil)
	}
	h.Code(m.t, "leaving", m.heartbeat(m.id, -1).ErrorCode, nil)
}

func (m *member) fetchRequest() *kmsg.ShareFetchRequest {
	return &kmsg.ShareFetchRequest{
		Version: 2, GroupID: &m.name, MemberID: &m.id, ShareSessionEpoch: m.sessionEpoch,
		MaxWaitMillis: 200, MinBytes: 1, MaxBytes: 1 << 20, MaxRecords: 500, BatchSize: 500,
		Topics: []kmsg.ShareFetchRequestTopic{{TopicID: m.topic.ID, Partitions: make([]kmsg.ShareFetchRequestTopicPartition, 1)}},
	}
}

func (m *member) fetchWith(request *kmsg.ShareFetchRequest) *kmsg.ShareFetchResponse {
	response := h.Call[*kmsg.ShareFetchResponse](m.t, m.conn, request)
	if response.ErrorCode == 0 {
		m.sessionEpoch++
	}
	return response
}

// acquired shows offsets and delivery counts, such as "0-2#1 5-5#2". Neighbouring ranges are joined.
func acquired(response *kmsg.ShareFetchResponse) string {
	var runs []kmsg.ShareFetchResponseTopicPartitionAcquiredRecord
	for _, topic := range response.Topics {
		for _, run := range topic.Partitions[0].AcquiredRecords {
			if last := len(runs) - 1; last >= 0 && runs[last].LastOffset+1 == run.FirstOffset && runs[last].DeliveryCount == run.DeliveryCount {
				runs[last].LastOffset = run.LastOffset
			} else {
				runs = append(runs, run)
			}
		}
	}
	var shown []string
	for _, run := range runs {
		shown = append(shown, fmt.Sprintf("%d-%d#%d", run.FirstOffset, run.LastOffset, run.DeliveryCount))
	}
	return strings.Join(shown, " ")
}

// poll fetches once.
func (m *member) poll(changes ...func(*kmsg.ShareFetchRequest)) string {
	m.t.Helper()
	request := m.fetchRequest()
	for _, change := range changes {
		change(request)
	}
	response := m.fetchWith(request)
	h.Code(m.t, "ShareFetch", response.ErrorCode, nil)
	return acquired(response)
}

// take fetches until it gets something.
func (m *member) take(changes ...func(*kmsg.ShareFetchRequest)) (got string) {
	m.t.Helper()
	h.Eventually(m.t, "the member is given records", func() bool { got = m.poll(changes...); return got != "" })
	return got
}

func (m *member) send(request *kmsg.ShareAcknowledgeRequest) *kmsg.ShareAcknowledgeResponse {
	request.Version, request.GroupID, request.MemberID, request.ShareSessionEpoch = 2, &m.name, &m.id, m.sessionEpoch
	m.sessionEpoch++
	return h.Call[*kmsg.ShareAcknowledgeResponse](m.t, m.conn, request)
}

// acknowledge takes one type for all the offsets, or one for each.
func (m *member) acknowledge(first, last int64, types ...int8) int16 {
	m.t.Helper()
	batch := kmsg.ShareAcknowledgeRequestTopicPartitionAcknowledgementBatch{FirstOffset: first, LastOffset: last, AcknowledgeTypes: types}
	partition := kmsg.ShareAcknowledgeRequestTopicPartition{AcknowledgementBatches: []kmsg.ShareAcknowledgeRequestTopicPartitionAcknowledgementBatch{batch}}
	response := m.send(&kmsg.ShareAcknowledgeRequest{
		IsRenewAck: len(types) > 0 && types[0] == renew,
		Topics:     []kmsg.ShareAcknowledgeRequestTopic{{TopicID: m.topic.ID, Partitions: []kmsg.ShareAcknowledgeRequestTopicPartition{partition}}},
	})
	h.Code(m.t, "ShareAcknowledge", response.ErrorCode, nil)
	return response.Topics[0].Partitions[0].ErrorCode
}

func (m *member) must(first, last int64, types ...int8) {
	m.t.Helper()
	h.Code(m.t, fmt.Sprint("acknowledging ", first, " to ", last), m.acknowledge(first, last, types...), nil)
}

// position gives the start offset and the lag of partition 0.
func (g *group) position() [2]int64 {
	request := &kmsg.DescribeShareGroupOffsetsRequest{Version: 1, Groups: []kmsg.DescribeShareGroupOffsetsRequestGroup{{
		GroupID: g.name, Topics: []kmsg.DescribeShareGroupOffsetsRequestGroupTopic{{Topic: g.topic.Name, Partitions: []int32{0}}},
	}}}
	described := h.Coordinate(g.coordinator, request, func(r *kmsg.DescribeShareGroupOffsetsResponse) int16 { return r.Groups[0].ErrorCode })
	partition := described.Groups[0].Topics[0].Partitions[0]
	return [2]int64{partition.StartOffset, partition.Lag}
}

// The start offset would not do, since Kafka's trails the acknowledgements by one write.
func (g *group) awaitLag(lag int64) {
	g.t.Helper()
	h.Eventually(g.t, fmt.Sprint("the group has a lag of ", lag), func() bool { return g.position()[1] == lag })
}
