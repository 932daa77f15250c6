package main

import (
	"fmt"
	"math/rand/v2"
	"os"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	h "kelpie/conformance/harness"
)

// shortLived makes all that a node keeps for a time expire, and its caches fill, within the first third of a soak.
var shortLived = h.Options{Props: h.Props{
	"log.tail.cache.bytes":                                       fmt.Sprint(8 * mib),
	"log.segment.bytes":                                          fmt.Sprint(16 * mib),
	"log.retention.bytes":                                        fmt.Sprint(32 * mib),
	"log.retention.check.interval.ms":                            "10000",
	"offsets.topic.segment.bytes":                                fmt.Sprint(mib),
	"transaction.state.log.segment.bytes":                        fmt.Sprint(mib),
	"transactional.id.expiration.ms":                             "60000",
	"producer.id.expiration.ms":                                  "60000",
	"producer.id.expiration.check.interval.ms":                   "10000",
	"transaction.remove.expired.transaction.cleanup.interval.ms": "10000",
}}

// soak has tenants come and go beside a live stream, and compares the middle third of the time with the last.
func soak(b *bench) []figure {
	const samples = 10 // in each third
	l := startLive(b, 1, 1, 10*time.Millisecond)
	defer l.stop()
	tick := time.Tick(250 * time.Millisecond)
	defer loop([]func() int{func() int { <-tick; tenant(b.cluster); return 1 }}, func(int) {})()

	units := []string{"MiB", "open files", "live p50 µs", "live p99 µs"}
	series := make([][]float64, len(units))
	for range 3 * samples {
		latencies, _ := l.observe(func() { time.Sleep(*soakFor / 3 / samples) })
		files, err := os.ReadDir(fmt.Sprintf("/proc/%d/fd", b.node.PID()))
		h.Must(b, err)
		sample := []float64{memoryMiB(b.node.PID(), "VmRSS"), float64(len(files)), percentile(latencies, 0.5), percentile(latencies, 0.99)}
		fmt.Fprintf(os.Stderr, "%q %.0f\n", units, sample)
		for i, value := range sample {
			series[i] = append(series[i], value)
		}
	}
	var figures []figure
	for i, limit := range []float64{110, 125, 150, 200} {
		middle, last := percentile(series[i][samples:2*samples], 0.5), percentile(series[i][2*samples:], 0.5)
		figures = append(figures, figure{unit: units[i], value: last}, figure{unit: "  % of before", value: 100 * last / middle, limit: limit})
	}
	return figures
}

// tenant makes a topic, writes to it with and without a transaction, reads it in a group and in sessions, and deletes
// topic and group. One in ten leaves its session open, as a consumer that crashes does.
func tenant(cluster *h.Cluster) {
	const partitions, count = 8, 16
	b := new(bench)
	defer b.close()
	topic := cluster.NewTopic(b, partitions, nil)
	fill(topic, partitions, 2, events(count, 100, kgo.CodecZstd), count)
	producer := cluster.NewTxnProducer(b, h.TxnV2)
	producer.Append(topic, 1, h.At(epoch))
	producer.Commit()
	h.Equal(b, "a lookup", topic.Ask(epoch+count).Offset, count)

	r := newReader(topic)
	session := r.openSession(partitions, "")
	if rand.IntN(10) > 0 {
		session.SessionEpoch = -1
		h.Equal(b, "records", r.advance(r.fetch(session).Topics[0].Partitions[0], 0), 2*count)
	}
	group := topic.NewGroup()
	group.Join()
	group.Commit(2*count, 2*count)
	h.Equal(b, "offsets", group.Offsets(2), []int64{2 * count, 2 * count})
	group.Leave()
	code := func(r *kmsg.DeleteGroupsResponse) int16 { return r.Groups[0].ErrorCode }
	deleted := h.Coordinate(group.Coordinator, &kmsg.DeleteGroupsRequest{Version: 2, Groups: []string{group.Name}}, code)
	h.Must(b, kerr.ErrorForCode(code(deleted)))
	topic.Delete()
}
