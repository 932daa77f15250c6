package main

import (
	"fmt"
	"os/exec"
	"regexp"
	"strconv"
	"strings"

	h "kelpie/conformance/harness"
)

// alwaysSync has either broker sync every write before it answers.
var alwaysSync = h.Options{Props: h.Props{"log.flush.interval.messages": "1"}}

// kafkasTools runs Kafka's own performance tools, with their defaults, on one partition of 1 KiB records. The first of
// two rounds warms the broker up.
func kafkasTools(b *bench) (figures []figure) {
	const records, roundTrips = 1_000_000, 10_000
	run := func(tool string, topic *h.Topic, count int, args ...string) string {
		args = append([]string{tool, "--bootstrap-server", b.node.Addr, "--topic", topic.Name, "--num-records", fmt.Sprint(count)}, args...)
		output, err := exec.Command(*kafka, args...).CombinedOutput()
		if err != nil {
			b.Fatal(tool, err, string(output))
		}
		return string(output)
	}
	for range 2 {
		topic, before := b.cluster.NewTopic(b, 1, nil), b.cpuTime()
		produced := run("producer-perf-test", topic, records, "--record-size", "1024", "--throughput", "-1")
		h.Equal(b, "records written", topic.Ask(h.Latest).Offset, records)
		between := b.cpuTime()
		consumed := run("consumer-perf-test", topic, records)
		h.Equal(b, "records read", b.lastNumber(consumed, `(?m)^\d(?:[^,]*, ){4}#,`), records)
		after := b.cpuTime()
		timed := run("e2e-latency", b.cluster.NewTopic(b, 1, nil), roundTrips, "--record-size", "1024", "--producer-acks", "all")
		figures = []figure{
			{unit: "produce, wall µs/record", value: 1e6 / b.lastNumber(produced, `# records/sec`)},
			{unit: "produce, p99 ms", value: b.lastNumber(produced, `# ms 99th`)},
			{unit: "produce, CPU µs/record", value: micros(between-before) / records},
			{unit: "consume, wall µs/record", value: 1e6 / b.lastNumber(consumed, `(?m), #$`)},
			{unit: "consume, CPU µs/record", value: micros(after-between) / records},
			{unit: "end to end, mean µs", value: 1000 * b.lastNumber(timed, `Avg latency: #`)},
		}
	}
	return figures
}

// lastNumber gives the number in a tool's output that is at the # of a pattern's last match.
func (b *bench) lastNumber(output, pattern string) float64 {
	matches := regexp.MustCompile(strings.ReplaceAll(pattern, "#", `([0-9.]+)`)).FindAllStringSubmatch(output, -1)
	if len(matches) == 0 {
		b.Fatal("found no", pattern, "in", output)
	}
	value, err := strconv.ParseFloat(matches[len(matches)-1][1], 64)
	h.Must(b, err)
	return value
}
