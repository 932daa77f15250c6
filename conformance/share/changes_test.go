package share

// Topics and groups that grow, move or are made again while they are being read.

import (
	"testing"

	"github.com/twmb/franz-go/pkg/kmsg"

	h "kelpie/conformance/harness"
)

func TestAnAddedPartitionIsReadFromItsStart(t *testing.T) {
	t.Parallel()
	for _, hasMember := range []bool{true, false} {
		g := newGroup(t, filled(t, 1))
		m := g.join()
		if !hasMember {
			m.leave()
		}
		grow := &kmsg.CreatePartitionsRequest{Version: 3, TimeoutMillis: 30000, Topics: []kmsg.CreatePartitionsRequestTopic{{Topic: g.topic.Name, Count: 2}}}
		h.Code(t, "CreatePartitions", h.Call[*kmsg.CreatePartitionsResponse](t, g.topic.Conn, grow).Topics[0].ErrorCode, nil)
		g.topic.AwaitLeader(1)
		g.topic.Append(1, records(3))
		if !hasMember {
			m = g.join()
		}
		h.Eventually(t, "the member has both", func() bool { return len(m.beat()) == 2 })
		h.Equal(t, "its records", m.take(func(r *kmsg.ShareFetchRequest) { r.Topics[0].Partitions[0].Partition = 1 }), "0-2#1")
	}
}

func TestATopicMadeAgainUnderAMemberIsReadFromItsStart(t *testing.T) {
	t.Parallel()
	h.SkipOnKafka(t, "it starts at the end, and skips what was written before the next heartbeat")
	m := newGroup(t, filled(t, 5)).join()
	m.topic.Delete()
	m.topic.CreateAssigned([][]int32{{1}}, nil)
	m.topic.AwaitLeader(0)
	m.topic.Append(0, records(3))
	m.assigned = nil
	h.Eventually(t, "the member has the new topic", func() bool { return len(m.beat()) == 1 })
	h.Equal(t, "its records", m.take(), "0-2#1")
}

// hang leaves the group as a frozen process would be made to, with its session and its connection still open.
func (m *member) hang() {
	h.Code(m.t, "leaving", m.heartbeat(m.id, -1).ErrorCode, nil)
}

func TestAHungMemberDoesNotCarryItsPositionIntoAGroupMadeAgain(t *testing.T) {
	t.Parallel()
	h.SkipOnKafka(t, "its leader remembers the group for as long as a session has it")
	g := newGroup(t, filled(t, 4), fromStart)
	hung := g.join()
	hung.take()
	hung.must(0, 3, accept)
	hung.hang()
	h.Code(t, "deleting", g.delete(), nil)
	h.Code(t, "setting where to start", g.set("share.auto.offset.reset", "earliest"), nil)
	h.Equal(t, "the new group's records", g.join().take(), "0-3#1")
}

func TestAHungMemberDoesNotBringBackRecordsThatAResetSkipped(t *testing.T) {
	t.Parallel()
	h.SkipOnKafka(t, "its leader remembers the group for as long as a session has it")
	g := newGroup(t, filled(t, 2, 2, 2), fromStart)
	hung := g.join()
	h.Equal(t, "at first", hung.take(atMost(2, 0)), "0-1#1")
	hung.hang()
	h.Code(t, "moving", g.moveTo(4), nil)
	h.Equal(t, "after the move", g.join().take(), "4-5#1")
}
