package cluster

import (
	"fmt"
	"maps"
	"os"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	h "kelpie/conformance/harness"
)

const otherClusterID = "YW5vdGhlci1jbHVzdGVyIQ"

func TestABrokerOfAnotherClusterIsRefusedWithTheReason(t *testing.T) {
	before := brokers(t, cluster.Node(1))
	stranger := newcomer(t, 4)
	stranger.Props["cluster.id"] = otherClusterID
	matches(t, refusal(t, stranger), h.DiffersOn(stranger, "INCONSISTENT_CLUSTER_ID", "is of another cluster.*"+otherClusterID))
	h.Equal(t, "brokers", brokers(t, cluster.Node(1)), before)
}

func TestAVoterOfAnotherClusterIsRefusedWithTheReason(t *testing.T) {
	h.SkipIfMixed(t)
	nodes := threeVoters(t)
	stranger := nodes.Node(3)
	stranger.Stop()
	h.Must(t, os.RemoveAll(stranger.DataDir()))
	stranger.Props["cluster.id"] = otherClusterID
	matches(t, refusal(t, stranger), h.Differs("INCONSISTENT_CLUSTER_ID", "is of cluster "+h.ClusterID+", not "+otherClusterID))
	nodes.NewTopicOn(t, []int32{1, 2}, 1, nil).Append(0, h.At(100))
	h.Equal(t, "brokers", brokers(t, nodes.Node(1)), map[int32]string{1: nodes.Node(1).Addr, 2: nodes.Node(2).Addr})
}

func TestASecondBrokerWithOneIDIsRefusedWithTheReason(t *testing.T) {
	topic := replicated(t, []int32{3, 1}, h.At(100))
	before, placement := brokers(t, cluster.Node(1)), topic.Placement(0)
	second := newcomer(t, 3)
	matches(t, refusal(t, second), h.DiffersOn(second, "DUPLICATE_BROKER_REGISTRATION", "another broker that is alive has node.id 3"))
	h.Equal(t, "brokers", brokers(t, cluster.Node(1)), before)
	if !cluster.Controllers[0].IsKafka() { // It comes to take the first one's replicas for offline, and deposes it.
		h.Equal(t, "the first one's partition", topic.Placement(0), placement)
		topic.Append(0, h.At(200))
	}
}

func TestABrokerRejoinsAtOnceAfterAControlledShutdown(t *testing.T) {
	topic := replicated(t, []int32{1, 3}, h.At(100))
	t.Cleanup(func() {
		if !cluster.Node(3).Running() {
			h.Must(t, cluster.Node(3).Start())
		}
	})
	cluster.Node(3).Stop()
	stopped := time.Now()
	topic.Append(0, h.At(200))
	h.Must(t, cluster.Node(3).Start())
	h.Equal(t, "its log", timestamps(topic.On(3).ReplicaLog(0, 0, 2)), []int64{100, 200})
	topic.AwaitISR(0, 1, 3)
	if !cluster.Controllers[0].IsKafka() { // It waits for the broker's last session to end.
		promptly(t, stopped)
	}
}

// newcomer is a broker with an address and a disk of its own, set up to join the shared cluster.
func newcomer(t *testing.T, id int32) *h.Node {
	model := cluster.Node(3)
	node := &h.Node{ID: id, Addr: h.FreeAddr(), Dir: t.TempDir(), Command: model.Command, Env: model.Env, Props: maps.Clone(model.Props)}
	maps.Copy(node.Props, h.Props{"node.id": fmt.Sprint(id), "listeners": "PLAINTEXT://" + node.Addr, "log.dirs": node.DataDir()})
	t.Cleanup(node.Kill)
	return node
}

// refusal starts a node that should give up, and gives what it printed.
func refusal(t *testing.T, node *h.Node) string {
	t.Helper()
	// The first is how long Kafka goes on trying, and the second how long Kelpie does.
	maps.Copy(node.Props, h.Props{"initial.broker.registration.timeout.ms": "15000", "broker.session.timeout.ms": "5000"})
	node.Command = "env KAFKA_LOG_LEVEL=INFO " + node.Command // Kafka gives some reasons at no higher level.
	h.Must(t, node.Launch())
	h.Eventually(t, "the node gives up", func() bool { return !node.Running() })
	return node.Output()
}

// brokers gives the addresses of the live brokers that a node knows.
func brokers(t *testing.T, node *h.Node) map[int32]string {
	t.Helper()
	addrs, request := map[int32]string{}, &kmsg.MetadataRequest{Version: 12, Topics: []kmsg.MetadataRequestTopic{}}
	for _, broker := range h.Call[*kmsg.MetadataResponse](t, node.Connect(t), request).Brokers {
		addrs[broker.NodeID] = fmt.Sprint(broker.Host, ":", broker.Port)
	}
	return addrs
}
