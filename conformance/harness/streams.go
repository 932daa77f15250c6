package harness

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"

	"github.com/twmb/franz-go/pkg/kmsg"
)

// Subtopology is one part of a Kafka Streams topology.
type Subtopology = kmsg.StreamsGroupHeartbeatRequestTopologySubtopology

// PromptStreams has a streams group assigned as soon as it changes, as Kafka's defaults would not.
var PromptStreams = Props{"group.streams.initial.rebalance.delay.ms": "0", "group.streams.assignment.interval.ms": "0"}

// StreamsGroup is a Kafka Streams application under KIP-1071.
type StreamsGroup struct {
	*Group
	Topology kmsg.StreamsGroupHeartbeatRequestTopology
}

// StreamThread is one member. It takes up and gives up tasks as soon as it is told to.
type StreamThread struct {
	*StreamsGroup
	// Next is its next heartbeat, which has all that it knows.
	Next kmsg.StreamsGroupHeartbeatRequest
	// Endpoints are the last that it was told of.
	Endpoints []kmsg.StreamsGroupHeartbeatResponsePartitionsByUserEndpoint
}

// NewStreamsGroup names an application that counts the topic. Subtopology 0 repartitions it, and 1 has the store.
func (p *Topic) NewStreamsGroup() *StreamsGroup {
	g := &StreamsGroup{Group: p.NewGroup()}
	g.Topology.Subtopologies = []Subtopology{
		{SubtopologyID: "0", SourceTopics: []string{p.Name}, RepartitionSinkTopics: []string{g.Repartition()}},
		{
			SubtopologyID: "1", RepartitionSourceTopics: []kmsg.TopicInfo{{Topic: g.Repartition()}},
			StateChangelogTopics: []kmsg.TopicInfo{{Topic: g.Changelog(), Configs: []kmsg.TopicInfoConfig{{Key: "cleanup.policy", Value: "compact"}}}},
		},
	}
	return g
}

// Repartition names the topic between its two subtopologies.
func (g *StreamsGroup) Repartition() string { return g.Name + "-counts-repartition" }

// Changelog names the topic of its store.
func (g *StreamsGroup) Changelog() string { return g.Name + "-counts-changelog" }

// Thread makes a member that has yet to join.
func (g *StreamsGroup) Thread(process string) *StreamThread {
	none := []kmsg.TaskIDs{}
	return &StreamThread{StreamsGroup: g, Next: kmsg.StreamsGroupHeartbeatRequest{
		Version: 1, Group: g.Name, MemberID: fmt.Sprintf("%s-%x", process, rand.Uint32()), ProcessID: &process,
		RebalanceTimeoutMillis: 60000, Topology: &g.Topology, ActiveTasks: none, StandbyTasks: none, WarmupTasks: none,
	}}
}

// Describe gives the group as its coordinator has it.
func (g *StreamsGroup) Describe() kmsg.StreamsGroupDescribeResponseGroup {
	g.T.Helper()
	request := &kmsg.StreamsGroupDescribeRequest{Version: 1, Groups: []string{g.Name}, IncludeTopologyDescription: true}
	return Coordinate(g.Coordinator, request, func(r *kmsg.StreamsGroupDescribeResponse) int16 { return r.Groups[0].ErrorCode }).Groups[0]
}

// Settle has the threads send heartbeats until the group is stable. No task may be active on two of them meanwhile.
func (g *StreamsGroup) Settle(threads ...*StreamThread) {
	g.T.Helper()
	Eventually(g.T, "the streams group is stable", func() bool {
		for _, thread := range threads {
			if answer := thread.Beat(); answer.ErrorCode != 0 {
				g.T.Fatalf("a heartbeat of %s got error %d", thread.Next.MemberID, answer.ErrorCode)
			}
			if active := ActiveTasks(threads...); len(slices.Compact(slices.Clone(active))) < len(active) {
				g.T.Fatal("a task has two owners among", active)
			}
		}
		return g.Describe().State == "Stable"
	})
}

// Send sends the next heartbeat, and loses the answer.
func (m *StreamThread) Send() *kmsg.StreamsGroupHeartbeatResponse {
	m.T.Helper()
	return Coordinate(m.Coordinator, &m.Next, func(r *kmsg.StreamsGroupHeartbeatResponse) int16 { return r.ErrorCode })
}

// Beat sends the next heartbeat, and follows the answer.
func (m *StreamThread) Beat() *kmsg.StreamsGroupHeartbeatResponse {
	m.T.Helper()
	return m.Follow(m.Send())
}

// Follow does what an answer says.
func (m *StreamThread) Follow(answer *kmsg.StreamsGroupHeartbeatResponse) *kmsg.StreamsGroupHeartbeatResponse {
	if answer.ErrorCode != 0 {
		return answer
	}
	m.Next.MemberEpoch, m.Next.EndpointInformationEpoch, m.Next.Topology = answer.MemberEpoch, answer.EndpointInformationEpoch, nil
	if answer.ActiveTasks != nil {
		m.Next.ActiveTasks, m.Next.StandbyTasks, m.Next.WarmupTasks = answer.ActiveTasks, answer.StandbyTasks, answer.WarmupTasks
	}
	if answer.PartitionsByUserEndpoint != nil {
		m.Endpoints = answer.PartitionsByUserEndpoint
	}
	return answer
}

// AwaitStatus sends heartbeats until an answer has the status, with the text in its detail.
func (m *StreamThread) AwaitStatus(code int8, text string) {
	m.T.Helper()
	Eventually(m.T, fmt.Sprintf("status %d mentions %q", code, text), func() bool {
		return slices.ContainsFunc(m.Beat().Status, func(status kmsg.StreamsGroupHeartbeatResponseStatus) bool {
			return status.StatusCode == code && strings.Contains(status.StatusDetail, text)
		})
	})
}

// Leave ends its membership.
func (m *StreamThread) Leave() {
	m.T.Helper()
	m.Next.MemberEpoch = -1
	Code(m.T, "leaving", m.Send().ErrorCode, nil)
}

// Commit stores offsets in its name, as Group.Commit does.
func (m *StreamThread) Commit(offsets ...int64) {
	m.T.Helper()
	group := *m.Group
	group.memberID, group.generation = m.Next.MemberID, m.Next.MemberEpoch
	group.Commit(offsets...)
}

// ActiveTasks names those of all the threads, in order.
func ActiveTasks(threads ...*StreamThread) []string {
	var lists []kmsg.TaskIDs
	for _, thread := range threads {
		lists = append(lists, thread.Next.ActiveTasks...)
	}
	return TaskNames(lists)
}

// TaskNames gives names such as 1_0, in order.
func TaskNames(lists []kmsg.TaskIDs) (names []string) {
	for _, list := range lists {
		for _, partition := range list.Partitions {
			names = append(names, fmt.Sprint(list.SubtopologyID, "_", partition))
		}
	}
	slices.Sort(names)
	return names
}
