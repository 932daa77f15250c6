package faults

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"time"

	h "kelpie/conformance/harness"
)

// fault is one kind of harm. It is aimed at a partition, and lasts for least plus up to a session's length.
type fault struct {
	least time.Duration
	harm  func(w *workload, partition int32, random *rand.Rand) (what string, heal func())
}

// processFaults are aimed at a leader. Where no leader is ever a controller, they are aimed at the active one too.
func processFaults() []fault {
	faults := faultsOf(func(w *workload, partition int32) *h.Node { return w.topic.Cluster.Node(w.leader(partition)) })
	if h.IsMixed() {
		faults = append(faults, faultsOf(func(w *workload, _ int32) *h.Node { return w.activeController() })...)
	}
	return faults
}

func faultsOf(aim func(w *workload, partition int32) *h.Node) []fault {
	to := func(verb string, harm func(*h.Node), heal func(*h.Node) error) func(*workload, int32, *rand.Rand) (string, func()) {
		return func(w *workload, partition int32, _ *rand.Rand) (string, func()) {
			node := aim(w, partition)
			harm(node)
			return fmt.Sprint(verb, " node ", node.ID), func() { h.Must(w.topic.T, heal(node)) }
		}
	}
	return []fault{
		{0, to("kill", (*h.Node).Kill, (*h.Node).Start)},
		{sessionTimeout, to("pause", (*h.Node).Pause, func(node *h.Node) error { node.Resume(); return nil })},
		{0, to("stop", (*h.Node).Stop, (*h.Node).Start)},
	}
}

// faults cut nodes off from each other, while clients still reach them all.
func (n *network) faults() []fault {
	return []fault{{sessionTimeout, n.isolateLeader}, {sessionTimeout, n.isolateController}, {sessionTimeout, n.cutOneLink}}
}

// isolateLeader heals only once the others have replaced the leader, which also shows that the cut is real.
func (n *network) isolateLeader(w *workload, partition int32, _ *rand.Rand) (string, func()) {
	leader := w.leader(partition)
	n.cut(leader, n.allBut(leader)...)
	return fmt.Sprint("cut off the leader, node ", leader), func() {
		outside := w.topic.On(others(leader)[0])
		h.Eventually(n.t, "the others take the partition from it", func() bool { return outside.Placement(partition).Leader != leader })
		n.mend(leader, n.allBut(leader)...)
	}
}

func (n *network) isolateController(w *workload, _ int32, _ *rand.Rand) (string, func()) {
	active := w.activeController()
	rest := slices.DeleteFunc(slices.Clone(w.topic.Cluster.Controllers), func(node *h.Node) bool { return node == active })
	n.cut(active.ID, n.allBut(active.ID)...)
	return fmt.Sprint("cut off the active controller, node ", active.ID), func() {
		if active.IsBroker() {
			h.Eventually(n.t, "the others elect a controller", func() bool { return rest[0].DescribeQuorum(n.t).LeaderID != active.ID })
		} else {
			h.ActiveAmong(n.t, rest)
		}
		n.mend(active.ID, n.allBut(active.ID)...)
	}
}

// cutOneLink parts a leader from one follower. The third node still hears both.
func (n *network) cutOneLink(w *workload, partition int32, random *rand.Rand) (string, func()) {
	leader := w.leader(partition)
	follower := others(leader)[random.IntN(2)]
	n.cut(leader, follower)
	return fmt.Sprintf("cut node %d from node %d", leader, follower), func() { n.mend(leader, follower) }
}

// others are the other two brokers.
func others(node int32) []int32 { return []int32{node%3 + 1, (node+1)%3 + 1} }

// injectFaults causes one fault at a time, briefly or for long enough that a leader is replaced.
func (w *workload) injectFaults(faults []fault, random *rand.Rand) {
	faults = slices.Clone(faults)
	for start, round := time.Now(), 0; round < len(faults) || time.Since(start) < *duration; round++ {
		if round%len(faults) == 0 {
			random.Shuffle(len(faults), func(i, j int) { faults[i], faults[j] = faults[j], faults[i] })
		}
		fault, partition, began := faults[round%len(faults)], random.Int32N(partitions), time.Since(start)
		length := fault.least + time.Duration(random.Int64N(int64(sessionTimeout)))
		what, heal := fault.harm(w, partition, random)
		w.topic.T.Logf("%5.1fs: %s for %.1fs", began.Seconds(), what, length.Seconds())
		time.Sleep(length)
		heal()
		w.awaitProgress()
	}
}

func (w *workload) activeController() *h.Node {
	cluster := w.topic.Cluster
	if cluster.Controllers[0].IsBroker() {
		return cluster.Node(cluster.Node(1).DescribeQuorum(w.topic.T).LeaderID)
	}
	return h.ActiveAmong(w.topic.T, cluster.Controllers)
}

func (w *workload) leader(partition int32) (id int32) {
	topic := w.topic.On(1)
	h.Eventually(topic.T, "the partition has a leader", func() bool {
		id = topic.Placement(partition).Leader
		return id > 0
	})
	return id
}
