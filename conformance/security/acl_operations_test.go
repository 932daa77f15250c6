package security

import (
	"math"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	h "kelpie/conformance/harness"
)

const notAsked = math.MinInt32

func bits(operations ...kmsg.ACLOperation) (field int32) {
	for _, operation := range operations {
		field |= 1 << operation
	}
	return field
}

func TestDescribeClusterNamesTheOperationsAllowedToAUserWhoMayDescribe(t *testing.T) {
	t.Parallel()
	user, conn := newUser(t)
	operations := func(conn *h.Conn, include bool) int32 {
		request := &kmsg.DescribeClusterRequest{Version: 1, EndpointType: 1, IncludeClusterAuthorizedOperations: include}
		return h.Call[*kmsg.DescribeClusterResponse](t, conn, request).ClusterAuthorizedOperations
	}
	cluster.Grant(t, allowOnCluster(user, alterConfigs))
	h.Equal(t, "without Describe", operations(conn, true), 0)
	cluster.Grant(t, allowOnCluster(user, alter))
	h.Equal(t, "with Alter", operations(conn, true), bits(alter, describe, alterConfigs, describeConfigs))
	h.Equal(t, "unasked", operations(conn, false), notAsked)
	h.Equal(t, "a super user", operations(cluster.Node(1).Connect(t), true),
		bits(create, alter, describe, alterConfigs, describeConfigs, kmsg.ACLOperationClusterAction, kmsg.ACLOperationIdempotentWrite))
}

func TestDescribeTopicPartitionsNamesTheOperationsAllowed(t *testing.T) {
	t.Parallel()
	user, conn := newUser(t)
	topic := filled(t, cluster)
	operations := func(conn *h.Conn) int32 {
		return h.Call[*kmsg.DescribeTopicPartitionsResponse](t, conn, &kmsg.DescribeTopicPartitionsRequest{
			ResponsePartitionLimit: 100, Topics: []kmsg.DescribeTopicPartitionsRequestTopic{{Topic: topic.Name}},
		}).Topics[0].AuthorizedOperations
	}
	cluster.Grant(t, allow(user, write, onTopic, topic.Name), allow(user, alterConfigs, onTopic, topic.Name))
	h.Equal(t, "a writer", operations(conn), bits(write, describe, alterConfigs, describeConfigs))
	h.Equal(t, "a super user", operations(topic.Conn), bits(read, write, create, remove, alter, describe, alterConfigs, describeConfigs))
}

var everyGroupOperation = bits(read, remove, describe, alterConfigs, describeConfigs)

func TestDescribeGroupsNamesTheOperationsAllowed(t *testing.T) {
	t.Parallel()
	user, conn := newUser(t)
	group := filled(t, cluster).NewGroup()
	group.Commit(1)
	operations := func(conn *h.Conn, include bool) int32 {
		request := &kmsg.DescribeGroupsRequest{Version: 5, Groups: []string{group.Name}, IncludeAuthorizedOperations: include}
		return h.Call[*kmsg.DescribeGroupsResponse](t, conn, request).Groups[0].AuthorizedOperations
	}
	cluster.Grant(t, allow(user, read, onGroup, group.Name))
	h.Equal(t, "a reader", operations(conn, true), bits(read, describe))
	h.Equal(t, "unasked", operations(conn, false), notAsked)
	h.Equal(t, "a super user", operations(group.Topic.Conn, true), everyGroupOperation)
}

func TestConsumerGroupDescribeNamesTheOperationsAllowedAndHidesAGroupThatReadsAHiddenTopic(t *testing.T) {
	t.Parallel()
	user, conn := newUser(t)
	topic, group := filled(t, cluster), readyGroup(t)
	h.Equal(t, "assigned", firstAssignment(t, topic.Conn, joining(group, topic.Name)), [][16]byte{topic.ID})
	describeGroup := func(conn *h.Conn) kmsg.ConsumerGroupDescribeResponseGroup {
		request := &kmsg.ConsumerGroupDescribeRequest{Groups: []string{group}, IncludeAuthorizedOperations: true}
		return h.Call[*kmsg.ConsumerGroupDescribeResponse](t, conn, request).Groups[0]
	}
	cluster.Grant(t, allow(user, remove, onGroup, group))
	h.Equal(t, "without the topic", outline(describeGroup(conn), "ErrorMessage"), "TOPIC_AUTHORIZATION_FAILED Group="+group)
	cluster.Grant(t, allow(user, describe, onTopic, topic.Name))
	h.Equal(t, "with the topic", describeGroup(conn).AuthorizedOperations, bits(remove, describe))
	h.Equal(t, "a super user", describeGroup(topic.Conn).AuthorizedOperations, everyGroupOperation)
}

// firstAssignment joins a group, and sends heartbeats until the member is given topics.
func firstAssignment(t *testing.T, conn *h.Conn, request *kmsg.ConsumerGroupHeartbeatRequest) (topics [][16]byte) {
	t.Helper()
	h.Eventually(t, "the member has an assignment", func() bool {
		response := h.Call[*kmsg.ConsumerGroupHeartbeatResponse](t, conn, request)
		h.Must(t, kerr.ErrorForCode(response.ErrorCode))
		request.MemberEpoch = response.MemberEpoch
		if response.Assignment != nil {
			for _, topic := range response.Assignment.Topics {
				topics = append(topics, topic.TopicID)
			}
		}
		return topics != nil
	})
	return topics
}

func TestRegexSubscriptionMatchesOnlyTopicsThatTheMemberMayDescribe(t *testing.T) {
	t.Parallel()
	user, conn := newUser(t)
	visible, hidden, group := filled(t, cluster), filled(t, cluster), readyGroup(t)
	cluster.Grant(t, allow(user, read, onGroup, group), allow(user, describe, onTopic, visible.Name))
	request := joining(group)
	request.SubscribedTopicRegex = new(visible.Name + "|" + hidden.Name)
	h.Equal(t, "assigned", firstAssignment(t, conn, request), [][16]byte{visible.ID})
}
