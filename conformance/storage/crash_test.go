package storage

import (
	"flag"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	h "kelpie/conformance/harness"
)

var seed = flag.Uint64("seed", 1, "chooses the moments of the crashes")

// writer is an idempotent producer that deletes its older records as it goes. Its nth batch holds one record,
// which belongs at offset n and has the timestamp first+n.
type writer struct {
	topic           *h.Topic
	producer, first int64
	written         int64 // the acknowledged end of the log
	deleted         int64 // the acknowledged start of the log
	doomed          int64 // the start that was last asked for
}

const (
	deleteEvery = 16
	keepAtLeast = 40 // More than a segment's worth.
)

func newWriter(topic *h.Topic) *writer {
	return &writer{topic: topic, producer: newProducer(topic), first: ago(time.Hour)}
}

// next is the first batch that has not been acknowledged.
func (w *writer) next() h.Batch {
	return sized(40*kib, w.first+w.written).From(w.producer, 0, int32(w.written))
}

// step writes one batch, and sometimes deletes. It says whether the connection still stands.
func (w *writer) step() bool {
	t := w.topic.T
	response, err := w.topic.Conn.Call(w.topic.ProduceRequest(0, w.next().Bytes()))
	if err != nil {
		return false
	}
	answer := response.(*kmsg.ProduceResponse).Topics[0].Partitions[0]
	h.Must(t, kerr.ErrorForCode(answer.ErrorCode))
	h.Equal(t, "the batch's offset", answer.BaseOffset, w.written)
	w.written++
	start := w.written - keepAtLeast
	if start <= 0 || start%deleteEvery != 0 {
		return true
	}
	w.doomed = start
	if response, err = w.topic.Conn.Call(w.topic.DeleteRecordsRequest(0, start)); err != nil {
		return false
	}
	h.Must(t, kerr.ErrorForCode(response.(*kmsg.DeleteRecordsResponse).Topics[0].Partitions[0].ErrorCode))
	w.deleted = start
	return true
}

// check holds the log against what was acknowledged. The one request that was not may have taken effect or not.
func (w *writer) check() {
	t := w.topic.T
	start, end := w.topic.Ask(h.Earliest).Offset, w.topic.Ask(h.Latest).Offset
	if end < w.written || end > w.written+1 {
		t.Fatalf("the log ends at %d, and %d batches were acknowledged", end, w.written)
	}
	// On Kafka, a crash may bring deleted records back.
	if start < h.Differs(0, w.deleted) || start > w.doomed {
		t.Fatalf("the log starts at %d, and deletion up to %d was acknowledged", start, w.deleted)
	}
	var want []h.Listed
	for offset := start; offset < end; offset++ {
		want = append(want, found(offset, w.first+offset))
		h.Equal(t, "a lookup", w.topic.Ask(w.first+offset), found(offset, w.first+offset))
	}
	h.Equal(t, "records", timesFrom(w.topic, start), want)
}

func TestWhatWasAcknowledgedHoldsThroughCrashesAtAnyMoment(t *testing.T) {
	const rounds, budget = 25, 30 * time.Second
	node, random := cluster.Node(1), rand.New(rand.NewPCG(*seed, 0))
	writer := newWriter(cluster.NewTopic(t, 1, nil))
	for round, began := 0, time.Now(); round < rounds && time.Since(began) < budget; round++ {
		killed := make(chan struct{})
		time.AfterFunc(time.Duration(random.Int64N(int64(400*time.Millisecond))), func() { node.Kill(); close(killed) })
		for writer.step() {
		}
		<-killed
		h.Must(t, node.Start())
		writer.topic = writer.topic.On(1)
		writer.topic.AwaitLeader(0)
		writer.check()
	}
	t.Logf("%d batches were written and %d deleted", writer.written, writer.deleted)
}
