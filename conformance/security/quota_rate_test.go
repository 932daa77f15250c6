package security

import (
	"fmt"
	"slices"
	"testing"
	"time"

	h "kelpie/conformance/harness"
)

const mib = 1 << 20

// reading is what one consumer saw.
type reading struct {
	mibPerSecond float64
	median       time.Duration // of a fetch
	throttled    bool
}

// consume fetches the topic's first batch over and over, and measures after the lead. With an interval, one fetch is
// due in each, and late ones are made up for.
func consume(topic *h.Topic, interval, lead, span time.Duration) (seen reading) {
	request := topic.FetchRequest(h.FetchPartition(0, 0))
	var latencies []time.Duration
	for start, due := time.Now(), time.Now(); time.Since(start) < lead+span; due = due.Add(interval) {
		time.Sleep(time.Until(due))
		sent := time.Now()
		response := topic.Fetch(request)
		seen.throttled = seen.throttled || response.ThrottleMillis > 0
		if time.Since(start) >= lead {
			seen.mibPerSecond += float64(bytesIn(response)) / mib / span.Seconds()
			latencies = append(latencies, time.Since(sent))
		}
	}
	slices.Sort(latencies)
	seen.median = latencies[len(latencies)/2]
	return seen
}

// It measures time, so it runs beside no other test. A client may start with a burst of one window fewer than
// quota.window.num; with two windows, that is over within the lead.
func TestConsumerAveragesItsQuotaAndItsNeighbourIsNotSlowed(t *testing.T) {
	const (
		limit, pace = 10, 40 // MiB a second: the quota, and what the neighbour wants
		batchBytes  = mib / 4
		interval    = time.Second * batchBytes / (pace * mib)
		lead, span  = 3 * time.Second, 20 * time.Second
	)
	cluster := h.StartCluster(t, h.Options{Props: h.Props{"quota.window.num": "2"}})
	topic := cluster.NewTopic(t, 1, nil)
	topic.Append(0, ofSize(batchBytes))
	quota{entity{"client-id": "replay"}, "consumer_byte_rate", limit * mib}.apply(t, cluster)
	replay := topic.On(1)
	replay.Conn.ClientID = "replay"

	done := make(chan reading, 1)
	go func() { defer close(done); done <- consume(replay, 0, lead, span) }()
	beside := consume(topic, interval, lead, span)
	capped := <-done
	alone := consume(topic, interval, 0, time.Second)
	t.Logf("capped: %+v; its neighbour: %+v; that one alone: %+v", capped, beside, alone)

	near := func(rate, want float64) bool { return rate > want*0.95 && rate < want*1.05 }
	h.Equal(t, fmt.Sprint("the capped consumer is within 5% of ", limit, " MiB/s"), near(capped.mibPerSecond, limit), true)
	h.Equal(t, "it is told so", capped.throttled, true)
	h.Equal(t, fmt.Sprint("its neighbour is within 5% of ", pace, " MiB/s"), near(beside.mibPerSecond, pace), true)
	h.Equal(t, "its neighbour is throttled", beside.throttled, false)
	h.Equal(t, "its neighbour's fetches take about as long as alone", beside.median < 2*alone.median+2*time.Millisecond, true)
}
