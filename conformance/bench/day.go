package main

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"sync"
	"time"

	h "kelpie/conformance/harness"
)

// A day has 20 topics of 100 partitions: those of events, and these three.
const (
	dayPartitions = 100
	eventTopics   = 17

	payments = "payments" // written in transactions
	profiles = "profiles" // compacted
	archive  = "archive"  // replayed
)

// day is a shop's traffic, from real clients. Every run on a cluster goes on with the same clients.
type day struct {
	b       *bench
	ledger  *ledger
	topics  map[string]*spreadTopic
	groups  map[string][]string // by the topic that they read
	streams []*stream
	history []message // in the archive
	replays int

	profiles [dayPartitions][]message // all that was written to each partition, so that an index is an offset
}

func wholeDay(b *bench) []figure {
	if b.day == nil {
		b.day = newDay(b)
		b.day.live(*warmUp)
	}
	d := b.day
	d.ledger.takeLatencies()
	firstProfiles := d.topics[profiles].ends()
	started, cpu, compiling, machine := time.Now(), b.cpuTime(), b.compilerTime(), machineTime(b)
	replay := d.live(*dayFor)
	compiling, machine = b.compilerTime()-compiling, machineTime(b)-machine
	cpu, elapsed := b.cpuTime()-cpu-compiling, time.Since(started)

	d.checkCompacted(firstProfiles)
	for _, topic := range d.topics {
		topic.checkReplicated()
	}
	var memory float64
	for _, node := range b.cluster.Nodes {
		memory += peakMemoryMiB(node.PID())
	}
	millis := d.ledger.takeLatencies()
	all := slices.Concat(millis["produce"], millis["commit"])
	return []figure{
		{unit: "CPU ms/s", value: 1000 * cpu.Seconds() / elapsed.Seconds(), goal: 3},
		{unit: "peak MiB", value: memory, goal: 10},
		{unit: "delivery p99 ms", value: percentile(all, 0.99), goal: 3},
		{unit: "delivery p50 ms", value: percentile(all, 0.5)},
		{unit: "the same in transactions", value: percentile(millis["commit"], 0.5)},
		{unit: "replay s", value: replay.Seconds()},
		{unit: "JIT CPU ms/s, not counted", value: 1000 * compiling.Seconds() / elapsed.Seconds()},
		{unit: "% of the machine that is busy", value: 100 * machine.Seconds() / elapsed.Seconds()},
	}
}

// newDay returns once every group has had a record from each of its partitions.
func newDay(b *bench) *day {
	d := &day{b: b, ledger: newLedger(b), topics: map[string]*spreadTopic{}, groups: map[string][]string{}}
	b.enrolFleets()
	fleets := []fleet{b.javaFleet(), b.librdkafkaFleet()}
	read := []string{payments, payments, profiles}
	for i := range eventTopics {
		read = append(read, eventTopic(i))
	}
	for _, name := range append(slices.Compact(slices.Clone(read)), archive) {
		var configs h.Props
		if name == profiles {
			configs = h.Props{"cleanup.policy": "compact", "segment.ms": "5000"} // The open segment is never compacted.
		}
		d.topics[name] = newSpreadTopic(b, name, dayPartitions, configs)
	}
	d.fillArchive()
	for i, topic := range read {
		group := fmt.Sprint("group-", i)
		d.groups[topic] = append(d.groups[topic], group)
		fleets[i%2].consume(topic, group, []string{"classic", "consumer"}[i/2%2])
	}
	for _, fleet := range fleets {
		go d.ledger.follow(fleet.child)
	}
	random := rand.New(rand.NewPCG(0, 0))
	for _, topic := range slices.Compact(read) {
		var firsts []message
		for partition := range dayPartitions {
			firsts = append(firsts, message{topic, partition, "first", eventValue(random)})
		}
		d.send(fleets[0], "produce", firsts, time.Now())
	}
	d.awaitDeliveries()
	d.streams = dayStreams(fleets[0], fleets[1])
	return d
}

// live runs the streams for a time, with a replay from a third of it on. It returns once every record has arrived.
func (d *day) live(length time.Duration) (replay time.Duration) {
	started := time.Now()
	var running sync.WaitGroup
	for _, s := range d.streams {
		running.Go(func() {
			for due := started.Add(s.gap()); due.Sub(started) < length; due = due.Add(s.gap()) {
				order, messages := s.next()
				time.Sleep(time.Until(due))
				d.send(s.fleet, order, messages, due)
			}
		})
	}
	time.Sleep(length / 3)
	replay = d.replay()
	running.Wait()
	d.awaitDeliveries()
	return replay
}

func (d *day) send(from fleet, order string, messages []message, due time.Time) {
	if order != "abort" {
		for _, m := range messages {
			for _, group := range d.groups[m.topic] {
				d.ledger.expect(group, m, order, due)
			}
		}
	}
	for _, m := range messages {
		if m.topic == profiles {
			d.profiles[m.partition] = append(d.profiles[m.partition], m)
		}
	}
	from.write(order, messages)
}

func (d *day) awaitDeliveries() {
	for _, groups := range d.groups {
		for _, group := range groups {
			d.ledger.await(group)
		}
	}
}

// fillArchive writes 1,000 records to each partition, about 50 MB in all.
func (d *day) fillArchive() {
	random := rand.New(rand.NewPCG(0, 1))
	for partition := range dayPartitions {
		for batch := range slices.Chunk(make([]h.Record, 1000), 25) {
			for i := range batch {
				m := message{archive, partition, fmt.Sprint("order-", len(d.history)), eventValue(random)}
				d.history = append(d.history, m)
				batch[i] = h.Record{Timestamp: time.Now().UnixMilli(), Key: []byte(m.key), Value: []byte(m.value)}
			}
			leader := d.topics[archive].leader(partition)
			write(leader, produceRequest(leader, partition, partition+1, h.NewBatch(batch...).Bytes()))
		}
	}
	h.Eventually(d.b, "the archive is replicated", func() bool { return sum(d.topics[archive].ends()) == int64(len(d.history)) })
}

// replay starts a process whose new group reads all of the archive, and gives how long that took.
func (d *day) replay() time.Duration {
	d.replays++
	group, ledger := fmt.Sprint("replay-", d.replays), newLedger(d.b)
	for _, m := range d.history {
		ledger.expect(group, m, "replay", time.Time{})
	}
	started, reader := time.Now(), d.b.librdkafkaFleet()
	defer reader.input.Close()
	reader.consume(archive, group, "consumer")
	go ledger.follow(reader.child)
	ledger.await(group)
	return time.Since(started)
}

// checkCompacted reads what is left of the profiles. The latest record of each key must be there, and some record from the
// given offsets on must be gone.
func (d *day) checkCompacted(from []int64) {
	removed := 0
	for partition, written := range d.profiles {
		left := make([]string, len(written))
		for _, batch := range d.topics[profiles].leader(partition).ReplicaLog(int32(partition), 0, int64(len(written))) {
			for _, record := range batch.Records {
				left[record.Offset] = string(record.Value)
			}
		}
		superseded := map[string]bool{}
		for offset, m := range slices.Backward(written) {
			if left[offset] != "" || !superseded[m.key] {
				h.Equal(d.b, fmt.Sprintf("%s-%d at offset %d", profiles, partition, offset), left[offset], m.value)
			} else if int64(offset) >= from[partition] {
				removed++
			}
			superseded[m.key] = true
		}
	}
	if removed == 0 {
		d.b.Fatal("no record of this run was compacted away; the cleaner wakes every 15 s")
	}
}
