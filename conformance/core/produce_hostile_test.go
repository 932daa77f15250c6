package core

import (
	"encoding/binary"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	h "kelpie/conformance/harness"
)

func TestNullRecordsAreRefused(t *testing.T) {
	t.Parallel()
	h.SkipOnKafka(t, "it never answers the request")
	oneOf(t, "error", refused(t, nil, nil), kerr.InvalidRecord, kerr.CorruptMessage)
}

func TestWrongOffsetDeltasInAPlainBatchAreRefused(t *testing.T) {
	t.Parallel()
	for name, deltas := range map[string][3]int32{
		"repeated": {0, 0, 2}, "backwards": {2, 1, 0}, "beyond the batch": {0, 7, 2}, "negative": {-1, 1, 2},
	} {
		t.Run(name, func(t *testing.T) {
			topic := cluster.NewTopic(t, 1, nil)
			batch := handMade(kmsg.Record{OffsetDelta: deltas[0]}, kmsg.Record{OffsetDelta: deltas[1]}, kmsg.Record{OffsetDelta: deltas[2]})
			h.Code(t, "error", send(topic, batch).ErrorCode, h.Differs(nil, kerr.InvalidRecord))
			h.Equal(t, "latest", topic.Ask(h.Latest).Offset, h.Differs[int64](3, 0))
		})
	}
}

// The broker may store a bomb or refuse it. This measures the whole process, so it does not run in parallel.
func TestACompressionBombTakesLittleMemory(t *testing.T) {
	const inflated = 512 << 20
	bomb := h.NewBatch(h.Record{Timestamp: 100, Value: make([]byte, inflated)}, h.Record{Timestamp: 200})
	claim := h.At(100).Compressed(kgo.CodecSnappy).Header
	claim.Records = binary.AppendUvarint(nil, 1<<31-1)
	bombs := map[string][]byte{"a snappy block that only claims to be large": h.Seal(claim.AppendTo(nil))}
	for _, name := range []string{"gzip", "lz4", "zstd"} {
		bombs[name] = bomb.Compressed(h.Codecs[name]).Bytes()
	}
	for _, storedAs := range []string{"producer", "uncompressed"} {
		for name, records := range bombs {
			t.Run(name+", stored as "+storedAs, func(t *testing.T) {
				if storedAs != "producer" {
					h.SkipOnKafka(t, "it inflates the whole batch to store it in another codec")
				}
				topic := cluster.NewTopic(t, 1, h.Props{"compression.type": storedAs, "max.message.bytes": "4000000"})
				before := cluster.Node(1).PeakMemory(t)
				if send(topic, records).ErrorCode != 0 {
					h.Equal(t, "latest after a refusal", topic.Ask(h.Latest).Offset, 0)
				} else if !h.IsKafka() { // Kafka's lookup reads whole records.
					h.Equal(t, "the record behind the bomb", topic.Ask(200), found(1, 200))
				}
				if growth := cluster.Node(1).PeakMemory(t) - before; growth > inflated/4 {
					t.Errorf("the broker grew by %d MiB", growth>>20)
				}
				h.Code(t, "the next batch", send(topic, h.At(300).Bytes()).ErrorCode, nil)
			})
		}
	}
}
