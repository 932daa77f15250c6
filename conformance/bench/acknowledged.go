package main

import (
	"fmt"
	"math"

	h "kelpie/conformance/harness"
)

var modest = perfLoad{records: 5000, recordBytes: kib, perSecond: 2000, untimed: 1000}

// flatOut has a cluster store 300 MB, its replicas included.
func flatOut(b *bench) perfLoad {
	return perfLoad{records: 300_000 / len(b.cluster.Nodes), recordBytes: kib}
}

// durableWorkloads write with acks=all, which Kelpie answers after a sync and Kafka before. Those on the same nodes share a
// cluster, and go from few partitions to many, so that none runs beside a topic that is larger than its own.
func durableWorkloads() (all []workload) {
	for _, nodes := range []struct {
		name    string
		options h.Options
	}{{"1node", h.Options{}}, {"3nodes", threeVoters}} {
		for _, partitions := range []int{1, 100, 1000} {
			add := func(prefix string, run func(*bench, *spreadTopic) []figure) {
				all = append(all, workload{
					name: fmt.Sprint(prefix, nodes.name, "-", partitions), nodes: nodes.options, shares: nodes.name,
					run: func(b *bench) []figure { return run(b, b.perfTopic(partitions, flatOut(b))) },
				})
			}
			add("durable-", durableFlatOut)
			add("durable-steady-", durableSteady)
			if partitions > 1 {
				add("durable-syncing-", durableSyncing)
			}
		}
	}
	return append(all, workload{name: "durable-trickle", run: durableTrickle, shares: "trickle"})
}

func (r perfResult) figures(goal float64) []figure {
	return []figure{
		{unit: "wall µs/record", value: r.wallMicros, goal: goal},
		{unit: "p99 ms", value: r.p99Millis, goal: goal},
		{unit: "CPU µs/record", value: r.cpuMicros},
	}
}

func durableFlatOut(b *bench, topic *spreadTopic) []figure {
	return b.producer.run(topic, flatOut(b)).figures(1)
}

// durableSyncing has Kafka sync before it answers, as log.flush.interval.messages=1 would. Kelpie keeps its defaults.
func durableSyncing(b *bench, topic *spreadTopic) []figure {
	if b.node.IsKafka() {
		topic.configure("flush.messages", "1")
		defer topic.configure("flush.messages", fmt.Sprint(math.MaxInt64))
	}
	return b.producer.run(topic, perfLoad{records: 100_000, recordBytes: kib}).figures(5)
}

// durableSteady charges Kafka for the one sync that no durable broker can do without.
func durableSteady(b *bench, topic *spreadTopic) []figure {
	p99, sync := b.producer.run(topic, modest).p99Millis, b.syncMillis()
	if b.node.IsKafka() {
		p99 += sync
	}
	return []figure{{unit: "p99 ms, Kafka's plus a sync", value: p99, goal: 1}, {unit: "one sync, ms", value: sync}}
}

// durableTrickle sends a record a second to each of 2,000 partitions. It lasts as long as Linux by default lets a page
// stay dirty, so with a sync at each end, a broker that leaves the writing to the kernel pays for one writeback.
func durableTrickle(b *bench) []figure {
	const partitions, seconds = 2000, 30
	load := perfLoad{records: partitions, recordBytes: 100, perSecond: partitions}
	load.setting = "partitioner.class=org.apache.kafka.clients.producer.RoundRobinPartitioner"
	topic := b.perfTopic(partitions, load)
	load.records *= seconds
	ends, before := topic.ends(), b.deviceBytesWritten()
	result := b.producer.run(topic, load)
	written := b.deviceBytesWritten() - before
	for partition, end := range topic.ends() {
		h.Equal(b, "records written to a partition", end-ends[partition], seconds)
	}
	return []figure{
		{unit: "disk bytes/record", value: written / float64(load.records), goal: 1},
		{unit: "p99 ms", value: result.p99Millis},
		{unit: "CPU µs/record", value: result.cpuMicros},
	}
}
