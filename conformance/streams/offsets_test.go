package streams

import (
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	h "kelpie/conformance/harness"
)

func commit(g *h.StreamsGroup, member string, epoch, partition int32) int16 {
	request := &kmsg.OffsetCommitRequest{Version: 9, Group: g.Name, MemberID: member, Generation: epoch, Topics: []kmsg.OffsetCommitRequestTopic{{
		Topic: g.Topic.Name, Partitions: []kmsg.OffsetCommitRequestTopicPartition{{Partition: partition, Offset: 1, LeaderEpoch: -1}},
	}}}
	code := func(r *kmsg.OffsetCommitResponse) int16 { return r.Topics[0].Partitions[0].ErrorCode }
	return code(h.Coordinate(g.Coordinator, request, code))
}

func TestACommitFromAnEarlierEpochCountsOnlyForTasksHeldEverSince(t *testing.T) {
	g := newGroup(t)
	g.Topology.Subtopologies = []h.Subtopology{{SubtopologyID: "0", SourceTopics: []string{g.Topic.Name}}}
	thread := running(g, "p")[0]
	id, before := thread.Next.MemberID, thread.Next.MemberEpoch
	g.Settle(g.Thread("q"), thread)
	kept := thread.Next.ActiveTasks[0].Partitions[0]
	h.Code(t, "a task that it kept", commit(g, id, before, kept), nil)
	h.Code(t, "a task that it lost", commit(g, id, before, 1-kept), kerr.StaleMemberEpoch)
	h.Code(t, "a later epoch", commit(g, id, thread.Next.MemberEpoch+1, kept), kerr.StaleMemberEpoch)
	h.Code(t, "no member", commit(g, "", -1, kept), kerr.UnknownMemberID)

	fetch := &kmsg.OffsetFetchRequest{Version: 9, Groups: []kmsg.OffsetFetchRequestGroup{{Group: g.Name, MemberID: &id, MemberEpoch: before}}}
	code := func(r *kmsg.OffsetFetchResponse) int16 { return r.Groups[0].ErrorCode }
	h.Code(t, "a fetch from the earlier epoch", code(h.Coordinate(g.Coordinator, fetch, code)), kerr.StaleMemberEpoch)
}

func TestOffsetsOfAnInputAreDeletedOnlyWithoutMembers(t *testing.T) {
	g := newGroup(t)
	thread := running(g, "p")[0]
	thread.Commit(5, 6)
	remove := func() int16 {
		request := &kmsg.OffsetDeleteRequest{Group: g.Name, Topics: []kmsg.OffsetDeleteRequestTopic{{
			Topic: g.Topic.Name, Partitions: make([]kmsg.OffsetDeleteRequestTopicPartition, 1),
		}}}
		return h.Coordinate(g.Coordinator, request, func(r *kmsg.OffsetDeleteResponse) int16 { return r.ErrorCode }).Topics[0].Partitions[0].ErrorCode
	}
	h.Code(t, "with a member", remove(), kerr.GroupSubscribedToTopic)
	thread.Leave()
	h.Code(t, "without", remove(), nil)
	h.Equal(t, "offsets", g.Offsets(2), []int64{-1, 6})
}

func TestAStoppedApplicationChangesProtocolAndKeepsItsOffsets(t *testing.T) {
	g := newGroup(t)
	g.Join()
	g.Commit(5, 6)
	h.Code(t, "beside a classic member", g.Thread("p").Beat().ErrorCode, kerr.GroupIDNotFound)
	g.Leave()
	thread := running(g, "p")[0]
	h.Equal(t, "offsets", g.Offsets(2), []int64{5, 6})
	thread.Leave()
	g.Join()
	h.Equal(t, "type", g.Listing().GroupType, "classic")
	h.Equal(t, "offsets", g.Offsets(2), []int64{5, 6})
}
