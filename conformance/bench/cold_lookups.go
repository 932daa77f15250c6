package main

import (
	"math/rand/v2"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	h "kelpie/conformance/harness"
)

// coldLookup has 16 clients look up 16,000 times among ten million 100-byte records on disk, no two in the same batch.
func coldLookup(b *bench) []figure { return coldLookups(b, kgo.CodecNone) }

// coldLookupZstd is coldLookup in compressed batches.
func coldLookupZstd(b *bench) []figure { return coldLookups(b, kgo.CodecZstd) }

func coldLookups(b *bench, codec h.Codec) []figure {
	topic, practice := newUnsearched(b, 8, 8000, codec), newUnsearched(b, 1, 2000, codec).Topic
	randomLookups(b, practice, 2000*searchedRecords) // to warm a JVM up
	before := b.cpuTime()
	latencies := topic.lookUpAll()
	return []figure{
		{unit: "CPU µs/lookup", value: micros(b.cpuTime()-before) / float64(len(latencies)), goal: 3},
		{unit: "p99 µs", value: percentile(latencies, 0.99), goal: 3},
	}
}

// The batches that are searched have so many records of 100 bytes.
const searchedRecords = 150

// unsearched is a topic that is on the disk alone, and the records to look up in it, in random order.
type unsearched struct {
	*h.Topic
	targets []target
	taken   atomic.Int64
}

type target struct {
	partition int32
	offset    int64
}

// newUnsearched picks a record in every fourth batch, so that no lookup needs a page that another did.
func newUnsearched(b *bench, partitions, batches int, codec h.Codec) *unsearched {
	const count, stride = searchedRecords, 4
	u, random := &unsearched{Topic: b.cluster.NewTopic(b, partitions, nil)}, rand.New(rand.NewPCG(3, 4))
	fill(u.Topic, partitions, batches, events(count, 100, codec), count)
	evict(b, u.Topic)
	for partition := range int32(partitions) {
		for batch := int64(0); batch < int64(batches); batch += stride {
			u.targets = append(u.targets, target{partition, batch*count + random.Int64N(count)})
		}
	}
	random.Shuffle(len(u.targets), func(i, j int) { u.targets[i], u.targets[j] = u.targets[j], u.targets[i] })
	return u
}

// lookUp finds the next record by its time, if any is left, and says how many microseconds that took.
func (u *unsearched) lookUp(own *h.Topic) (latency float64, ok bool) {
	next := int(u.taken.Add(1)) - 1
	if next >= len(u.targets) {
		return 0, false
	}
	wanted, started := u.targets[next], time.Now()
	got := own.ListOffsets(own.ListOffsetsRequest(wanted.partition, epoch+wanted.offset))
	if got.ErrorCode != 0 || got.Offset != wanted.offset || got.Timestamp != epoch+wanted.offset {
		u.T.Fatal("the lookup of offset", wanted.offset, "gave", got)
	}
	return micros(time.Since(started)), true
}

// lookUpAll has 16 clients look up what is left, and gives each lookup's latency.
func (u *unsearched) lookUpAll() []float64 {
	var latencies [16][]float64
	var running sync.WaitGroup
	for client := range latencies {
		own := u.On(1)
		running.Go(func() {
			for latency, ok := u.lookUp(own); ok; latency, ok = u.lookUp(own) {
				latencies[client] = append(latencies[client], latency)
			}
		})
	}
	running.Wait()
	return slices.Concat(latencies[:]...)
}
