package main

import (
	"maps"
	"slices"

	"github.com/twmb/franz-go/pkg/kmsg"

	h "kelpie/conformance/harness"
)

// spreadTopic has a replica of each partition on every node, and the nodes take turns to lead.
type spreadTopic struct {
	*h.Topic
	partitions int
	nodes      []*h.Topic // the same topic, over a connection to each node
}

func newSpreadTopic(b *bench, name string, partitions int, configs h.Props) *spreadTopic {
	topic := &spreadTopic{Topic: &h.Topic{T: b, Cluster: b.cluster, Conn: b.node.Connect(b), Name: name}, partitions: partitions}
	nodes := len(b.cluster.Nodes)
	assignment := make([][]int32, partitions)
	for partition := range assignment {
		for replica := range nodes {
			assignment[partition] = append(assignment[partition], b.cluster.Nodes[(partition+replica)%nodes].ID)
		}
	}
	all := h.Props{}
	if nodes > 1 {
		all["min.insync.replicas"] = "2"
	}
	maps.Copy(all, configs)
	topic.CreateAssigned(assignment, all)
	for _, node := range b.cluster.Nodes {
		topic.nodes = append(topic.nodes, topic.On(node.ID))
	}
	topic.ends()
	return topic
}

func (t *spreadTopic) leader(partition int) *h.Topic { return t.nodes[partition%len(t.nodes)] }

// ends gives each partition's high watermark, once its first replica leads it.
func (t *spreadTopic) ends() []int64 {
	ends := make([]int64, t.partitions)
	for first, node := range t.nodes[:min(len(t.nodes), t.partitions)] {
		request := node.ListOffsetsRequest(int32(first), h.Latest)
		asked := &request.Topics[0].Partitions
		for partition := first + len(t.nodes); partition < t.partitions; partition += len(t.nodes) {
			*asked = append(*asked, node.ListOffsetsRequest(int32(partition), h.Latest).Topics[0].Partitions...)
		}
		h.Eventually(t.T, "every partition of "+t.Name+" has its leader", func() bool {
			answers := h.Call[*kmsg.ListOffsetsResponse](t.T, node.Conn, request).Topics[0].Partitions
			for _, answer := range answers {
				ends[answer.Partition] = answer.Offset
			}
			return !slices.ContainsFunc(answers, func(answer kmsg.ListOffsetsResponseTopicPartition) bool { return answer.ErrorCode != 0 })
		})
	}
	return ends
}

// checkReplicated keeps a broker from winning by copying to fewer replicas.
func (t *spreadTopic) checkReplicated() {
	if len(t.nodes) > 1 {
		checkInSync(t.Topic)
	}
}

// configure changes a setting, and waits until every node knows.
func (t *spreadTopic) configure(name, value string) {
	alter := &kmsg.IncrementalAlterConfigsRequest{Version: 1, Resources: []kmsg.IncrementalAlterConfigsRequestResource{{
		ResourceType: kmsg.ConfigResourceTypeTopic, ResourceName: t.Name,
		Configs: []kmsg.IncrementalAlterConfigsRequestResourceConfig{{Name: name, Value: &value}},
	}}}
	h.Code(t.T, "setting "+name, h.Call[*kmsg.IncrementalAlterConfigsResponse](t.T, t.Conn, alter).Resources[0].ErrorCode, nil)
	describe := &kmsg.DescribeConfigsRequest{Version: 4, Resources: []kmsg.DescribeConfigsRequestResource{{
		ResourceType: kmsg.ConfigResourceTypeTopic, ResourceName: t.Name, ConfigNames: []string{name},
	}}}
	for _, node := range t.nodes {
		h.Eventually(t.T, "the node has the new "+name, func() bool {
			return *h.Call[*kmsg.DescribeConfigsResponse](t.T, node.Conn, describe).Resources[0].Configs[0].Value == value
		})
	}
}

func sum(values []int64) (total int64) {
	for _, value := range values {
		total += value
	}
	return total
}
