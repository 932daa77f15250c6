package streams

import (
	"fmt"
	"slices"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	h "kelpie/conformance/harness"
)

func TestATaskMovesOnlyOnceItsOwnerHasGivenItUp(t *testing.T) {
	g := newGroup(t)
	first, second := running(g, "p")[0], g.Thread("q")
	second.Beat()
	told := first.Send()
	h.Equal(t, "tasks that the first may keep", len(h.TaskNames(told.ActiveTasks)), 2)
	second.Beat()
	h.Equal(t, "tasks of the second meanwhile", len(h.ActiveTasks(second)), 0)
	h.Equal(t, "state", g.Describe().State, "Reconciling")
	first.Follow(told)
	g.Settle(first, second)
	h.Equal(t, "all tasks", h.ActiveTasks(first, second), allTasks)
	h.Equal(t, "tasks of the first", h.ActiveTasks(first), h.TaskNames(told.ActiveTasks))
}

func TestAHeartbeatMayBeRepeatedButNotComeFromAnotherEpoch(t *testing.T) {
	g := newGroup(t)
	threads := running(g, "p", "q")
	threads[1].Leave()
	thread := threads[0]
	lost, again := thread.Send(), thread.Beat()
	h.Code(t, "the same again", again.ErrorCode, nil)
	h.Equal(t, "its epoch", again.MemberEpoch, lost.MemberEpoch)
	h.Equal(t, "the tasks in it", h.TaskNames(again.ActiveTasks), h.Differs(nil, allTasks))
	thread.Next.ActiveTasks = []kmsg.TaskIDs{{SubtopologyID: "0", Partitions: []int32{9}}}
	h.Code(t, "with a task that does not exist", thread.Send().ErrorCode, kerr.InvalidRequest)
	thread.Next.MemberEpoch++
	h.Code(t, "a later epoch", thread.Send().ErrorCode, kerr.FencedMemberEpoch)
	thread.Next.MemberID = "stranger"
	h.Code(t, "a stranger", thread.Send().ErrorCode, kerr.UnknownMemberID)
}

func TestAStandbyIsInAnotherProcessAndTakesOver(t *testing.T) {
	g := newGroup(t)
	h.Code(t, "too many standbys", set(g, "streams.num.standby.replicas", "3"), kerr.InvalidConfig)
	configure(g, "streams.num.standby.replicas", "1")
	threads := running(g, "p", "p")
	h.Equal(t, "standbys in one process", len(threads[0].Next.StandbyTasks)+len(threads[1].Next.StandbyTasks), 0)
	other := g.Thread("q")
	g.Settle(append(threads, other)...)
	held := h.TaskNames(slices.Concat(other.Next.ActiveTasks, other.Next.StandbyTasks))
	h.Equal(t, "state in the other process", slices.DeleteFunc(held, func(task string) bool { return task[0] == '0' }), []string{"1_0", "1_1"})
	threads[0].Leave()
	threads[1].Leave()
	other.Beat()
	h.Equal(t, "its tasks after one heartbeat", h.ActiveTasks(other), allTasks)
	h.Equal(t, "its standbys", len(other.Next.StandbyTasks), 0)
}

func TestASilentMemberIsRemoved(t *testing.T) {
	g := newGroup(t)
	threads := running(g, "p", "q")
	configure(g, "streams.heartbeat.interval.ms", "100")
	configure(g, "streams.session.timeout.ms", "3000")
	h.Equal(t, "the interval", threads[1].Beat().HeartbeatIntervalMillis, 100)
	h.Eventually(t, "the other has every task", func() bool { threads[0].Beat(); return len(h.ActiveTasks(threads[0])) == 4 })
	h.Code(t, "the silent one", threads[1].Beat().ErrorCode, kerr.UnknownMemberID)
}

func TestAMemberThatKeepsItsTasksTooLongIsRemoved(t *testing.T) {
	g := newGroup(t)
	stubborn, other := g.Thread("p"), g.Thread("q")
	stubborn.Next.RebalanceTimeoutMillis = 300
	g.Settle(stubborn)
	other.Beat()
	h.Eventually(t, "it is removed", func() bool { return stubborn.Send().ErrorCode == kerr.UnknownMemberID.Code })
	g.Settle(other)
	h.Equal(t, "tasks", h.ActiveTasks(other), allTasks)
}

func TestAStaticMembersTasksWaitForItsSuccessor(t *testing.T) {
	g := newGroup(t)
	static, other, successor := g.Thread("p"), g.Thread("q"), g.Thread("p")
	static.Next.InstanceID, successor.Next.InstanceID = new("one"), new("one")
	g.Settle(static, other)
	epoch := g.Describe().Epoch
	h.Code(t, "while the first is there", successor.Beat().ErrorCode, kerr.UnreleasedInstanceID)
	static.Next.MemberEpoch = -2
	h.Code(t, "leaving for a while", static.Send().ErrorCode, nil)
	g.Settle(other, successor)
	h.Equal(t, "tasks", h.ActiveTasks(successor), h.ActiveTasks(static))
	h.Equal(t, "the group's epoch", g.Describe().Epoch, epoch)
}

func TestAShutdownRequestReachesEveryMemberUntilTheGroupIsEmpty(t *testing.T) {
	g := newGroup(t)
	threads := running(g, "p", "q")
	threads[0].Next.ShutdownApplication = true
	threads[0].Leave()
	threads[1].AwaitStatus(shutdownApplication, threads[0].Next.MemberID)
	threads[1].Leave()
	h.Equal(t, "statuses after a restart", len(g.Thread("p").Beat().Status), 0)
}

func TestAnEmptyGroupWaitsForMoreMembers(t *testing.T) {
	g := newGroup(t)
	running(g, "p")[0].Leave()
	configure(g, "streams.initial.rebalance.delay.ms", "2000")
	configure(g, "streams.rack.aware.assignment.tags", "zone")
	thread := g.Thread("p")
	thread.AwaitStatus(assignmentDelayed, "")
	h.Equal(t, "tasks", len(h.ActiveTasks(thread)), 0)
	thread.AwaitStatus(missingClientTags, "zone")
	g.Settle(thread)
}

func TestEveryMemberLearnsWhichEndpointHasWhichPartitions(t *testing.T) {
	g := newGroup(t)
	threads := []*h.StreamThread{g.Thread("p"), g.Thread("q")}
	for i, thread := range threads {
		thread.Next.UserEndpoint = &kmsg.StreamsGroupHeartbeatRequestUserEndpoint{Host: "host", Port: uint16(i)}
	}
	g.Settle(threads...)
	for _, thread := range threads {
		thread.Beat()
		h.Equal(t, "endpoints", len(thread.Endpoints), 2)
		for _, endpoint := range thread.Endpoints {
			var tasks []string
			for _, topic := range endpoint.ActivePartitions {
				for _, partition := range topic.Partitions {
					tasks = append(tasks, fmt.Sprint(map[string]string{g.Topic.Name: "0_", g.Repartition(): "1_"}[topic.Topic], partition))
				}
			}
			slices.Sort(tasks)
			h.Equal(t, "tasks", tasks, h.ActiveTasks(threads[endpoint.UserEndpoint.Port]))
		}
		h.Equal(t, "they are sent again unchanged", thread.Beat().PartitionsByUserEndpoint != nil, false)
	}
}
