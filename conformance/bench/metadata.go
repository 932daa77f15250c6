package main

import (
	"fmt"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	h "kelpie/conformance/harness"
)

const (
	// bystanders is how many topics a change has to leave alone.
	bystanders = 10_000
	// mostSlowdown is how many times as much a change may cost among those as it does among none.
	mostSlowdown = 2
)

// oneTopicAmongMany compares what it costs to create, alter and delete one topic, among no others and among many.
func oneTopicAmongMany(b *bench) (figures []figure) {
	conn := b.node.Connect(b)
	changeTopics(b, conn, "warm-up")
	amongNone := changeTopics(b, conn, "first")

	const perRequest = 500
	for first := 0; first < bystanders; first += perRequest {
		names := make([]string, perRequest)
		for i := range names {
			names[i] = fmt.Sprint("bystander-", first+i)
		}
		createTopics(b, conn, names...)
	}
	amongMany := changeTopics(b, conn, "second")

	for i, alone := range amongNone {
		crowded := figure{unit: fmt.Sprintf("  among %d", bystanders), value: amongMany[i].value}
		growth := figure{unit: "  growth", value: crowded.value / alone.value, limit: mostSlowdown}
		figures = append(figures, alone, crowded, growth)
	}
	return figures
}

// changeTopics takes topics through their lives one at a time, so that no two exist at once, and gives the mean cost of each step.
func changeTopics(b *bench, conn *h.Conn, prefix string) []figure {
	const count = 200
	(&job{bench: b}).awaitIdle()
	costs := []figure{{unit: "CPU ms, create"}, {unit: "CPU ms, alter"}, {unit: "CPU ms, delete"}}
	for i := range count {
		var topic *h.Topic
		for step, work := range []func(){
			func() { topic = createTopics(b, conn, fmt.Sprint(prefix, "-", i))[0] },
			func() { setRetention(topic) },
			func() { topic.Delete() },
		} {
			before := b.cpuTime()
			work()
			costs[step].value += micros(b.cpuTime()-before) / 1000 / count
		}
	}
	return costs
}

// createTopics makes topics of one partition in one request, and waits until each is served.
func createTopics(b *bench, conn *h.Conn, names ...string) (topics []*h.Topic) {
	request := &kmsg.CreateTopicsRequest{Version: 7, TimeoutMillis: 60_000}
	for _, name := range names {
		request.Topics = append(request.Topics, kmsg.CreateTopicsRequestTopic{Topic: name, NumPartitions: 1, ReplicationFactor: 1})
	}
	for _, created := range h.Call[*kmsg.CreateTopicsResponse](b, conn, request).Topics {
		h.Must(b, kerr.ErrorForCode(created.ErrorCode))
		topic := &h.Topic{T: b, Cluster: b.cluster, Conn: conn, Name: created.Topic, ID: created.TopicID}
		topic.AwaitLeader(0)
		topics = append(topics, topic)
	}
	h.Equal(b, "topics created", len(topics), len(names))
	return topics
}

func setRetention(topic *h.Topic) {
	request := &kmsg.IncrementalAlterConfigsRequest{Version: 1, Resources: []kmsg.IncrementalAlterConfigsRequestResource{{
		ResourceType: kmsg.ConfigResourceTypeTopic,
		ResourceName: topic.Name,
		Configs:      []kmsg.IncrementalAlterConfigsRequestResourceConfig{{Name: "retention.ms", Value: kmsg.StringPtr("3600000")}},
	}}}
	response := h.Call[*kmsg.IncrementalAlterConfigsResponse](topic.T, topic.Conn, request)
	h.Must(topic.T, kerr.ErrorForCode(response.Resources[0].ErrorCode))
}
