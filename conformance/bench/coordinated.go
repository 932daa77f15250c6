package main

import (
	"slices"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	h "kelpie/conformance/harness"
)

// The log of readCommitted: each transaction is ten batches of one record, and a marker.
const (
	transactions = 1000
	txnOffsets   = 10 + 1
)

// aborted says whether an offset of that log belongs to an aborted transaction.
func aborted(offset int64) bool { return offset/txnOffsets%10 == 9 }

// readCommitted is fetchSmall at read_committed, over a log in which one transaction in ten aborted.
func readCommitted(b *bench) []figure {
	const end = transactions * txnOffsets
	topic, producer := b.cluster.NewTopic(b, 1, nil), b.cluster.NewTxnProducer(b, h.TxnV2)
	encoded := events(1, kib, kgo.CodecNone)
	batches := slices.Repeat(h.Batches(b, encoded), txnOffsets-1)
	for first := int64(0); first < end; first += txnOffsets {
		producer.Append(topic, 0, batches...)
		if aborted(first) {
			producer.Abort()
		} else {
			producer.Commit()
		}
	}
	cost := drive(b.node.PID(), *warmUp, clients(32, func() func() int {
		r, request := newReader(topic), topic.FetchRequest(h.FetchPartition(0, 0))
		wanted := &request.Topics[0].Partitions[0]
		request.IsolationLevel, wanted.PartitionMaxBytes = h.ReadCommitted, int32(len(encoded))
		return func() int {
			answer := r.fetch(request).Topics[0].Partitions[0]
			next := r.advance(answer, wanted.FetchOffset)
			if next != wanted.FetchOffset+1 || !listsAborts(answer, producer.ID, wanted.FetchOffset) {
				b.Fatal("the fetch at", wanted.FetchOffset, "ended at", next, "and lists as aborted", answer.AbortedTransactions)
			}
			wanted.FetchOffset = next % end
			return 1
		}
	}))
	return []figure{
		{unit: "CPU µs/fetch", value: cost.cpu, goal: 3},
		{unit: "wall µs/fetch", value: cost.wall},
	}
}

// listsAborts says whether an answer lists the offset's transaction if that aborted. Beyond it, a broker may list
// only aborted transactions that come later.
func listsAborts(answer kmsg.FetchResponseTopicPartition, producerID, offset int64) bool {
	own, listed := offset-offset%txnOffsets, false
	for _, entry := range answer.AbortedTransactions {
		if first := entry.FirstOffset; entry.ProducerID != producerID || first < own || first%txnOffsets != 0 || !aborted(first) {
			return false
		}
		listed = listed || entry.FirstOffset == own
	}
	return listed == aborted(offset)
}

// offsetCommit has the one member of each of 100 groups commit four partitions a request.
func offsetCommit(b *bench) []figure {
	const partitions = 4
	topic, latest := b.cluster.NewTopic(b, partitions, nil), map[*h.Group][]int64{}
	cost := drive(b.node.PID(), *warmUp, clients(100, func() func() int {
		group, offsets := topic.NewGroup(), make([]int64, partitions)
		group.Join()
		latest[group] = offsets
		return func() int {
			for i := range offsets {
				offsets[i] += int64(i + 1)
			}
			group.Commit(offsets...)
			return 1
		}
	}))
	for group, offsets := range latest {
		h.Equal(b, "committed offsets", group.Offsets(partitions), offsets)
	}
	return []figure{
		{unit: "CPU µs/commit", value: cost.cpu, goal: 2},
		{unit: "wall µs/commit", value: cost.wall},
	}
}
