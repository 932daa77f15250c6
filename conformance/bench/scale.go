package main

import (
	"math/rand/v2"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	h "kelpie/conformance/harness"
)

// mostGrowth is what ten times the job may cost: ten times as much, and half again for caches and noise.
const mostGrowth = 15

// job is one size of a scale workload. It notes the broker's CPU time for each of its steps.
type job struct {
	*bench
	size  int
	costs []figure
}

// scaled runs a job at a tenth of a size and at all of it, each on a new node, and compares what they cost.
func scaled(size int, work func(*job)) func(*bench) []figure {
	at := func(b *bench, size int) []figure {
		j := &job{bench: b, size: size}
		work(j)
		return j.costs
	}
	return func(b *bench) (figures []figure) {
		usual := at(b, size/10)
		b.close()
		b.start()
		for i, cost := range at(b, size) {
			figures = append(figures, cost, figure{unit: "  growth", value: cost.value / usual[i].value, limit: mostGrowth})
		}
		return figures
	}
}

// step is work that happens once.
func (j *job) step(name string, work func()) { j.repeat(name, 1, work) }

// repeat is work too small to time once.
func (j *job) repeat(name string, times int, work func()) {
	before := j.cpuTime()
	for range times {
		work()
	}
	j.costs = append(j.costs, figure{unit: "CPU ms, " + name, value: micros(j.cpuTime()-before) / 1000 / float64(times)})
}

func (j *job) noteMemory() {
	j.costs = append(j.costs, figure{unit: "peak MiB", value: peakMemoryMiB(j.node.PID())})
}

// restart ends the node, and charges the new process with all that it does until check returns.
func (j *job) restart(name string, end func(), check func()) {
	end()
	h.Must(j, j.node.Start())
	check()
	j.costs = append(j.costs, figure{unit: "CPU ms, " + name, value: micros(j.cpuTime()) / 1000})
}

// fewFiles holds a node to the usual limit on open files, which it cannot raise.
var fewFiles = h.Options{Configure: func(node *h.Node) { node.Command = "prlimit --nofile=1024 " + node.Command }}

// manyPartitions has topics of 500 partitions, with one record in each.
func manyPartitions(j *job) {
	const each = 500
	batch, topics := events(1, 100, kgo.CodecNone), make([]*h.Topic, j.size/each)
	everyTopic := func(work func(*h.Topic)) func() {
		return func() {
			conn := j.node.Connect(j)
			defer conn.Close()
			for _, topic := range topics {
				topic.Conn = conn
				work(topic)
			}
		}
	}
	read := everyTopic(func(topic *h.Topic) {
		topic.AwaitLeader(each - 1)
		h.Equal(j, "records", (&reader{Topic: topic}).scan(each, 1, kib)(), each)
	})
	j.step("create and write", func() {
		for i := range topics {
			topics[i] = j.cluster.NewTopic(j, each, nil)
			fill(topics[i], each, 1, batch, 1)
		}
		j.awaitIdle()
	})
	j.repeat("read all", 5, read)
	j.repeat("Metadata", 20, func() {
		response := h.Call[*kmsg.MetadataResponse](j, j.node.Connect(j), &kmsg.MetadataRequest{Version: 12})
		h.Equal(j, "topics", len(response.Topics), len(topics))
	})
	j.noteMemory()
	j.restart("start and read", j.node.Stop, read)
	j.restart("the same after a kill", j.node.Kill, read)
	j.step("delete", func() { everyTopic((*h.Topic).Delete)(); j.awaitIdle() })
}

// awaitIdle waits until background work, such as checkpoints, is done: four seconds take under 2% of a core.
func (j *job) awaitIdle() {
	for before := time.Duration(0); j.cpuTime()-before > 80*time.Millisecond; time.Sleep(4 * time.Second) {
		before = j.cpuTime()
	}
}

// manyConnections has each connection wait for a record, without a session.
func manyConnections(j *job) {
	topic, readers := j.cluster.NewTopic(j, 1, nil), make([]*reader, j.size)
	j.step("connect", func() {
		for i := range readers {
			readers[i] = newReader(topic)
			readers[i].Read(0, 0)
		}
	})
	request := topic.FetchRequest(h.FetchPartition(0, 0))
	j.repeat("a record to all", 10, func() { deliver(topic, readers, func(int) *kmsg.FetchRequest { return request }) })
	j.noteMemory()
}

// manySessions has each session watch 50 partitions.
func manySessions(j *job) {
	const partitions = 50
	topic, readers, requests := j.cluster.NewTopic(j, partitions, nil), make([]*reader, j.size), make([]*kmsg.FetchRequest, j.size)
	j.step("open", func() {
		for i := range readers {
			readers[i] = newReader(topic)
			requests[i] = readers[i].openSession(partitions, "")
		}
	})
	j.repeat("a record to all", 10, func() {
		deliver(topic, readers, func(i int) *kmsg.FetchRequest { requests[i].SessionEpoch++; return requests[i] })
	})
	j.noteMemory()
}

// deliver has every reader wait at the end of partition 0, writes one record there, and checks that each gets it.
func deliver(topic *h.Topic, readers []*reader, requestOf func(reader int) *kmsg.FetchRequest) {
	end, requests := topic.Ask(h.Latest).Offset, make([]*kmsg.FetchRequest, len(readers))
	for i, r := range readers {
		requests[i] = requestOf(i)
		requests[i].MinBytes, requests[i].MaxWaitMillis, requests[i].Topics[0].Partitions[0].FetchOffset = 1, 60_000, end
		h.Must(r.T, r.Conn.Send(requests[i]))
	}
	write(topic, produceRequest(topic, 0, 1, events(1, kib, kgo.CodecNone)))
	for i, r := range readers {
		h.Equal(r.T, "the next offset", r.advance(r.receive(requests[i]).Topics[0].Partitions[0], end), end+1)
	}
}

// manyGroups has groups of one member, each with a connection of its own.
func manyGroups(j *job) {
	topic, groups := j.cluster.NewTopic(j, 4, nil), make([]*h.Group, j.size)
	j.step("join", func() {
		for i := range groups {
			groups[i] = topic.NewGroup()
			groups[i].Join()
		}
	})
	j.repeat("all commit", 3, func() {
		for i, group := range groups {
			group.Commit(int64(i), 1, 2, 3)
		}
	})
	j.repeat("ListGroups", 100, func() { h.Equal(j, "state", groups[0].Listing().GroupState, "Stable") })
	j.noteMemory()
	j.restart("start and fetch offsets", j.node.Kill, func() {
		for _, i := range rand.Perm(len(groups))[:len(groups)/100] {
			h.Equal(j, "offsets", groups[i].Offsets(4), []int64{int64(i), 1, 2, 3})
		}
	})
}

// manySegments has one partition whose every batch is old enough to close a segment.
func manySegments(j *job) {
	const count = 10
	topic, end := j.cluster.NewTopic(j, 1, h.Props{"segment.ms": "1"}), int64(j.size*count)
	j.step("write", func() { fill(topic, 1, j.size, events(count, 100, kgo.CodecNone), count) })
	h.Equal(j, "segments", len(topic.Files(0, ".log")), j.size)
	lookUp := func() {
		for _, segment := range rand.Perm(j.size) {
			offset := int64(segment*count + count/2)
			h.Equal(j, "a lookup", topic.Ask(epoch+offset), h.Listed{Offset: offset, Timestamp: epoch + offset})
		}
	}
	j.restart("start", j.node.Kill, func() { topic = topic.On(1); topic.AwaitLeader(0) })
	j.step("look up in each", lookUp)
	j.step("read all", func() {
		for read, next := int64(0), newReader(topic).scan(1, end, mib); read < end; {
			read += int64(next())
		}
	})
	j.noteMemory()
	j.step("delete", func() {
		topic.DeleteBefore(0, end)
		h.Eventually(j, "the segments are gone", func() bool { return len(topic.Files(0, ".log")) == 1 })
	})
}
