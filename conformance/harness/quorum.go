package harness

import (
	"testing"
	"time"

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
	Eventually(t, "the quorum has a leader", func() bool {
		response := Call[*kmsg.DescribeQuorumResponse](t, conn, describeQuorum())
		if response.ErrorCode != 0 {
			return false
		}
		state = response.Topics[0].Partitions[0]
		return state.ErrorCode == 0 && state.HighWatermark > 0
	})
	return state
}

// ActiveAmong asks controllers that are no brokers, until one of them says that it leads the quorum.
func ActiveAmong(t testing.TB, controllers []*Node) (active *Node) {
	t.Helper()
	Eventually(t, "a controller is active", func() bool {
		for _, active = range controllers {
			if active.leadsQuorum() {
				return true
			}
		}
		return false
	})
	return active
}

func (n *Node) leadsQuorum() bool {
	conn, err := n.Dial()
	if err != nil {
		return false
	}
	defer conn.Close()
	defer time.AfterFunc(5*time.Second, func() { conn.Close() }).Stop() // The node may be paused.
	response, err := conn.Call(describeQuorum())
	if err != nil {
		return false
	}
	described := response.(*kmsg.DescribeQuorumResponse)
	return described.ErrorCode == 0 && described.Topics[0].Partitions[0].ErrorCode == 0
}

func describeQuorum() *kmsg.DescribeQuorumRequest {
	return &kmsg.DescribeQuorumRequest{Version: 2, Topics: []kmsg.DescribeQuorumRequestTopic{{
		Topic: MetadataTopic, Partitions: []kmsg.DescribeQuorumRequestTopicPartition{{}},
	}}}
}
