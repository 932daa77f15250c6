package main

import (
	"fmt"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	h "kelpie/conformance/harness"
)

var neighbourWorkloads = []workload{
	{name: "neighbour-rebalance", run: neighbourRebalance},
	{name: "neighbour-topics", run: neighbourTopics},
}

// besideLive gives the p99 of a live stream of 500 records a second, before and during some other work.
func besideLive(b *bench, work func()) []figure {
	l := startLive(b, 1, 1, 2*time.Millisecond)
	defer l.stop()
	time.Sleep(*warmUp)
	quiet, _ := l.observe(func() { time.Sleep(*window) })
	busy, _ := l.observe(work)
	before, during := percentile(quiet, 0.99), percentile(busy, 0.99)
	return []figure{
		{unit: "live p99 µs, quiet", value: before},
		{unit: "live p99 µs, beside it", value: during},
		{unit: "times the quiet p99", value: during / before, limit: 2},
	}
}

// neighbourRebalance has 1,000 members join a KIP-848 group that reads 50 topics of 100 partitions.
func neighbourRebalance(b *bench) []figure {
	const members, connections = 1000, 8
	var names []string
	var groups []*h.Group
	for range 50 {
		topic := b.cluster.NewTopic(b, 100, nil)
		names = append(names, topic.Name)
		// Each has a connection of its own, so that every network thread has some of the members.
		if len(groups) < connections {
			groups = append(groups, topic.NewGroup())
		}
	}
	return besideLive(b, func() {
		for member := range members {
			request := &kmsg.ConsumerGroupHeartbeatRequest{
				Version: 1, Group: groups[0].Name, MemberID: fmt.Sprint("member-", member), RebalanceTimeoutMillis: 60_000,
				SubscribedTopicNames: names, Topics: []kmsg.ConsumerGroupHeartbeatRequestTopic{},
			}
			code := func(r *kmsg.ConsumerGroupHeartbeatResponse) int16 { return r.ErrorCode }
			h.Code(b, "a heartbeat", code(h.Coordinate(groups[member%connections].Coordinator, request, code)), nil)
		}
	})
}

// neighbourTopics creates 1,000 topics.
func neighbourTopics(b *bench) []figure {
	return besideLive(b, func() {
		for range 1000 {
			b.cluster.NewTopic(b, 1, nil).Conn.Close()
		}
	})
}
