package cluster

import (
	"os"
	"testing"

	"github.com/twmb/franz-go/pkg/kmsg"

	h "kelpie/conformance/harness"
)

// lastRelease is the command that starts the release which clusters upgrade from.
func lastRelease(t *testing.T) string {
	h.SkipOnKafka(t, "the upgrade is Kelpie's")
	h.SkipIfMixed(t)
	binary := os.Getenv("KELPIE_LAST_RELEASE")
	if binary == "" {
		t.Skip("set KELPIE_LAST_RELEASE to what .ci/last-release prints")
	}
	return binary + " serve --config"
}

func TestAnUpgradeUnderLoadLosesNothingAndRaisesTheLevelAtItsEnd(t *testing.T) {
	old := lastRelease(t)
	nodes := h.StartCluster(t, h.Options{Brokers: 3, Controllers: 3, Command: old, Props: h.Props{"transaction.state.log.min.isr": "2"}})
	l := startLoad(t, nodes.NewTopic(t, 3, h.Props{"min.insync.replicas": "2"}))
	restart := func(node *h.Node, command string) {
		l.awaitProgress()
		node.Stop()
		l.awaitProgress()
		h.Equal(t, "kelpie.version before the last node is upgraded", kelpieVersion(t, nodes.Node(node.ID%3+1)), 0)
		node.Command = command
		h.Must(t, node.Start())
		awaitAllInSync(t, nodes)
	}
	restart(nodes.Node(1), os.Getenv("BROKER"))
	restart(nodes.Node(1), old) // Until the level rises, a node may go back.
	for _, node := range nodes.Nodes {
		restart(node, os.Getenv("BROKER"))
	}
	awaitRaise(t, nodes.Node(1))

	refuse(t, nodes.Node(3), old)
	awaitAllInSync(t, nodes)
	l.awaitProgress()
	l.drain()
}

func TestAnUpgradeWaitsForTheControllersThatAreNoBrokers(t *testing.T) {
	old := lastRelease(t)
	nodes := h.StartCluster(t, h.Options{Controllers: 3, ControllerCommand: old})
	upgrade := func(node *h.Node) {
		node.Stop()
		h.ActiveAmong(t, others(nodes.Controllers, node))
		h.Equal(t, "kelpie.version before the last controller is upgraded", kelpieVersion(t, nodes.Node(1)), 0)
		node.Command = os.Getenv("BROKER")
		h.Must(t, node.Start())
	}
	for _, node := range nodes.Controllers {
		upgrade(node)
	}
	awaitRaise(t, nodes.Node(1))
	follower := others(nodes.Controllers, h.ActiveAmong(t, nodes.Controllers))[0]
	refuse(t, follower, old)
	follower.AwaitOutput(t, "kelpie.version at level 1")
}

// refuse starts a node of an upgraded cluster with the old release, which must stop, and then with the new one again.
func refuse(t *testing.T, node *h.Node, old string) {
	node.Stop()
	node.Command = old
	h.Must(t, node.Launch())
	h.Eventually(t, "the old release stops", func() bool { return !node.Running() })
	h.Equal(t, "its status is a failure", node.ExitStatus() > 0, true)
	node.Command = os.Getenv("BROKER")
	h.Must(t, node.Start())
}

func others(nodes []*h.Node, one *h.Node) (rest []*h.Node) {
	for _, node := range nodes {
		if node != one {
			rest = append(rest, node)
		}
	}
	return rest
}

func awaitRaise(t *testing.T, node *h.Node) {
	h.Eventually(t, "kelpie.version rises", func() bool { return kelpieVersion(t, node) > 0 })
	h.Equal(t, "share.version", featureLevel(t, node, "share.version"), 2)
	h.Equal(t, "streams.version", featureLevel(t, node, "streams.version"), 1)
}

func kelpieVersion(t *testing.T, node *h.Node) int16 { return featureLevel(t, node, "kelpie.version") }

func featureLevel(t *testing.T, node *h.Node, name string) int16 {
	request := &kmsg.ApiVersionsRequest{Version: 3, ClientSoftwareName: "conformance", ClientSoftwareVersion: "1"}
	conn := node.Connect(t)
	defer conn.Close()
	for _, feature := range h.Call[*kmsg.ApiVersionsResponse](t, conn, request).FinalizedFeatures {
		if feature.Name == name {
			return feature.MaxVersionLevel
		}
	}
	return 0
}
