package migration

import (
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	h "kelpie/conformance/harness"
)

const noWayBack = "no way back"

func TestACombinedNodeOpensWithAllThatItHeld(t *testing.T) {
	for _, c := range []struct {
		name    string
		release release
		end     func(*h.Node)
		options h.Options
	}{
		{"4.4-stopped", kafka44, (*h.Node).Stop, h.Options{}},
		{"4.4-killed-standalone-two-dirs", kafka44, (*h.Node).Kill, h.Options{Dynamic: true, Configure: twoLogDirs}},
		{"4.0-stopped-standalone-two-dirs", kafka40, (*h.Node).Stop, h.Options{Dynamic: true, Configure: twoLogDirs}},
		{"4.0-killed", kafka40, (*h.Node).Kill, h.Options{}},
	} {
		t.Run(c.name, func(t *testing.T) {
			e := fill(t, c.release.start(t, c.options))
			node := e.home
			e.survives("from Kafka to Kelpie", func() *h.Node {
				c.end(node)
				useKelpie(node)
				launchWarned(t, node)
				h.Must(t, node.AwaitReady())
				return node
			})
			e.cluster.NewTopic(t, 1, nil).Append(0, e.small(1))
			e.survives("from Kelpie to Kelpie", func() *h.Node {
				c.end(node)
				h.Must(t, node.Start())
				return node
			})
		})
	}
}

// launchWarned starts a node, and checks that it says that there is no way back by the time that it changes a file.
func launchWarned(t *testing.T, node *h.Node) {
	t.Helper()
	before := listing(t, logDirs(node)...).withoutLocks()
	h.Must(t, node.Launch())
	if node.IsKafka() {
		return
	}
	for deadline := time.Now().Add(time.Minute); node.Running() && time.Now().Before(deadline); {
		if !maps.Equal(listing(t, logDirs(node)...).withoutLocks(), before) {
			break
		}
	}
	matches(t, node.Output(), noWayBack)
}

func TestABrokersDirectoryGoesToKelpieAndBack(t *testing.T) {
	for _, c := range []struct {
		name    string
		release release
		end     func(*h.Node)
		options h.Options
	}{
		{"4.4-stopped-two-dirs", kafka44, (*h.Node).Stop, h.Options{Configure: twoLogDirs}},
		{"4.4-killed", kafka44, (*h.Node).Kill, h.Options{}},
		{"4.0-stopped", kafka40, (*h.Node).Stop, h.Options{}},
		{"4.0-killed-standalone-two-dirs", kafka40, (*h.Node).Kill, h.Options{Dynamic: true, Configure: twoLogDirs}},
	} {
		t.Run(c.name, func(t *testing.T) {
			e := fill(t, c.release.startApart(t, c.options))
			node := e.home
			restartAs := func(use func(*h.Node)) func() *h.Node {
				return func() *h.Node {
					c.end(node)
					use(node)
					h.Must(t, node.Start())
					return node
				}
			}
			e.survives("from Kafka to Kelpie", restartAs(useKelpie))
			e.survives("back to Kafka", restartAs(c.release.takeBack))
			e.survives("to Kelpie again", restartAs(useKelpie))
			h.Equal(t, "the output says "+noWayBack, strings.Contains(node.Output(), noWayBack), false)
		})
	}
}

func TestAFailedDirectoryTakesOnlyItsOwnPartitionsOffline(t *testing.T) {
	for name, start := range map[string]func(*testing.T, h.Options) *h.Cluster{"combined": kafka44.start, "broker": kafka44.startApart} {
		t.Run(name, func(t *testing.T) {
			const partitions = 4
			cluster := start(t, h.Options{Configure: twoLogDirs})
			node, topic := cluster.Node(1), cluster.NewTopic(t, partitions, nil)
			failed, lost := logDirs(node)[1], map[int32]bool{}
			for partition := range int32(partitions) {
				topic.Append(partition, h.At(100, 200))
				lost[partition] = filepath.Dir(partitionDir(node, topic, partition)) == failed
			}
			h.Equal(t, "both directories hold partitions", len(slices.Compact(slices.Collect(maps.Values(lost)))) > 1, true)
			time.Sleep(2 * time.Second) // Kafka tells the controller in its own time which directory it chose.
			node.Stop()
			h.Must(t, os.Rename(failed, failed+".away"))
			h.Must(t, os.WriteFile(failed, nil, 0o644))

			useKelpie(node)
			h.Must(t, node.Start())
			topic = topic.On(1)
			for partition, isLost := range lost {
				if isLost {
					h.Eventually(t, "a lost partition has no leader", func() bool { return topic.Placement(partition).Leader == -1 })
					h.Equal(t, "a write to it is refused", topic.Produce(topic.ProduceRequest(partition, h.At(300).Bytes())).ErrorCode != 0, true)
					continue
				}
				topic.AwaitLeader(partition)
				topic.Append(partition, h.At(300))
				h.Equal(t, "a sound partition", h.Offsets(t, topic.Read(partition, 0).RecordBatches), []int64{0, 1, 2})
			}

			node.Stop()
			h.Must(t, os.Remove(failed))
			h.Must(t, os.Rename(failed+".away", failed))
			h.Must(t, node.Start())
			topic = topic.On(1)
			for partition, wasLost := range lost {
				if topic.AwaitLeader(partition); wasLost {
					h.Equal(t, "a partition whose directory is back", h.Offsets(t, topic.Read(partition, 0).RecordBatches), []int64{0, 1})
				}
			}
		})
	}
}
