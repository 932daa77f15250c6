package main

import (
	"bytes"
	"fmt"
	"io"
	"net/http"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	h "kelpie/conformance/harness"
)

var neighbourWorkloads = []workload{
	{name: "neighbour-rebalance", run: neighbourRebalance},
	{name: "neighbour-topics", run: neighbourTopics},
	{name: "neighbour-metadata", run: neighbourMetadata},
	{name: "neighbour-scrape", run: neighbourScrape, nodes: withMetrics, alone: true},
}

// besideLive gives the p99 of a live stream of 500 records a second, before and during some other work.
func besideLive(b *bench, work func()) []figure {
	live := disturb(b, work)
	return []figure{
		{unit: "live p99 µs, quiet", value: live.quiet},
		{unit: "live p99 µs, beside it", value: live.busy},
		{unit: "times the quiet p99", value: live.busy / live.quiet, limit: 2},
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

// repeatedly does some work ten times a second, or as often as it can, for the length of a measurement.
func repeatedly(work func()) func() {
	return func() {
		for end, tick := time.Now().Add(*window), time.Tick(100*time.Millisecond); time.Now().Before(end); <-tick {
			work()
		}
	}
}

// neighbourMetadata asks for the metadata of 20,000 partitions, over connections to every network thread.
func neighbourMetadata(b *bench) []figure {
	const topics, partitions, connections = 40, 500, 8
	var conns []*h.Conn
	for range topics {
		conns = append(conns, b.cluster.NewTopic(b, partitions, nil).Conn)
	}
	(&job{bench: b}).awaitIdle()
	var frame []byte
	asked := 0
	return besideLive(b, repeatedly(func() {
		// It is not decoded, since the live clients share this process and its garbage collector.
		conn, err := conns[asked%connections], error(nil)
		h.Must(b, conn.Send(&kmsg.MetadataRequest{Version: 12}))
		if frame, err = conn.ReadFrame(frame); err != nil || len(frame) < topics*partitions*20 {
			b.Fatal("Metadata gave", len(frame), "bytes, and", err)
		}
		asked++
	}))
}

// Kafka serves no metrics of its groups' lag.
var withMetrics = h.Options{Configure: func(node *h.Node) { node.Props["metrics.listener"] = h.FreeAddr() }}

// neighbourScrape scrapes a node that has 5,000 groups, each behind in 12 partitions.
func neighbourScrape(b *bench) []figure {
	const groups, partitions, records = 5000, 12, 1000
	topic, offsets := b.cluster.NewTopic(b, partitions, nil), make([]int64, partitions)
	fill(topic, partitions, records/10, events(10, 100, kgo.CodecNone), 10)
	group := topic.NewGroup()
	for i := range groups {
		for partition := range offsets {
			offsets[partition] = int64((i + partition) % records)
		}
		// The one node coordinates them all, so they can share a connection.
		group.Name = fmt.Sprint("group-", i)
		group.Commit(offsets...)
	}
	scrape := func(page io.Writer) int64 {
		response, err := http.Get("http://" + b.node.Props["metrics.listener"] + "/metrics")
		h.Must(b, err)
		defer response.Body.Close()
		h.Equal(b, "a scrape's status", response.StatusCode, http.StatusOK)
		size, err := io.Copy(page, response.Body)
		h.Must(b, err)
		return size
	}
	var whole int64
	h.Eventually(b, "a page has the lag of every group", func() bool {
		var page bytes.Buffer
		whole = scrape(&page)
		return bytes.Count(page.Bytes(), []byte("\nkafka_consumergroup_lag{")) == groups*partitions
	})
	return besideLive(b, repeatedly(func() {
		if size := scrape(io.Discard); size < whole/2 {
			b.Fatal("a page has", size, "bytes of", whole)
		}
	}))
}
