package streams

import (
	"testing"

	h "kelpie/conformance/harness"
)

// Each broker is killed in turn, in the middle of a rebalance. So each kind of broker loads what the other wrote.
func TestAFailoverKeepsMembersTasksAndOffsets(t *testing.T) {
	settings := props()
	settings["group.streams.num.standby.replicas"] = "1"
	cluster := h.StartCluster(t, h.Mix(h.Options{Brokers: 3, Controllers: 3, Props: settings}))
	g := cluster.NewTopic(t, 2, nil).NewStreamsGroup()
	threads := running(g, "p", "q")
	for i, node := range cluster.Nodes {
		threads[0].Commit(int64(i), 7)
		threads[0].Leave()
		threads = []*h.StreamThread{threads[1], g.Thread(string(rune('r' + i)))}
		threads[0].Beat()
		threads[1].Beat()
		threads[0].Beat()

		node.Kill()
		g.Settle(threads...)
		h.Equal(t, "tasks", h.ActiveTasks(threads...), allTasks)
		h.Equal(t, "standbys", h.TaskNames(append(threads[0].Next.StandbyTasks, threads[1].Next.StandbyTasks...)), []string{"1_0", "1_1"})
		h.Equal(t, "offsets", g.Offsets(2), []int64{int64(i), 7})
		h.Must(t, node.Start())
		offsets := (&h.Topic{T: t, Cluster: cluster, Name: "__consumer_offsets"}).On(node.ID)
		for partition := range int32(3) {
			offsets.AwaitISR(partition, 1, 2, 3)
		}
	}
}
