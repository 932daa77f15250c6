package harness

import (
	"testing"

	"github.com/twmb/franz-go/pkg/kmsg"
)

// MetadataTopic is the name under which the controllers serve their log.
const MetadataTopic = "__cluster_metadata"

// DescribeQuorum asks through the broker, until the quorum has a leader.
func (n *Node) DescribeQuorum(t testing.TB) (state kmsg.DescribeQuorumResponseTopicPartition) {
	t.Helper()
	conn, err := n.Dial()
	Must(t, err)
	defer conn.Close()
	request := &kmsg.DescribeQuorumRequest{Version: 2, Topics: []kmsg.DescribeQuorumRequestTopic{{
		Topic: MetadataTopic, Partitions: []kmsg.DescribeQuorumRequestTopicPartition{{}},
	}}}
	Eventually(t, "the quorum has a leader", func() bool {
		response := Call[*kmsg.DescribeQuorumResponse](t, conn, request)
		if response.ErrorCode != 0 {
			return false
		}
		state = response.Topics[0].Partitions[0]
		return state.ErrorCode == 0 && state.HighWatermark > 0
	})
	return state
}
