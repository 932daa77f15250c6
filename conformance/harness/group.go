package harness

import (
	"fmt"
	"math/rand/v2"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// Group is a consumer group of one topic.
type Group struct {
	T           testing.TB
	Coordinator *Coordinator
	Topic       *Topic
	Name        string
	memberID    string
	generation  int32
}

// NewGroup names a group that no one has used.
func (p *Topic) NewGroup() *Group {
	name := fmt.Sprintf("g-%x", rand.Uint64())
	return &Group{T: p.T, Coordinator: p.Cluster.Coordinator(p.T, GroupKey, name), Topic: p, Name: name, generation: -1}
}

// Join makes the caller the only member of a classic group, for longer than any test. Commit then speaks for it.
func (g *Group) Join() {
	g.T.Helper()
	subscription := kmsg.ConsumerMemberMetadata{Topics: []string{g.Topic.Name}}
	join := &kmsg.JoinGroupRequest{
		Version: 3, Group: g.Name, SessionTimeoutMillis: 600000, RebalanceTimeoutMillis: 60000, ProtocolType: "consumer",
		Protocols: []kmsg.JoinGroupRequestProtocol{{Name: "range", Metadata: subscription.AppendTo(nil)}},
	}
	joined := Coordinate(g.Coordinator, join, func(r *kmsg.JoinGroupResponse) int16 { return r.ErrorCode })
	Must(g.T, kerr.ErrorForCode(joined.ErrorCode))
	g.memberID, g.generation = joined.MemberID, joined.Generation
	sync := &kmsg.SyncGroupRequest{Version: 3, Group: g.Name, MemberID: g.memberID, Generation: g.generation}
	synced := Coordinate(g.Coordinator, sync, func(r *kmsg.SyncGroupResponse) int16 { return r.ErrorCode })
	Must(g.T, kerr.ErrorForCode(synced.ErrorCode))
}

// Leave undoes Join.
func (g *Group) Leave() {
	g.T.Helper()
	request := &kmsg.LeaveGroupRequest{Version: 2, Group: g.Name, MemberID: g.memberID}
	Must(g.T, kerr.ErrorForCode(Coordinate(g.Coordinator, request, func(r *kmsg.LeaveGroupResponse) int16 { return r.ErrorCode }).ErrorCode))
}

// Commit stores one offset for each partition, from partition 0 on.
func (g *Group) Commit(offsets ...int64) {
	g.T.Helper()
	topic := kmsg.OffsetCommitRequestTopic{Topic: g.Topic.Name}
	for i, offset := range offsets {
		topic.Partitions = append(topic.Partitions, kmsg.OffsetCommitRequestTopicPartition{Partition: int32(i), Offset: offset, LeaderEpoch: -1})
	}
	request := &kmsg.OffsetCommitRequest{
		Version: 9, Group: g.Name, MemberID: g.memberID, Generation: g.generation, Topics: []kmsg.OffsetCommitRequestTopic{topic},
	}
	code := func(r *kmsg.OffsetCommitResponse) int16 { return r.Topics[0].Partitions[0].ErrorCode }
	var response *kmsg.OffsetCommitResponse
	onceTopicIsKnown(g.T, func() int16 { response = Coordinate(g.Coordinator, request, code); return code(response) })
	for _, answer := range response.Topics[0].Partitions {
		Must(g.T, kerr.ErrorForCode(answer.ErrorCode))
	}
}

// Offsets gives the committed offsets of the first so many partitions, with -1 where there is none.
func (g *Group) Offsets(partitions int) []int64 {
	g.T.Helper()
	topic := kmsg.OffsetFetchRequestTopic{Topic: g.Topic.Name}
	for i := range int32(partitions) {
		topic.Partitions = append(topic.Partitions, i)
	}
	request := &kmsg.OffsetFetchRequest{Version: 7, Group: g.Name, Topics: []kmsg.OffsetFetchRequestTopic{topic}}
	response := Coordinate(g.Coordinator, request, func(r *kmsg.OffsetFetchResponse) int16 { return r.ErrorCode })
	Must(g.T, kerr.ErrorForCode(response.ErrorCode))
	offsets := make([]int64, partitions)
	for _, answer := range response.Topics[0].Partitions {
		Must(g.T, kerr.ErrorForCode(answer.ErrorCode))
		offsets[answer.Partition] = answer.Offset
	}
	return offsets
}

// Listing is the group's entry in ListGroups, with its state and type.
func (g *Group) Listing() kmsg.ListGroupsResponseGroup {
	g.T.Helper()
	response := Coordinate(g.Coordinator, &kmsg.ListGroupsRequest{Version: 5}, func(r *kmsg.ListGroupsResponse) int16 { return r.ErrorCode })
	for _, listed := range response.Groups {
		if listed.Group == g.Name {
			return listed
		}
	}
	g.T.Fatal("ListGroups lacks", g.Name)
	return kmsg.ListGroupsResponseGroup{}
}
