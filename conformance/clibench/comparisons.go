package main

import (
	"bufio"
	"fmt"
	"hash/crc32"
	"io"
	"math/rand/v2"
	"slices"

	h "kelpie/conformance/harness"
)

const epoch = 1_700_000_000_000

// threeRecords gives each partition of a new topic three records, a second apart.
func threeRecords(b *bench, partitions int) *h.Topic {
	topic := b.cluster.NewTopic(b, partitions, nil)
	for partition := range int32(partitions) {
		write(topic, partition, h.At(epoch, epoch+1000, epoch+2000).Bytes())
	}
	return topic
}

// write uses acks=1, so that no broker waits for the disk.
func write(topic *h.Topic, partition int32, batch []byte) {
	request := topic.ProduceRequest(partition, batch)
	request.Acks = 1
	h.Code(topic.T, "Produce", topic.Produce(request).ErrorCode, nil)
}

func offsets(b *bench) (theirs, ours cost) {
	const partitions = 12
	topic, at := threeRecords(b, partitions), fmt.Sprint(epoch+500)
	theirs = b.measure(b.counting(partitions, `(?m):1$`), *tools, "get-offsets", "--bootstrap-server", b.address(), "--topic", topic.Name, "--time", at)
	ours = b.measure(b.counting(partitions, `"offset": 1,`), kelpie, "offsets", topic.Name, "-b", b.address(), "--at", at, "--json")
	return theirs, ours
}

func lag(b *bench) (theirs, ours cost) {
	group := threeRecords(b, *lagPartitions).NewGroup()
	group.Commit(slices.Repeat([]int64{1}, *lagPartitions)...)
	theirs = b.measure(b.counting(*lagPartitions, `\d+ +1 +3 +2 `), *tools, "consumer-groups", "--bootstrap-server", b.address(), "--describe", "--group", group.Name)
	ours = b.measure(b.counting(*lagPartitions, `"lag": 2,\s*"lag_seconds": [1-9]`), kelpie, "lag", group.Name, "-b", b.address(), "--json")
	return theirs, ours
}

// manyGroups has each group stand at offsets of its own, in one of a few topics.
func manyGroups(b *bench) (theirs, ours cost) {
	const topics, partitions, batches, perBatch = 10, 12, 50, 20
	random, batch := rand.New(rand.NewPCG(1, 2)), h.NewBatch(events(perBatch)...).Bytes()
	for range topics {
		topic := b.cluster.NewTopic(b, partitions, nil)
		for i := range int32(partitions * batches) {
			write(topic, i%partitions, batch)
		}
		group := topic.NewGroup()
		for number := range *groups / topics {
			offsets := make([]int64, partitions)
			for i := range offsets {
				offsets[i] = random.Int64N(batches * perBatch)
			}
			// There is one broker, so one connection reaches every coordinator.
			group.Name = fmt.Sprint("many-", topic.Name, "-", number)
			group.Commit(offsets...)
		}
	}
	rows := *groups / topics * topics * partitions
	theirs = b.measure(b.counting(rows, `(?m)^many-`), *tools, "consumer-groups", "--bootstrap-server", b.address(), "--describe", "--all-groups")
	ours = b.measure(b.counting(rows, `"lag_seconds": [1-9]`), kelpie, "lag", "many-*", "-b", b.address(), "--json")
	return theirs, ours
}

// digest stands for a set of lines, in any order.
type digest struct{ lines, checksums uint64 }

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

func (d *digest) add(line []byte, times int) {
	d.lines += uint64(times)
	d.checksums += uint64(times) * uint64(crc32.Checksum(line, castagnoli))
}

func replay(b *bench) (theirs, ours cost) {
	const batchBytes = 256 << 10
	records, batches := events(max(batchBytes / *valueBytes, 1)), *replayMiB<<20/batchBytes
	topic, batch := b.cluster.NewTopic(b, *replayPartitions, nil), h.NewBatch(records...).Compressed(h.Codecs[*codec]).Bytes()
	for i := range batches {
		write(topic, int32(i%*replayPartitions), batch)
	}
	var want digest
	for _, record := range records {
		want.add(record.Value, batches)
	}
	check := func(output io.Reader) {
		var got digest
		lines := bufio.NewScanner(output)
		lines.Buffer(make([]byte, 1<<20), 1<<20)
		for lines.Scan() {
			got.add(lines.Bytes(), 1)
		}
		h.Equal(b, "the values", got, want)
	}
	theirs = b.measure(check, "kcat", "-C", "-b", b.address(), "-t", topic.Name, "-o", "beginning", "-e", "-q")
	ours = b.measure(check, kelpie, "replay", topic.Name, "-b", b.address(), "--from", fmt.Sprint(epoch), "--until", "now")
	return theirs, ours
}

// events makes JSON-like records that compress about as well as real ones.
func events(count int) []h.Record {
	random, records := rand.New(rand.NewPCG(1, 2)), make([]h.Record, count)
	for i := range records {
		var value []byte
		for len(value) < *valueBytes {
			value = fmt.Appendf(value, `{"order":%d,"user":"u%06d","state":"shipped"}`, random.Int64N(1e12), random.IntN(1e6))
		}
		records[i] = h.Record{Timestamp: epoch, Value: value[:*valueBytes]}
	}
	return records
}
