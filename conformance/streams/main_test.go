// Streams groups (KIP-1071): topologies, internal topics, tasks, offsets and failover.
package streams

import (
	"maps"
	"testing"

	"github.com/twmb/franz-go/pkg/kmsg"

	h "kelpie/conformance/harness"
)

// The status codes.
const (
	staleTopology int8 = iota
	missingSourceTopics
	incorrectlyPartitioned
	missingInternalTopics
	shutdownApplication
	assignmentDelayed
	missingClientTags
)

var cluster *h.Cluster

// The tasks of a group on a topic of two partitions.
var allTasks = []string{"0_0", "0_1", "1_0", "1_1"}

func props() h.Props {
	props := h.Props{"group.streams.min.session.timeout.ms": "1000", "group.streams.min.heartbeat.interval.ms": "100"}
	maps.Copy(props, h.PromptStreams)
	return props
}

func TestMain(m *testing.M) { h.Main(m, h.Options{Props: props()}, &cluster) }

func newGroup(t *testing.T) *h.StreamsGroup {
	t.Parallel()
	return cluster.NewTopic(t, 2, nil).NewStreamsGroup()
}

// running gives a settled thread in each of the processes.
func running(g *h.StreamsGroup, processes ...string) (threads []*h.StreamThread) {
	g.T.Helper()
	for _, process := range processes {
		threads = append(threads, g.Thread(process))
	}
	g.Settle(threads...)
	return threads
}

func set(g *h.StreamsGroup, name, value string) int16 {
	return h.Call[*kmsg.IncrementalAlterConfigsResponse](g.T, g.Topic.Conn, &kmsg.IncrementalAlterConfigsRequest{
		Version: 1, Resources: []kmsg.IncrementalAlterConfigsRequestResource{{
			ResourceType: kmsg.ConfigResourceTypeGroupConfig, ResourceName: g.Name,
			Configs: []kmsg.IncrementalAlterConfigsRequestResourceConfig{{Name: name, Value: &value}},
		}},
	}).Resources[0].ErrorCode
}

// setting is the value that the broker has for a group or a topic.
func setting(g *h.StreamsGroup, kind kmsg.ConfigResourceType, resource, name string) string {
	configs := h.Call[*kmsg.DescribeConfigsResponse](g.T, g.Topic.Conn, &kmsg.DescribeConfigsRequest{
		Version: 4, Resources: []kmsg.DescribeConfigsRequestResource{{ResourceType: kind, ResourceName: resource, ConfigNames: []string{name}}},
	}).Resources[0].Configs
	if len(configs) == 0 || configs[0].Value == nil {
		return ""
	}
	return *configs[0].Value
}

func configure(g *h.StreamsGroup, name, value string) {
	g.T.Helper()
	h.Code(g.T, "setting "+name, set(g, name, value), nil)
	h.Eventually(g.T, "the broker knows of "+name, func() bool { return setting(g, kmsg.ConfigResourceTypeGroupConfig, g.Name, name) == value })
}

func deleteGroup(g *h.StreamsGroup) int16 {
	code := func(r *kmsg.DeleteGroupsResponse) int16 { return r.Groups[0].ErrorCode }
	return code(h.Coordinate(g.Coordinator, &kmsg.DeleteGroupsRequest{Version: 2, Groups: []string{g.Name}}, code))
}
