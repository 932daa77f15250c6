package migration

import (
	"fmt"
	"strings"
	"testing"

	h "kelpie/conformance/harness"
)

// replaceAll stops every node, and only then starts them as $BROKER.
func replaceAll(t *testing.T, nodes []*h.Node, end func(*h.Node)) {
	t.Helper()
	for i, node := range nodes {
		if node.IsBroker() && i > len(nodes)/2 {
			end = (*h.Node).Kill // Kafka would wait five minutes for the quorum that is gone.
		}
		end(node)
	}
	for _, node := range nodes {
		useKelpie(node)
		h.Must(t, node.Launch())
	}
	for _, node := range nodes {
		h.Must(t, node.AwaitReady())
	}
}

func TestTheControllersAreReplacedWhileTheBrokersServe(t *testing.T) {
	cluster := kafka44.startApart(t, h.Options{Brokers: 3, Controllers: 3, Configure: func(node *h.Node) {
		if node.IsBroker() {
			useKelpie(node)
			node.Props["cluster.id"] = h.ClusterID
		}
	}})
	topic := cluster.NewTopic(t, loadPartitions, h.Props{"min.insync.replicas": "2"})
	l := startLoad(t, topic)
	l.awaitProgress()

	// One controller falls behind, and is tried by itself first.
	first := cluster.Controllers[0]
	first.Stop()
	later := cluster.NewTopic(t, 1, nil)
	if !h.IsKafka() {
		before := files(t, first.DataDir()).withoutLocks()
		useKelpie(first)
		h.Must(t, first.Launch())
		h.Eventually(t, "it waits", func() bool { return strings.Contains(first.Output(), "nothing has changed yet") })
		first.Stop()
		same(t, "while Kafka's other controllers run", files(t, first.DataDir()).withoutLocks(), before)
	}

	replaceAll(t, cluster.Controllers, (*h.Node).Stop)
	l.awaitProgress()
	h.Equal(t, "voters", len(cluster.Node(1).DescribeQuorum(t).CurrentVoters), 3)
	later.On(later.Placement(0).Leader).Append(0, h.At(100))
	for _, node := range cluster.Nodes { // Each follows the new controllers.
		cluster.NewTopicOn(t, []int32{node.ID}, 1, nil).Append(0, h.At(100))
	}

	h.ActiveAmong(t, cluster.Controllers).Kill()
	for _, node := range cluster.Nodes {
		node.Stop()
		l.awaitProgress()
		h.Must(t, node.Start())
		rebalance(t, cluster)
	}
	l.finish(topic)
}

// asInitialControllers has Kafka format a dynamic quorum of the nodes with ids 1 to 3.
func asInitialControllers(node *h.Node) {
	var voters []string
	for i, addr := range strings.Split(node.Props["controller.quorum.bootstrap.servers"], ",") {
		voters = append(voters, fmt.Sprintf("%d@%s:directory-of-node-%d--A", i+1, addr, i+1))
	}
	node.Env["KAFKA_FORMAT_ARGS"] = "--initial-controllers " + strings.Join(voters, ",")
}

func TestCombinedNodesAreReplacedAllAtOnce(t *testing.T) {
	for name, end := range endings {
		t.Run(name, func(t *testing.T) {
			options := h.Options{Brokers: 3, Controllers: 3}
			if name == "killed" {
				options.Dynamic, options.Configure = true, asInitialControllers
			}
			e := fill(t, kafka44.start(t, options))
			e.survives("from Kafka to Kelpie", func() *h.Node {
				replaceAll(t, e.cluster.Nodes, end)
				return e.home
			})
			h.Equal(t, "voters", len(e.home.DescribeQuorum(t).CurrentVoters), 3)
			rebalance(t, e.cluster)
		})
	}
}

func TestTheControllersAreNotReplacedUnderAKafkaBroker(t *testing.T) {
	h.SkipOnKafka(t, "its brokers follow it")
	cluster := kafka44.startApart(t, h.Options{})
	controller := cluster.Controllers[0]
	controller.Stop()
	matches(t, refusal(t, controller, controller.DataDir()), fmt.Sprint("broker ", cluster.Node(1).ID))
}
