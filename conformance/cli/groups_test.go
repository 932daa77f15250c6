package cli

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	h "kelpie/conformance/harness"
)

// groupOf commits offsets for a new group. Its name is as long as "billing", which stands for it in snapshots.
func groupOf(topic *h.Topic, offsets ...int64) *h.Group {
	group := topic.NewGroup()
	group.Name = fmt.Sprintf("g%06x", rand.N(1<<24))
	group.Coordinator = topic.Cluster.Coordinator(topic.T, h.GroupKey, group.Name)
	if len(offsets) > 0 {
		group.Commit(offsets...)
	}
	return group
}

// everyMinute is a topic whose partitions each get a batch of ten records, one a minute from midday on.
func everyMinute(t testing.TB, partitions int) *h.Topic {
	topic := cluster.NewTopic(t, partitions, nil)
	var times []int64
	for minute := range int64(10) {
		times = append(times, midday+minute*60_000)
	}
	for partition := range int32(partitions) {
		topic.Append(partition, h.At(times...))
	}
	return topic
}

func ago(length time.Duration) int64 { return time.Now().Add(-length).UnixMilli() }

// consumer is a member of a classic group that does only what a test tells it to.
type consumer struct {
	group      *h.Group
	id         string
	generation int32
}

func joinRequest(group *h.Group) *kmsg.JoinGroupRequest {
	subscription := kmsg.ConsumerMemberMetadata{Topics: []string{group.Topic.Name}}
	return &kmsg.JoinGroupRequest{
		Version: 3, Group: group.Name, SessionTimeoutMillis: 600000, RebalanceTimeoutMillis: 600000, ProtocolType: "consumer",
		Protocols: []kmsg.JoinGroupRequestProtocol{{Name: "range", Metadata: subscription.AppendTo(nil)}},
	}
}

// joinUnsettled joins as the leader, and leaves the group waiting for its assignment.
func joinUnsettled(group *h.Group) *consumer {
	joined := h.Coordinate(group.Coordinator, joinRequest(group), func(r *kmsg.JoinGroupResponse) int16 { return r.ErrorCode })
	h.Must(group.T, kerr.ErrorForCode(joined.ErrorCode))
	return &consumer{group, joined.MemberID, joined.Generation}
}

// joinWith makes a group's only member, and assigns it the partitions.
func joinWith(group *h.Group, partitions ...int32) *consumer {
	c := joinUnsettled(group)
	assignment := kmsg.ConsumerMemberAssignment{Topics: []kmsg.ConsumerMemberAssignmentTopic{{Topic: group.Topic.Name, Partitions: partitions}}}
	request := &kmsg.SyncGroupRequest{
		Version: 3, Group: group.Name, MemberID: c.id, Generation: c.generation,
		GroupAssignment: []kmsg.SyncGroupRequestGroupAssignment{{MemberID: c.id, MemberAssignment: assignment.AppendTo(nil)}},
	}
	synced := h.Coordinate(group.Coordinator, request, func(r *kmsg.SyncGroupResponse) int16 { return r.ErrorCode })
	h.Must(group.T, kerr.ErrorForCode(synced.ErrorCode))
	return c
}

func (c *consumer) commit(partition int32, offset int64) {
	request := &kmsg.OffsetCommitRequest{
		Version: 8, Group: c.group.Name, MemberID: c.id, Generation: c.generation,
		Topics: []kmsg.OffsetCommitRequestTopic{{Topic: c.group.Topic.Name, Partitions: []kmsg.OffsetCommitRequestTopicPartition{
			{Partition: partition, Offset: offset, LeaderEpoch: -1},
		}}},
	}
	code := func(r *kmsg.OffsetCommitResponse) int16 { return r.Topics[0].Partitions[0].ErrorCode }
	h.Must(c.group.T, kerr.ErrorForCode(code(h.Coordinate(c.group.Coordinator, request, code))))
}

func (c *consumer) leave() {
	request := &kmsg.LeaveGroupRequest{Version: 2, Group: c.group.Name, MemberID: c.id}
	left := h.Coordinate(c.group.Coordinator, request, func(r *kmsg.LeaveGroupResponse) int16 { return r.ErrorCode })
	h.Must(c.group.T, kerr.ErrorForCode(left.ErrorCode))
}

// varying is what differs between runs, and what a snapshot has in its place.
var varying = []struct {
	pattern *regexp.Regexp
	stable  string
}{
	{regexp.MustCompile(`\S+ \(client `), "MEMBER (client "},
	{regexp.MustCompile(`cluster \S+ at \S+:\d+`), "cluster ID at BROKER"},
	{regexp.MustCompile(`/\S+/[0-9a-f]{16}\.json`), "FILE"},
	{regexp.MustCompile(`--bootstrap-server \S+( --command-config \S+)?`), "--bootstrap-server BROKER"},
	{regexp.MustCompile(`(rewind of|open since|, at) [-\d]{10} [:.\d]{12}\+0\d:00`), "$1 TIME"},
	{regexp.MustCompile(`\((in )?\d[\ddhms]+( ago)?\)`), "(${1}A WHILE$2)"},
	{regexp.MustCompile(`(records? and|records? in|there in|commit in|committed in|rebalance in|move in|:\d+ in|at \d+ for) \d[\ddhms]+`), "$1 A WHILE"},
	{regexp.MustCompile(`([Pp]roducer) \d+`), "$1 ID"},
}

// snapshotOf keeps the transcript of some commands about a group, called billing, and its topic, called orders.
func snapshotOf(group *h.Group, results ...result) {
	group.T.Helper()
	text := runs(results...)
	for _, each := range varying {
		text = each.pattern.ReplaceAllString(text, each.stable)
	}
	names := called(group.Topic, "orders")
	names[group.Name] = "billing"
	snapshot(group.T, text, names)
}

// decoded is a command's JSON output.
func decoded[T any](r result) (value T) {
	r.t.Helper()
	if err := json.Unmarshal([]byte(r.stdout), &value); err != nil {
		r.t.Fatalf("%v:\n%s", err, r)
	}
	return value
}

// awaitNote waits until a running command has said the text.
func (p *process) awaitNote(text string) {
	p.t.Helper()
	h.Eventually(p.t, "the command says "+text, func() bool { return strings.Contains(p.stderr.String(), text) })
}
