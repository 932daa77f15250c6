package main

import (
	"cmp"
	_ "embed"
	"fmt"
	"strings"
	"syscall"
	"time"

	h "kelpie/conformance/harness"
)

//go:embed PerfTests.java
var perfTestsSource []byte

// perfProducer is Kafka's producer-perf-test, in a JVM that lasts as long as the cluster.
type perfProducer struct {
	*child
	topics map[int]*spreadTopic // by their number of partitions
}

// perfLoad is one run of producer-perf-test.
type perfLoad struct {
	records, recordBytes int
	perSecond            int    // 0 for as many as the broker takes
	untimed              int    // records that go first, and count in no figure
	setting              string // of the producer, if any, as NAME=VALUE
}

type perfResult struct{ wallMicros, p99Millis, cpuMicros float64 }

// warming makes many requests of few bytes, so that it has the JVMs compile without filling the disk.
var warming = perfLoad{records: 20_000, recordBytes: 100, setting: "batch.size=1024"}

// perfTopic gives a topic of so many partitions that has been under the load once. The first topic gets the whole warm-up,
// and each later one half, since more partitions take a JVM down other paths.
func (b *bench) perfTopic(partitions int, load perfLoad) *spreadTopic {
	lead := *warmUp / 2
	if b.producer == nil {
		source := b.node.WriteFile("PerfTests.java", perfTestsSource)
		b.producer, lead = &perfProducer{b.spawn(*kafka, "class", source), map[int]*spreadTopic{}}, *warmUp
	}
	topic := b.producer.topics[partitions]
	if topic == nil {
		topic = newSpreadTopic(b, fmt.Sprint("durable-", partitions), partitions, nil)
		b.producer.topics[partitions] = topic
		for started := time.Now(); time.Since(started) < lead; {
			b.producer.run(topic, warming)
		}
		b.producer.run(topic, load)
	}
	return topic
}

// run writes with acks=all, and checks that the topic has grown by every record.
func (p *perfProducer) run(topic *spreadTopic, load perfLoad) perfResult {
	b, total := p.b, load.untimed+load.records
	args := fmt.Sprintf("--bootstrap-server %s --topic %s --num-records %d --warmup-records %d --record-size %d --throughput %d",
		b.node.Addr, topic.Name, total, load.untimed, load.recordBytes, cmp.Or(load.perSecond, -1))
	args += " --command-property acks=all " + load.setting
	syscall.Sync() // No run pays for what an earlier one left unwritten.
	stored, cpu := sum(topic.ends()), b.cpuTime()-b.compilerTime()
	p.send(args)
	report := strings.Join(p.until("done"), "\n")
	cpu = b.cpuTime() - b.compilerTime() - cpu
	h.Equal(b, "records written", sum(topic.ends())-stored, int64(total))
	topic.checkReplicated()
	return perfResult{
		wallMicros: 1e6 / b.lastNumber(report, `# records/sec`),
		p99Millis:  b.lastNumber(report, `# ms 99th`),
		cpuMicros:  micros(cpu) / float64(total),
	}
}
