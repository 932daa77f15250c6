package migration

import (
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	h "kelpie/conformance/harness"
)

// application is a running streams group with a static member, standbys, endpoints and offsets.
type application struct {
	*h.StreamsGroup
	threads []*h.StreamThread
}

func startApplication(t *testing.T, cluster *h.Cluster) *application {
	g := cluster.NewTopicOn(t, []int32{1}, 2, nil).NewStreamsGroup()
	a := &application{g, []*h.StreamThread{g.Thread("p"), g.Thread("q")}}
	first := &a.threads[0].Next
	first.InstanceID, first.UserEndpoint = new("one"), &kmsg.StreamsGroupHeartbeatRequestUserEndpoint{Host: "p", Port: 7070}
	first.ClientTags = []kmsg.StreamsGroupHeartbeatRequestClientTag{{Key: "zone", Value: "a"}}
	g.Settle(a.threads...)
	a.threads[0].Commit(5, 6)
	return a
}

func (a *application) facts() facts {
	described, found := a.Describe(), facts{}
	found.note("group", []any{described.State, described.Epoch, described.AssignmentEpoch, described.Topology.Subtopologies[0].SourceTopics})
	found.note("offsets", a.Offsets(2))
	for _, m := range described.Members {
		found.note(m.MemberID, []any{m.MemberEpoch, m.ProcessID, m.ClientID, m.ClientTags, m.InstanceID != nil, m.UserEndpoint != nil})
		for name, tasks := range map[string]kmsg.StreamsAssignment{" has": m.Assignment, " is to have": m.TargetAssignment} {
			found.note(m.MemberID+name, [][]string{h.TaskNames(tasks.ActiveTasks), h.TaskNames(tasks.StandbyTasks)})
		}
	}
	return found
}

// survives makes a move. The members must then keep their tasks without joining again, and go on to rebalance.
func (a *application) survives(what string, move func()) {
	t := a.T.(*testing.T)
	before, tasks := a.facts(), h.ActiveTasks(a.threads[0])
	move()
	same(t, what, a.facts(), before)
	a.Settle(a.threads...)
	h.Equal(t, what+": tasks", h.ActiveTasks(a.threads[0]), tasks)
	a.threads[1].Leave()
	a.threads[1] = a.Thread("q")
	a.Settle(a.threads...)
	h.Equal(t, what+": all tasks", h.ActiveTasks(a.threads...), []string{"0_0", "0_1", "1_0", "1_1"})
}

var streamsSettings = h.Props{
	"group.streams.initial.rebalance.delay.ms": "0", "group.streams.assignment.interval.ms": "0", "group.streams.num.standby.replicas": "1",
	"group.streams.session.timeout.ms": "600000", "group.streams.max.session.timeout.ms": "600000",
}

func TestAStreamsGroupGoesOnFromWhereItWasUnderKafka(t *testing.T) {
	cluster := kafka44.start(t, h.Options{Props: streamsSettings})
	node := cluster.Node(1)
	startApplication(t, cluster).survives("taken over", func() {
		node.Stop()
		useKelpie(node)
		h.Must(t, node.Start())
	})
}

func TestAStreamsGroupsCoordinatorGoesToKelpieAndBackInADefaultCluster(t *testing.T) {
	cluster := kafka44.startApart(t, h.Options{Props: streamsSettings})
	node := cluster.Node(1)
	restart := func(change func(*h.Node)) func() {
		return func() {
			node.Stop()
			change(node)
			h.Must(t, node.Start())
		}
	}
	old := startApplication(t, cluster)
	old.survives("under Kelpie", restart(useKelpie))

	// Kafka must also load a group that Kelpie made, and one that it deleted.
	made, deleted := startApplication(t, cluster), startApplication(t, cluster)
	for _, thread := range deleted.threads {
		thread.Leave()
	}
	code := func(r *kmsg.DeleteGroupsResponse) int16 { return r.Groups[0].ErrorCode }
	succeeds(t, "deleting", code(h.Coordinate(deleted.Coordinator, &kmsg.DeleteGroupsRequest{Version: 2, Groups: []string{deleted.Name}}, code)))
	old.survives("back under Kafka", func() { made.survives("made by Kelpie", restart(kafka44.takeBack)) })
	h.Code(t, "the deleted group", deleted.Describe().ErrorCode, kerr.GroupIDNotFound)
}
