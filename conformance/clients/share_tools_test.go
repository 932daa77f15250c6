package clients

import (
	"fmt"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kmsg"

	h "kelpie/conformance/harness"
)

func TestShareGroupsMovesAGroupAndConsoleShareConsumerGoesOnFromThere(t *testing.T) {
	topic, first := aged(t)
	group := "workers-" + topic.Name
	groups := func(args ...string) string { return ask(t, "share-groups", append(args, "--group", group)...) }
	groups("--reset-offsets", "--to-earliest", "--execute", "--topic", topic.Name)

	printed := ask(t, "console-share-consumer", "--group", group, "--topic", topic.Name, "--max-messages", "3")
	h.Equal(t, "printed", printed, fmt.Sprintf("at %d\nat %d\nat %d\n", first, first+1000, first+2000))
	table := groups("--describe")
	for heading, want := range map[string]string{"TOPIC": topic.Name, "LAG": "0"} {
		h.Equal(t, heading, column(t, table[strings.Index(table, "GROUP "):], heading), []string{want})
	}
	h.Equal(t, "it is listed", strings.Contains(ask(t, "share-groups", "--list"), group), true)
	h.Equal(t, "it is deleted", strings.Contains(groups("--delete"), "successful"), true)
}

func TestConsoleShareConsumerGoesOnThroughAFailover(t *testing.T) {
	cluster := h.StartCluster(t, h.Options{Brokers: 3, Controllers: 3})
	topic, survivor := cluster.NewTopic(t, 1, nil), cluster.Node(2)
	args := []string{"--bootstrap-server", survivor.Addr, "--group", "workers", "--topic", topic.Name}
	succeed(t, kafkaTool(t, "share-groups", append(args, "--reset-offsets", "--to-earliest", "--execute")...))
	consumer := kafkaTool(t, "console-share-consumer", append(args, "--max-messages", "4")...)
	var printed strings.Builder
	consumer.Stdout = &printed
	h.Must(t, consumer.Start())

	coordinator := cluster.Coordinator(t, h.GroupKey, "workers")
	request := &kmsg.DescribeShareGroupOffsetsRequest{Version: 1, Groups: []kmsg.DescribeShareGroupOffsetsRequestGroup{{GroupID: "workers"}}}
	topic.Append(0, h.At(1, 2))
	h.Eventually(t, "the first records are acknowledged", func() bool {
		described := h.Coordinate(coordinator, request, func(r *kmsg.DescribeShareGroupOffsetsResponse) int16 { return r.Groups[0].ErrorCode })
		return described.Groups[0].Topics[0].Partitions[0].Lag == 0
	})
	cluster.Node(1).Kill()
	topic = topic.On(survivor.ID)
	h.Eventually(t, "another broker leads", func() bool { return topic.Placement(0).Leader > 1 })
	topic = topic.On(topic.Placement(0).Leader)
	topic.AwaitLeader(0)
	topic.Append(0, h.At(3, 4))
	h.Must(t, consumer.Wait())
	h.Equal(t, "printed", printed.String(), "at 1\nat 2\nat 3\nat 4\n")
}
