package security

import (
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	h "kelpie/conformance/harness"
)

// shareGroupAtStart names a new share group that has yet to read any of the topic.
func shareGroupAtStart(t *testing.T, topic *h.Topic) string {
	name := unique("g")
	request := &kmsg.AlterShareGroupOffsetsRequest{GroupID: name, Topics: []kmsg.AlterShareGroupOffsetsRequestTopic{{
		Topic: topic.Name, Partitions: make([]kmsg.AlterShareGroupOffsetsRequestTopicPartition, 1),
	}}}
	code := func(r *kmsg.AlterShareGroupOffsetsResponse) int16 { return r.ErrorCode }
	h.Code(t, "making the group", code(h.Coordinate(cluster.Coordinator(t, h.GroupKey, name), request, code)), nil)
	return name
}

// shareFetch opens a session.
func shareFetch(topic *h.Topic, group string) *kmsg.ShareFetchRequest {
	return &kmsg.ShareFetchRequest{
		Version: 1, GroupID: &group, MemberID: new("AAAAAAAAAAAAAAAAAAAAAg"), MaxWaitMillis: 100, MinBytes: 1, MaxBytes: 1 << 20, MaxRecords: 1, BatchSize: 1,
		Topics: []kmsg.ShareFetchRequestTopic{{TopicID: topic.ID, Partitions: make([]kmsg.ShareFetchRequestTopicPartition, 1)}},
	}
}

func TestAShareFetchNeedsReadOnTheTopicAsWellAsTheGroup(t *testing.T) {
	t.Parallel()
	topic := filled(t, cluster)
	group, conn := shareGroupAtStart(t, topic), login(t, cluster, "alice")
	fetch := func() kmsg.ShareFetchResponseTopicPartition {
		return h.Call[*kmsg.ShareFetchResponse](t, conn, shareFetch(topic, group)).Topics[0].Partitions[0]
	}
	cluster.Grant(t, allow("alice", read, onGroup, group), allow("alice", describe, onTopic, topic.Name))
	refusal := fetch()
	h.Code(t, "with Describe alone", refusal.ErrorCode, kerr.TopicAuthorizationFailed)
	h.Equal(t, "bytes", len(refusal.Records), 0)
	cluster.Grant(t, allow("alice", read, onTopic, topic.Name))
	h.Eventually(t, "she is given the record", func() bool { return len(fetch().AcquiredRecords) > 0 })
}

func TestAShareFetchCountsTowardTheConsumersByteRate(t *testing.T) {
	t.Parallel()
	topic, client := cluster.NewTopic(t, 1, nil), unique("c")
	topic.Append(0, ofSize(200000), ofSize(200000))
	request := shareFetch(topic, shareGroupAtStart(t, topic))
	quota{entity{"client-id": client}, "consumer_byte_rate", 10000}.apply(t, cluster)
	conn := connectAs(t, client)
	h.Eventually(t, "it is throttled", func() bool { return h.Call[*kmsg.ShareFetchResponse](t, conn, request).ThrottleMillis > 0 })
}
