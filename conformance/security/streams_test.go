package security

import (
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	h "kelpie/conformance/harness"
)

func TestAStreamsGroupsInternalTopicsAreCreatedWithItsMembersRights(t *testing.T) {
	t.Parallel()
	g := filled(t, cluster).NewStreamsGroup()
	alice, bob, thread := login(t, cluster, "alice"), login(t, cluster, "bob"), g.Thread("p")
	g.Describe() // The coordinator has now loaded.
	beat := func() *kmsg.StreamsGroupHeartbeatResponse {
		return thread.Follow(h.Call[*kmsg.StreamsGroupHeartbeatResponse](t, alice, &thread.Next))
	}
	cluster.Grant(t, allow("alice", read, onGroup, g.Name), allow("alice", describe, onTopic, g.Topic.Name))
	h.Code(t, "without Describe on the internal topics", beat().ErrorCode, kerr.TopicAuthorizationFailed)

	cluster.Grant(t, allow("alice", describe, onTopic, g.Repartition()), allow("alice", describe, onTopic, g.Changelog()))
	statuses := beat().Status
	h.Equal(t, "she is told", strings.Contains(statuses[len(statuses)-1].StatusDetail, "Unauthorized to CREATE"), true)

	create := kmsg.ACLOperationCreate
	cluster.Grant(t, allow("alice", create, onTopic, g.Repartition()), allow("alice", create, onTopic, g.Changelog()))
	h.Eventually(t, "she has tasks", func() bool { beat(); return len(h.ActiveTasks(thread)) > 0 })

	cluster.Grant(t, allow("bob", describe, onGroup, g.Name), allow("bob", describe, onTopic, g.Topic.Name))
	described := h.Call[*kmsg.StreamsGroupDescribeResponse](t, bob, &kmsg.StreamsGroupDescribeRequest{Groups: []string{g.Name}}).Groups[0]
	h.Code(t, "describing it without its internal topics", described.ErrorCode, kerr.TopicAuthorizationFailed)
	h.Equal(t, "members shown", len(described.Members), 0)
}
