package cli

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kmsg"

	h "kelpie/conformance/harness"
)

// movePlan is what tests need of drain --json and balance --json.
type movePlan struct {
	Moves []struct {
		To       []int32
		UnderWay bool `json:"under_way"`
		Executed bool
	}
}

// throttles are the settings of a replication throttle that the topic or any running broker has of its own.
func throttles(t *testing.T, topic *h.Topic) (found []string) {
	for _, node := range topic.Cluster.Nodes {
		if !node.Running() {
			continue
		}
		request := &kmsg.DescribeConfigsRequest{Version: 4, Resources: []kmsg.DescribeConfigsRequestResource{
			{ResourceType: kmsg.ConfigResourceTypeTopic, ResourceName: topic.Name},
			{ResourceType: kmsg.ConfigResourceTypeBroker, ResourceName: fmt.Sprint(node.ID)},
		}}
		for _, resource := range h.Call[*kmsg.DescribeConfigsResponse](t, node.Connect(t), request).Resources {
			for _, config := range resource.Configs {
				isOwn := config.Source == kmsg.ConfigSourceDynamicTopicConfig || config.Source == kmsg.ConfigSourceDynamicBrokerConfig
				if isOwn && strings.Contains(config.Name, ".throttled.") {
					found = append(found, config.Name)
				}
			}
		}
	}
	slices.Sort(found)
	return slices.Compact(found)
}

// One cluster goes through it all, since three JVMs are slow to start.
func TestMoves(t *testing.T) {
	own := startOwn(t, h.Options{Brokers: 3, Props: h.Props{"auto.leader.rebalance.enable": "false"}, Configure: func(node *h.Node) {
		node.Props["broker.rack"] = []string{"east", "east", "west"}[node.ID-1]
	}})
	node := own.Node(1)
	// step gives a test a topic, and deletes that afterwards, so that the next has the cluster to itself.
	step := func(name string, replicas []int32, partitions int, test func(*testing.T, *h.Topic, func(string) result)) {
		t.Run(name, func(t *testing.T) {
			topic, run := own.NewTopicOn(t, replicas, partitions, nil), runOn(t, node)
			defer run("topics delete --yes " + topic.Name)
			topic.Conn = node.Connect(t)
			h.Eventually(t, "every broker has the topic", func() bool {
				return !slices.ContainsFunc(own.Nodes, func(it *h.Node) bool {
					return runOn(t, it)("offsets "+topic.Name).code != 0
				})
			})
			test(t, topic, run)
		})
	}

	step("Balance", []int32{1, 2}, 4, func(t *testing.T, topic *h.Topic, run func(string) result) {
		plan := run("cluster balance")
		h.Equal(t, "after a plan", topic.Placement(0).Replicas, []int32{1, 2})
		for i, move := range decoded[movePlan](run("cluster balance --execute --json").exits(0)).Moves {
			h.Equal(t, "executed", move.Executed, true)
			h.Equal(t, "the replicas", topic.Placement(int32(i)).Replicas, move.To)
		}
		h.Equal(t, "the throttle", throttles(t, topic), nil)
		run("cluster elect --execute").exits(0)
		names := called(topic, "orders")
		names[node.Addr] = "HOST:PORT"
		snapshot(t, runs(plan, run("cluster balance --execute"), run("cluster elect"), run("cluster drain 3"),
			run("cluster drain 2 3 --execute"), run("cluster balance --replication-factor 4"), run("cluster balance nothing")), names)
		run("cluster balance --replication-factor 3 --execute").exits(0)
		h.Equal(t, "the ISR", topic.Placement(3).ISR, []int32{1, 2, 3})
	})

	step("Elect", []int32{1, 2}, 1, func(t *testing.T, topic *h.Topic, run func(string) result) {
		topic.Reassign(0, 2, 1)
		names := called(topic, "orders")
		names[node.Addr] = "HOST:PORT"
		snapshot(t, runs(run("cluster elect"), run("cluster elect --execute --json"), run("cluster elect --execute")), names)
		h.Equal(t, "the leader", topic.Placement(0).Leader, 2)
		run("cluster elect --unclean").exits(2)
		run("cluster elect " + topic.Name + ":1").exits(1).says("no partition")
	})

	// slowDrain starts a move off broker 1 that its throttle keeps from ending.
	slowDrain := func(t *testing.T, topic *h.Topic) *process {
		startOn(t, node, strings.Repeat(strings.Repeat("x", 100_000)+"\n", 80), "produce "+topic.Name).wait().exits(0)
		drain := startOn(t, node, "", "cluster drain 1 --throttle 10KiB --execute")
		drain.awaitNote("Waiting for 1 move.")
		h.Eventually(t, "the throttle is set", func() bool { return len(throttles(t, topic)) == 4 })
		return drain
	}

	step("AnInterruptedDrainIsTakenOver", []int32{1}, 1, func(t *testing.T, topic *h.Topic, run func(string) result) {
		slowDrain(t, topic).interrupt()
		h.Equal(t, "under way", decoded[movePlan](run("cluster drain 1 --json").exits(0)).Moves[0].UnderWay, true)
		run("cluster drain 1 --execute").exits(0).says("Removed the throttle.")
		h.Equal(t, "the replicas", topic.Placement(0).Replicas, []int32{2})
		h.Equal(t, "the throttle", throttles(t, topic), nil)
		h.Equal(t, "the records", run("search --count "+topic.Name).exits(0).stdout, "80\n")
	})

	step("APlanWarnsOfAMoveToABrokerThatIsDown", []int32{1}, 1, func(t *testing.T, topic *h.Topic, run func(string) result) {
		slowDrain(t, topic).interrupt()
		own.Node(2).Stop()
		h.Eventually(t, "the plan warns", func() bool {
			return strings.Contains(run("cluster drain 1").stderr, "cannot finish moving while broker 2 is down")
		})
		run("cluster drain 1 2 --execute").exits(0)
		h.Equal(t, "the replicas", topic.Placement(0).Replicas, []int32{3})
		h.Equal(t, "the throttle", throttles(t, topic), nil)
		h.Must(t, own.Node(2).Start())
	})

	step("ACancelledDrainFails", []int32{1}, 1, func(t *testing.T, topic *h.Topic, run func(string) result) {
		drain := slowDrain(t, topic)
		topic.StartReassignment(0)
		drain.wait().exits(1).says("cancelled")
		h.Equal(t, "the throttle", throttles(t, topic), nil)
	})

	step("AThrottleThatWasLeftIsRemoved", []int32{1}, 1, func(t *testing.T, topic *h.Topic, run func(string) result) {
		slowDrain(t, topic).interrupt()
		topic.StartReassignment(0)
		topic.AwaitISR(0, 1)
		h.Eventually(t, "nothing moves", func() bool { return len(topic.Placement(0).Replicas) == 1 })
		run("cluster drain 3 --execute").exits(0).says("No partition needs to move").says("Removed the throttle.")
		h.Equal(t, "the throttle", throttles(t, topic), nil)
	})

	step("AStandingThrottleIsKept", []int32{1}, 1, func(t *testing.T, topic *h.Topic, run func(string) result) {
		const key = "leader.replication.throttled.replicas"
		run("topics alter " + topic.Name + " --config " + key + "=*").exits(0)
		run("cluster drain 1 --execute").exits(1).says("--no-throttle")
		run("cluster drain 1 --execute --no-throttle --exclude 2").exits(0)
		h.Equal(t, "the replicas", topic.Placement(0).Replicas, []int32{3})
		h.Equal(t, "the throttle", throttles(t, topic), []string{key})
	})

	step("ABrokerIsLost", []int32{2, 3}, 1, func(t *testing.T, topic *h.Topic, run func(string) result) {
		run("cluster unregister 3 --execute").exits(1).says("is serving")
		own.Node(2).Stop()
		topic.AwaitISR(0, 3)
		run("cluster elect --execute").exits(1).says("broker 2, is down")
		own.Node(3).Stop()
		h.Must(t, own.Node(2).Start())
		h.Eventually(t, "broker 2 is back, and does not lead", func() bool {
			plan := run("cluster elect --unclean " + topic.Name)
			return plan.code == 0 && strings.Contains(plan.stderr, "lost for good")
		})
		run("cluster drain 3 --execute").exits(1).says("no leader")
		run("cluster elect --unclean --execute " + topic.Name).exits(0).says("Elected 1 leader.")
		run("cluster balance").exits(1).says("broker 3 holds replicas and is down")
		run("cluster unregister 3 --execute").exits(1).says("drain it first")
		run("cluster drain 3 --execute").exits(0)
		h.Equal(t, "the replicas", topic.Placement(0).Replicas, []int32{2, 1})
		run("cluster unregister 3").exits(0).says("Nothing was changed.")
		if isOld() {
			run("cluster unregister 3 --execute").exits(1).says("UnregisterBroker")
			return
		}
		run("cluster unregister 3 --execute").exits(0)
		run("cluster unregister 3 --execute").exits(1).says("not registered")
		run("cluster drain 3").exits(1).says("no broker 3")
	})
}

func TestPlansOverTheSharedConnection(t *testing.T) {
	topic := cluster.NewTopic(t, 1, nil)
	h.Eventually(t, "there is a plan", func() bool { return kelpie(t, "cluster", "balance", topic.Name).code == 0 })
	kelpie(t, "cluster", "elect", topic.Name, "--execute").exits(0).says("No election is needed")
	kelpie(t, "users").exits(0)
}
