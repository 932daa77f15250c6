package streams

import (
	"fmt"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	h "kelpie/conformance/harness"
)

type copartitionGroup = kmsg.StreamsGroupHeartbeatRequestTopologySubtopologyCopartitionGroup

func grow(topic *h.Topic, count int32) {
	request := &kmsg.CreatePartitionsRequest{Version: 3, TimeoutMillis: 30000, Topics: []kmsg.CreatePartitionsRequestTopic{{Topic: topic.Name, Count: count}}}
	h.Code(topic.T, "adding partitions", h.Call[*kmsg.CreatePartitionsResponse](topic.T, topic.Conn, request).Topics[0].ErrorCode, nil)
}

func TestInternalTopicsAreCreatedBeforeAnyTaskIsAssigned(t *testing.T) {
	g := newGroup(t)
	thread := g.Thread("p")
	thread.AwaitStatus(missingInternalTopics, g.Changelog())
	h.Equal(t, "tasks", len(h.ActiveTasks(thread)), 0)
	g.Settle(thread)
	h.Equal(t, "tasks", h.ActiveTasks(thread), allTasks)
	h.Equal(t, "the changelog's policy", setting(g, kmsg.ConfigResourceTypeTopic, g.Changelog(), "cleanup.policy"), "compact")
	counting := g.Describe().Topology.Subtopologies[1]
	h.Equal(t, "partitions", []int32{counting.RepartitionSourceTopics[0].NumPartitions, counting.StateChangelogTopics[0].NumPartitions}, []int32{2, 2})
	listed := g.Listing()
	h.Equal(t, "listed", []string{listed.GroupType, listed.ProtocolType, listed.GroupState}, []string{"streams", "streams", "Stable"})
}

func TestATopicThatCannotBeCreatedIsReported(t *testing.T) {
	g := newGroup(t)
	g.Topology.Subtopologies[1].StateChangelogTopics[0].ReplicationFactor = 9
	g.Thread("p").AwaitStatus(missingInternalTopics, "Creation failed: "+g.Changelog())
	h.Equal(t, "state", g.Describe().State, "NotReady")
}

func TestADeletedSourceTopicTakesAllTasksAwayUntilItIsBack(t *testing.T) {
	g := newGroup(t)
	thread := running(g, "p")[0]
	g.Topic.Delete()
	thread.AwaitStatus(missingSourceTopics, g.Topic.Name)
	h.Equal(t, "tasks", len(h.ActiveTasks(thread)), 0)
	g.Topic.CreateAssigned([][]int32{{1}, {1}}, nil)
	g.Settle(thread)
	h.Equal(t, "tasks", h.ActiveTasks(thread), allTasks)
}

func TestAGrownSourceTopicGivesMoreTasksUnlessAnInternalTopicDependsOnIt(t *testing.T) {
	stateful := newGroup(t)
	stateless := stateful.Topic.NewStreamsGroup()
	stateless.Topology.Subtopologies = []h.Subtopology{{SubtopologyID: "0", SourceTopics: []string{stateful.Topic.Name}}}
	counter, filter := running(stateful, "p")[0], running(stateless, "p")[0]
	grow(stateful.Topic, 3)
	counter.AwaitStatus(incorrectlyPartitioned, stateful.Name)
	stateless.Settle(filter)
	h.Equal(t, "tasks", h.ActiveTasks(filter), []string{"0_0", "0_1", "0_2"})
}

func TestJoinedTopicsMustHaveTheSamePartitions(t *testing.T) {
	g := newGroup(t)
	other := cluster.NewTopic(t, 3, nil)
	g.Topology.Subtopologies = []h.Subtopology{{
		SubtopologyID: "0", SourceTopics: []string{g.Topic.Name, other.Name}, CopartitionGroups: []copartitionGroup{{SourceTopics: []int16{0, 1}}},
	}}
	thread := g.Thread("p")
	thread.AwaitStatus(incorrectlyPartitioned, other.Name+"=3")
	grow(g.Topic, 3)
	g.Settle(thread)
}

func TestARepartitionTopicFollowsTheTopicThatItIsJoinedWith(t *testing.T) {
	g := newGroup(t)
	joining := &g.Topology.Subtopologies[1]
	joining.SourceTopics = []string{cluster.NewTopic(t, 3, nil).Name}
	joining.CopartitionGroups = []copartitionGroup{{SourceTopics: []int16{0}, RepartitionSourceTopics: []int16{0}}}
	h.Equal(t, "tasks", h.ActiveTasks(running(g, "p")...), []string{"0_0", "0_1", "1_0", "1_1", "1_2"})
}

// Two subtopologies write to one repartition topic, and the one that counts is not the one with the lower number.
func TestARepartitionTopicWithTwoWritersGetsTheCountThatKafkaGivesIt(t *testing.T) {
	g := newGroup(t)
	wide, sink := cluster.NewTopic(t, 3, nil), []string{g.Repartition()}
	for id := 2; id < 12; id++ {
		g.Topology.Subtopologies = append(g.Topology.Subtopologies, h.Subtopology{SubtopologyID: fmt.Sprint(id), SourceTopics: []string{g.Topic.Name}})
	}
	all := g.Topology.Subtopologies
	all[0].RepartitionSinkTopics, all[2].RepartitionSinkTopics, all[10].RepartitionSinkTopics = nil, sink, sink
	all[11].SourceTopics, all[11].RepartitionSinkTopics = []string{wide.Name}, sink
	running(g, "p")
	h.Equal(t, "partitions", g.Describe().Topology.Subtopologies[1].RepartitionSourceTopics[0].NumPartitions, 3)
}

func TestABadTopologyIsRefusedAndMakesNoGroup(t *testing.T) {
	topic := newGroup(t).Topic
	invalid := kerr.StreamsInvalidTopology
	for name, c := range map[string]struct {
		spoil func(first, second *h.Subtopology)
		want  *kerr.Error
	}{
		"a pattern":                {func(s, _ *h.Subtopology) { s.SourceTopicRegex = []string{"a.*"} }, kerr.InvalidRequest},
		"a broker's topic":         {func(s, _ *h.Subtopology) { s.SourceTopics[0] = "__consumer_offsets" }, invalid},
		"a bad name":               {func(s, _ *h.Subtopology) { s.SourceTopics[0] = "a/b" }, invalid},
		"a changelog's partitions": {func(_, s *h.Subtopology) { s.StateChangelogTopics[0].NumPartitions = 2 }, invalid},
		"no writer":                {func(s, _ *h.Subtopology) { s.RepartitionSinkTopics = nil }, invalid},
		"no input":                 {func(_, s *h.Subtopology) { s.RepartitionSourceTopics = nil }, invalid},
		"a loop": {func(first, second *h.Subtopology) {
			first.RepartitionSinkTopics, second.RepartitionSinkTopics = nil, first.RepartitionSinkTopics
		}, invalid},
		"a bad index": {func(s, _ *h.Subtopology) {
			s.CopartitionGroups = []copartitionGroup{{SourceTopics: []int16{7}}}
		}, h.Differs(kerr.UnknownServerError, invalid)},
	} {
		g := topic.NewStreamsGroup()
		c.spoil(&g.Topology.Subtopologies[0], &g.Topology.Subtopologies[1])
		h.Code(t, name, g.Thread("p").Beat().ErrorCode, c.want)
		h.Code(t, name+", described", g.Describe().ErrorCode, kerr.GroupIDNotFound)
	}
}

func TestAGroupKeepsItsTopologyUntilItIsDeleted(t *testing.T) {
	g := newGroup(t)
	g.Topology.Epoch = 1
	first := running(g, "p")[0]
	g.Topology.Subtopologies = []h.Subtopology{{SubtopologyID: "0", SourceTopics: []string{g.Topic.Name}}}
	h.Code(t, "another topology", g.Thread("q").Beat().ErrorCode, kerr.InvalidRequest)
	g.Topology.Epoch = 0
	stale := g.Thread("q")
	stale.AwaitStatus(staleTopology, "")
	h.Code(t, "deleting it with members", deleteGroup(g), kerr.NonEmptyGroup)
	first.Leave()
	stale.Leave()
	h.Code(t, "deleting it", deleteGroup(g), nil)
	h.Equal(t, "tasks", h.ActiveTasks(running(g, "q")...), []string{"0_0", "0_1"})
}

func TestAMemberIsAskedForADescriptionOfItsTopology(t *testing.T) {
	g := newGroup(t)
	thread := g.Thread("p")
	h.Equal(t, "it is asked", thread.Beat().TopologyDescriptionRequired, h.Differs(false, true))
	h.Equal(t, "the status before", g.Describe().TopologyDescriptionStatus, 1)
	update := &kmsg.StreamsGroupTopologyDescriptionUpdateRequest{Group: g.Name, MemberID: thread.Next.MemberID}
	source := kmsg.TopologyDescriptionNode{Name: "words", NodeType: 1, SourceTopics: []string{g.Topic.Name}}
	update.TopologyDescription.Subtopologies = []kmsg.TopologyDescriptionSubtopology{{SubtopologyID: "0", Nodes: []kmsg.TopologyDescriptionNode{source}}}
	code := func(r *kmsg.StreamsGroupTopologyDescriptionUpdateResponse) int16 { return r.ErrorCode }
	h.Code(t, "sending it", code(h.Coordinate(g.Coordinator, update, code)), h.Differs(kerr.UnsupportedVersion, nil))
	h.SkipOnKafka(t, "it keeps descriptions only with a plug-in")
	h.Equal(t, "the node", g.Describe().TopologyDescription.Subtopologies[0].Nodes[0].Name, "words")
	update.MemberID = "stranger"
	h.Code(t, "from a stranger", code(h.Coordinate(g.Coordinator, update, code)), kerr.UnknownMemberID)
}
