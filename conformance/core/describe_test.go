package core

import (
	"fmt"
	"net"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	h "kelpie/conformance/harness"
)

const brokerEndpoints, controllerEndpoints = 1, 2

func TestEveryDescribeClusterVersionNamesTheClusterAndItsBroker(t *testing.T) {
	t.Parallel()
	eachVersion(t, 0, 2, func(t *testing.T, version int16) {
		request := &kmsg.DescribeClusterRequest{Version: version, EndpointType: brokerEndpoints}
		response := h.Call[*kmsg.DescribeClusterResponse](t, cluster.Node(1).Connect(t), request)
		h.Code(t, "error", response.ErrorCode, nil)
		h.Equal(t, "cluster id", response.ClusterID, h.ClusterID)
		h.Equal(t, "controller", response.ControllerID, 1)
		brokers := map[int32]string{}
		for _, broker := range response.Brokers {
			brokers[broker.NodeID] = net.JoinHostPort(broker.Host, fmt.Sprint(broker.Port))
		}
		h.Equal(t, "brokers", brokers, map[int32]string{1: cluster.Node(1).Addr})
	})
}

func TestABrokerDescribesNoOtherKindOfEndpoint(t *testing.T) {
	t.Parallel()
	for kind, want := range map[int8]*kerr.Error{controllerEndpoints: kerr.MismatchedEndpointType, 9: kerr.UnsupportedEndpointType} {
		request := &kmsg.DescribeClusterRequest{Version: 1, EndpointType: kind}
		response := h.Call[*kmsg.DescribeClusterResponse](t, cluster.Node(1).Connect(t), request)
		h.Code(t, fmt.Sprint("endpoint type ", kind), response.ErrorCode, want)
	}
}

func partitionsRequest(limit int32, names ...string) *kmsg.DescribeTopicPartitionsRequest {
	request := &kmsg.DescribeTopicPartitionsRequest{ResponsePartitionLimit: limit}
	for _, name := range names {
		request.Topics = append(request.Topics, kmsg.DescribeTopicPartitionsRequestTopic{Topic: name})
	}
	return request
}

func TestDescribeTopicPartitionsAnswersEachTopicByItself(t *testing.T) {
	t.Parallel()
	topic, missing := cluster.NewTopic(t, 1, nil), missingTopic(t)
	response := h.Call[*kmsg.DescribeTopicPartitionsResponse](t, topic.Conn, partitionsRequest(100, topic.Name, missing.Name, "il legal"))
	answers := map[string]kmsg.DescribeTopicPartitionsResponseTopic{}
	for _, answer := range response.Topics {
		answers[*answer.Topic] = answer
	}
	h.Code(t, "a missing topic", answers[missing.Name].ErrorCode, kerr.UnknownTopicOrPartition)
	h.Code(t, "an illegal name", answers["il legal"].ErrorCode, kerr.InvalidTopicException)
	h.Equal(t, "id", answers[topic.Name].TopicID, topic.ID)
	partition := answers[topic.Name].Partitions[0]
	h.Equal(t, "leader", partition.LeaderID, 1)
	h.Equal(t, "leader epoch", partition.LeaderEpoch, leaderEpoch(topic))
	h.Equal(t, "replicas", partition.Replicas, []int32{1})
	h.Equal(t, "in-sync replicas", partition.ISR, []int32{1})
	h.Equal(t, "there is a next page", response.NextCursor != nil, false)
}

func TestDescribeTopicPartitionsPagesInTheOrderOfNames(t *testing.T) {
	t.Parallel()
	a, b := cluster.NewTopic(t, 3, nil), cluster.NewTopic(t, 3, nil)
	if a.Name > b.Name {
		a, b = b, a
	}
	letters := map[string]string{a.Name: "a", b.Name: "b"}
	for limit, want := range map[int32][]string{
		2: {"a0a1", "a2b0", "b1b2"},
		3: {"a0a1a2", "b0b1b2"},
		6: {"a0a1a2b0b1b2"},
	} {
		var pages []string
		for request := partitionsRequest(limit, b.Name, a.Name); len(pages) <= len(want); {
			response, page := h.Call[*kmsg.DescribeTopicPartitionsResponse](t, a.Conn, request), ""
			for _, topic := range response.Topics {
				for _, partition := range topic.Partitions {
					page += fmt.Sprint(letters[*topic.Topic], partition.Partition)
				}
			}
			pages = append(pages, page)
			if response.NextCursor == nil {
				break
			}
			request.Cursor = &kmsg.DescribeTopicPartitionsRequestCursor{Topic: response.NextCursor.Topic, Partition: response.NextCursor.Partition}
		}
		h.Equal(t, fmt.Sprint("pages of ", limit), pages, want)
	}
}

func TestDescribeTopicPartitionsRefusesACursorOutsideTheRequest(t *testing.T) {
	t.Parallel()
	topic := cluster.NewTopic(t, 1, nil)
	for name, cursor := range map[string]kmsg.DescribeTopicPartitionsRequestCursor{
		"another topic": {Topic: "another"}, "a negative partition": {Topic: topic.Name, Partition: -1},
	} {
		request := partitionsRequest(100, topic.Name)
		request.Cursor = &cursor
		h.Code(t, name, h.Call[*kmsg.DescribeTopicPartitionsResponse](t, topic.Conn, request).Topics[0].ErrorCode, kerr.InvalidRequest)
	}
}

func TestEveryDescribeLogDirsVersionGivesTheSizesAskedFor(t *testing.T) {
	t.Parallel()
	topic := cluster.NewTopic(t, 3, nil)
	topic.Append(1, sized(1000, 100), sized(500, 200))
	eachVersion(t, 1, 4, func(t *testing.T, version int16) {
		sizes := func(topics []kmsg.DescribeLogDirsRequestTopic) map[int32]int64 {
			request := &kmsg.DescribeLogDirsRequest{Version: version, Topics: topics}
			dir := h.Call[*kmsg.DescribeLogDirsResponse](t, in(t, topic).Conn, request).Dirs[0]
			h.Code(t, "error", dir.ErrorCode, nil)
			h.Equal(t, "directory", dir.Dir, cluster.Node(1).DataDir())
			h.Equal(t, "the volume's size is given", 0 < dir.UsableBytes && dir.UsableBytes <= dir.TotalBytes, version >= 4)
			sizes := map[int32]int64{}
			for _, answer := range dir.Topics {
				h.Equal(t, "the metadata log is listed", answer.Topic == "__cluster_metadata", false)
				for _, partition := range answer.Partitions {
					if answer.Topic == topic.Name {
						sizes[partition.Partition] = partition.Size
					}
				}
			}
			return sizes
		}
		chosen := []kmsg.DescribeLogDirsRequestTopic{{Topic: topic.Name, Partitions: []int32{1, 2, 7}}}
		h.Equal(t, "chosen partitions", sizes(chosen), map[int32]int64{1: 1500, 2: 0})
		h.Equal(t, "a null list", sizes(nil), map[int32]int64{0: 0, 1: 1500, 2: 0})
		h.Equal(t, "an empty list", sizes([]kmsg.DescribeLogDirsRequestTopic{}), map[int32]int64{})
	})
}
