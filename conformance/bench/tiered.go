package main

import (
	"fmt"
	"math/rand/v2"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	h "kelpie/conformance/harness"
)

const tieredSegmentMiB = 64

var (
	onFiles = h.Options{Configure: (*h.Node).EnableTiering}
	gate    = h.NewGate()
)

// offloaded fills a new topic, and gives the offset before which it is in the store alone.
func offloaded(b *bench, times int, batch []byte, count int) (topic *h.Topic, localStart int64) {
	topic = b.cluster.NewTopic(b, 1, h.Props{
		"remote.storage.enable": "true", "local.retention.bytes": "1", "segment.bytes": fmt.Sprint(tieredSegmentMiB * mib),
	})
	fill(topic, 1, times, batch, count)
	perSegment := tieredSegmentMiB * mib / len(batch)
	for segments := range (times-1)/perSegment + 1 {
		localStart = int64(segments * perSegment * count)
		h.Eventually(b, "a segment leaves the disk", func() bool { return topic.Ask(h.EarliestLocal).Offset >= localStart })
	}
	return topic, localStart
}

// patientReader waits for records as a consumer with default settings does.
func patientReader(topic *h.Topic) *reader { return &reader{Topic: topic.On(1), maxWaitMillis: 500} }

// remoteReplay has four consumers read a partition of 256 MiB each from the store, over and over.
func remoteReplay(b *bench) []figure {
	cost := drive(b.node.PID(), *warmUp, clients(4, func() func() int {
		topic, end := offloaded(b, 4100, events(64, kib, kgo.CodecNone), 64)
		return patientReader(topic).scan(1, end, mib)
	}))
	return []figure{{unit: "CPU µs/MiB", value: cost.cpu * 1024, goal: 2}, {unit: "wall µs/MiB", value: cost.wall * 1024}}
}

// remoteLookup is timeLookup in the store.
func remoteLookup(b *bench) []figure {
	const count = 150
	topic, end := offloaded(b, 33_000, events(count, 100, kgo.CodecNone), count)
	return []figure{{unit: "CPU µs/lookup", value: randomLookups(b, topic, end).cpu, goal: 3}}
}

// slowStore adds 30 ms to each request to an S3 server. It looks up a time in each segment, which nothing has read
// before, and then has one consumer read them all once.
func slowStore(b *bench) []figure {
	const delay, segments = 30 * time.Millisecond, 12
	topic, end := offloaded(b, segments*1024, events(64, kib, kgo.CodecNone), 64)
	gate.Delay.Store(int64(delay))
	var lookups []float64
	for segment := range int64(segments) {
		offset, reads, started := segment*end/segments+rand.Int64N(end/segments), gate.Reads.Load(), time.Now()
		h.Equal(b, "the lookup", topic.Ask(epoch+offset).Offset, offset)
		lookups = append(lookups, float64(time.Since(started))/float64(delay))
		h.Equal(b, "its reads are two at most", gate.Reads.Load()-reads <= 2, true)
	}
	reads := gate.Reads.Load()
	h.Equal(b, "a lookup past the end", topic.Ask(epoch+2*end), h.NoMatch)
	h.Equal(b, "its reads", gate.Reads.Load()-reads, 0)

	step, started := patientReader(topic).scan(1, end, mib), time.Now()
	for read := 0; read < int(end); {
		read += step()
	}
	return []figure{
		{unit: "delays/lookup", value: percentile(lookups, 0.5), limit: 3},
		{unit: "wall µs/MiB", value: micros(time.Since(started)) / float64(end) * 1024, limit: 1e6 / 200},
		{unit: "peak MiB", value: peakMemoryMiB(b.node.PID())},
	}
}
