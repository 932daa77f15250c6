package share

import (
	"slices"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	h "kelpie/conformance/harness"
)

func (g *group) describe() kmsg.ShareGroupDescribeResponseGroup {
	request := &kmsg.ShareGroupDescribeRequest{Version: 1, GroupIDs: []string{g.name}}
	return h.Coordinate(g.coordinator, request, func(r *kmsg.ShareGroupDescribeResponse) int16 { return r.Groups[0].ErrorCode }).Groups[0]
}

func (g *group) moveTo(offset int64) int16 {
	request := &kmsg.AlterShareGroupOffsetsRequest{GroupID: g.name, Topics: []kmsg.AlterShareGroupOffsetsRequestTopic{{
		Topic: g.topic.Name, Partitions: []kmsg.AlterShareGroupOffsetsRequestTopicPartition{{StartOffset: offset}},
	}}}
	return h.Coordinate(g.coordinator, request, func(r *kmsg.AlterShareGroupOffsetsResponse) int16 { return r.ErrorCode }).ErrorCode
}

func (g *group) deleteOffsets() int16 {
	request := &kmsg.DeleteShareGroupOffsetsRequest{GroupID: g.name, Topics: []kmsg.DeleteShareGroupOffsetsRequestTopic{{Topic: g.topic.Name}}}
	return h.Coordinate(g.coordinator, request, func(r *kmsg.DeleteShareGroupOffsetsResponse) int16 { return r.ErrorCode }).ErrorCode
}

func (g *group) delete() int16 {
	code := func(r *kmsg.DeleteGroupsResponse) int16 { return r.Groups[0].ErrorCode }
	return code(h.Coordinate(g.coordinator, &kmsg.DeleteGroupsRequest{Version: 2, Groups: []string{g.name}}, code))
}

func TestMembersShareThePartitions(t *testing.T) {
	t.Parallel()
	g := newGroup(t, cluster.NewTopic(t, 2, nil))
	a := g.join()
	h.Equal(t, "alone", slices.Sorted(slices.Values(a.assigned)), []int32{0, 1})
	b := g.join()
	h.Eventually(t, "each has one", func() bool { return len(a.beat()) == 1 && len(b.beat()) == 1 && a.assigned[0] != b.assigned[0] })
	g.join()

	described := g.describe()
	h.Equal(t, "the group", []any{described.GroupState, described.Assignor, len(described.Members)}, []any{"Stable", "simple", 3})
	listed := h.Call[*kmsg.ListGroupsResponse](t, g.topic.Conn, &kmsg.ListGroupsRequest{Version: 5, TypesFilter: []string{"share"}}).Groups
	listing := listed[slices.IndexFunc(listed, func(it kmsg.ListGroupsResponseGroup) bool { return it.Group == g.name })]
	h.Equal(t, "its listing", []string{listing.ProtocolType, listing.GroupType, listing.GroupState}, []string{"share", "share", "Stable"})

	h.Code(t, "an epoch from the future", g.heartbeat(a.id, 1000).ErrorCode, kerr.FencedMemberEpoch)
	h.Code(t, "a stranger", g.heartbeat(randomID(), 1).ErrorCode, kerr.UnknownMemberID)
	h.Code(t, "joining without topics", g.heartbeat(randomID(), 0).ErrorCode, kerr.InvalidRequest)
}

func TestAnIDBelongsToOneKindOfGroup(t *testing.T) {
	t.Parallel()
	topic := filled(t, 1)
	consumers := topic.NewGroup()
	consumers.Commit(1)
	taken := &group{t, topic, consumers.Name, cluster.Coordinator(t, h.GroupKey, consumers.Name)}
	h.Code(t, "joining a consumer group", taken.heartbeat(randomID(), 0, topic.Name).ErrorCode, kerr.GroupIDNotFound)
	h.Equal(t, "its offsets", consumers.Offsets(1), []int64{1})

	g := newGroup(t, topic)
	g.join()
	commit := h.Call[*kmsg.OffsetCommitResponse](t, topic.Conn, &kmsg.OffsetCommitRequest{
		Version: 9, Group: g.name, Generation: -1,
		Topics: []kmsg.OffsetCommitRequestTopic{{Topic: topic.Name, Partitions: make([]kmsg.OffsetCommitRequestTopicPartition, 1)}},
	})
	h.Code(t, "committing to a share group", commit.Topics[0].Partitions[0].ErrorCode, kerr.GroupIDNotFound)
}

func TestOnlyAnEmptyGroupIsMovedOrDeleted(t *testing.T) {
	t.Parallel()
	g := newGroup(t, filled(t, 2, 2), fromStart)
	finish := func(why, want string, first int64) {
		t.Helper()
		m := g.join()
		h.Equal(t, why, m.take(), want)
		m.must(first, 3, accept)
		for what, code := range map[string]int16{"moving": g.moveTo(0), "deleting offsets": g.deleteOffsets(), "deleting": g.delete()} {
			h.Code(t, what+" while it has a member", code, kerr.NonEmptyGroup)
		}
		m.leave()
		h.Must(t, m.conn.Close()) // Only then does Kafka's leader forget where the group was.
	}
	finish("at first", "0-3#1", 0)

	h.Code(t, "moving", g.moveTo(2), nil)
	h.Equal(t, "its position", g.position(), [2]int64{2, 2})
	finish("after the move", "2-3#1", 2)

	h.Code(t, "deleting offsets", g.deleteOffsets(), nil)
	h.Equal(t, "its position", g.position(), [2]int64{-1, -1})
	finish("after its offsets were deleted", "0-3#1", 0)

	h.Code(t, "deleting", g.delete(), nil)
	h.Code(t, "the deleted group", g.describe().ErrorCode, kerr.GroupIDNotFound)
	h.Code(t, "deleting it again", g.delete(), kerr.GroupIDNotFound)
}

func TestTheCoordinatorsLogIsPrunedAndStillHasTheState(t *testing.T) {
	t.Parallel()
	h.SkipOnKafka(t, "it prunes by time")
	cluster := h.StartCluster(t, h.Options{Props: h.Props{"share.coordinator.state.topic.num.partitions": "1"}})
	topic := cluster.NewTopic(t, 1, nil)
	busy, quiet := newGroup(t, topic), newGroup(t, topic)
	h.Code(t, "moving one group", busy.moveTo(0), nil)
	h.Code(t, "moving the other", quiet.moveTo(7), nil)
	const count = 10_100
	writes := make([]kmsg.WriteShareGroupStateRequestTopicPartition, count)
	for i := range writes {
		writes[i].StateEpoch, writes[i].StartOffset = -1, int64(i+1)
		// With a batch, each is logged in whatever order they are served.
		writes[i].StateBatches = []kmsg.WriteShareGroupStateRequestTopicPartitionStateBatch{{DeliveryState: 2, DeliveryCount: 1}}
	}
	h.Call[kmsg.Response](t, topic.Conn, &kmsg.WriteShareGroupStateRequest{
		GroupID: busy.name, Topics: []kmsg.WriteShareGroupStateRequestTopic{{TopicID: topic.ID, Partitions: writes}},
	})
	log := &h.Topic{T: t, Cluster: cluster, Conn: topic.Conn, Name: "__share_group_state"}
	h.Eventually(t, "the log is pruned", func() bool { return log.Ask(h.Earliest).Offset > 10_000 })

	cluster.Node(1).Stop()
	h.Must(t, cluster.Node(1).Start())
	h.Equal(t, "start offsets", []int64{busy.position()[0], quiet.position()[0]}, []int64{count, 7})
}
