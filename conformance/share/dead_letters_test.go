package share

import (
	"fmt"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	h "kelpie/conformance/harness"
)

func deadLetterTopic(t *testing.T, cluster *h.Cluster, replicas ...int32) *h.Topic {
	topic := &h.Topic{T: t, Cluster: cluster, Conn: cluster.Node(replicas[0]).Connect(t), Name: "dlq." + randomID()}
	topic.CreateAssigned([][]int32{replicas}, h.Props{"errors.deadletterqueue.group.enable": "true"})
	return topic
}

// letters waits for so many records, and shows each one's value and headers.
func letters(t *testing.T, topic *h.Topic, count int) (shown []map[string]string) {
	client := newClient(t, topic)
	h.Eventually(t, fmt.Sprint(count, " dead letters have come"), func() bool {
		for _, record := range poll(t, client) {
			letter := map[string]string{"value": string(record.Value)}
			for _, header := range record.Headers {
				letter[header.Key] = string(header.Value)
			}
			shown = append(shown, letter)
		}
		return len(shown) >= count
	})
	return shown
}

func TestFailedRecordsGoToTheDeadLetterTopic(t *testing.T) {
	t.Parallel()
	for copies, values := range map[string][2]string{"true": {"v1", "v2"}, "false": {}} {
		target := deadLetterTopic(t, cluster, 1)
		g := newGroup(t, filled(t, 3), fromStart, h.Props{
			"errors.deadletterqueue.topic.name":         target.Name,
			"errors.deadletterqueue.copy.record.enable": copies,
			"share.delivery.count.limit":                "2",
		})
		m := g.join()
		m.take()
		m.must(0, 2, accept, reject, release)
		letters(t, target, 1)
		h.Equal(t, "the last delivery", m.take(), "2-2#2")
		m.must(2, 2, release)

		letter := func(value, offset, count, message string) map[string]string {
			return map[string]string{
				"value": value, "__dlq.errors.topic": g.topic.Name, "__dlq.errors.partition": "0", "__dlq.errors.offset": offset,
				"__dlq.errors.group": g.name, "__dlq.errors.delivery.count": count, "__dlq.errors.message": message,
			}
		}
		h.Equal(t, "the letters", letters(t, target, 2), []map[string]string{
			letter(values[0], "1", "1", "Offset rejected by client."),
			letter(values[1], "2", "2", "Offset delivery count exceeded the threshold."),
		})
		g.awaitLag(0)
	}
}

func TestAMissingDeadLetterTopicDoesNotStallThePartition(t *testing.T) {
	t.Parallel()
	name := "dlq." + randomID()
	m := newGroup(t, filled(t, 1), fromStart, h.Props{"errors.deadletterqueue.topic.name": name}).join()
	m.take()
	m.must(0, 0, reject)
	m.awaitLag(0)
	metadata := h.Call[*kmsg.MetadataResponse](t, m.topic.Conn, &kmsg.MetadataRequest{Version: 12, Topics: []kmsg.MetadataRequestTopic{{Topic: &name}}})
	h.Equal(t, "partitions of the topic", len(metadata.Topics[0].Partitions), 0)
}

func TestADeadLetterTopicIsCreatedIfTheBrokerIsSetTo(t *testing.T) {
	t.Parallel()
	cluster := h.StartCluster(t, h.Options{Props: h.Props{"errors.deadletterqueue.auto.create.topics.enable": "true"}})
	topic, target := cluster.NewTopic(t, 1, nil), &h.Topic{Cluster: cluster, Name: "dlq.made"}
	topic.Append(0, records(1))
	client := newClient(t, topic, kgo.ShareGroup(newGroup(t, topic, fromStart, h.Props{"errors.deadletterqueue.topic.name": target.Name}).name))
	h.Eventually(t, "the record is rejected", func() bool {
		got := poll(t, client)
		client.MarkAcks(kgo.AckReject, got...)
		return len(got) > 0
	})
	h.Must(t, client.FlushAcks(t.Context()))
	h.Equal(t, "the letter's offset", letters(t, target, 1)[0]["__dlq.errors.offset"], "0")
}
