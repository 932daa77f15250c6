package core

import (
	"bytes"
	"context"
	"crypto/tls"
	"encoding/binary"
	"io"
	"maps"
	"math"
	"net"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	h "kelpie/conformance/harness"
)

// A habit is what an unruly client does with one connection. It returns when that has ended.
type habit func(ctx context.Context, conn net.Conn)

// everySecond does one thing a second, until that fails.
func everySecond(ctx context.Context, step func() error) {
	for step() == nil && ctx.Err() == nil {
		select {
		case <-ctx.Done():
		case <-time.After(time.Second):
		}
	}
}

// trickles announces a Produce of some size, sends the start of it at once, and then a byte a second.
func trickles(size, atOnce int) habit {
	start := slices.Concat(binary.BigEndian.AppendUint32(nil, uint32(size)), requestHeader(kmsg.Produce, 3), make([]byte, atOnce))
	return func(ctx context.Context, conn net.Conn) {
		_, _ = conn.Write(start)
		everySecond(ctx, func() error { _, err := conn.Write([]byte{0}); return err })
	}
}

// asks sends a request several times over, which is more than the sockets can hold the answers to, and then goes on.
func asks(request kmsg.Request, then habit) habit {
	frames := bytes.Repeat(encode(request, 1), 4)
	return func(ctx context.Context, conn net.Conn) {
		_, _ = conn.Write(frames)
		then(ctx, conn)
	}
}

func neverReads(ctx context.Context, _ net.Conn) { <-ctx.Done() }

func readsAByteASecond(ctx context.Context, conn net.Conn) {
	everySecond(ctx, func() error { _, err := conn.Read(make([]byte, 1)); return err })
}

// vanishes closes in the middle of a response. With bytes unread, that resets the connection.
func vanishes(_ context.Context, conn net.Conn) { _, _ = io.CopyN(io.Discard, conn, 100*kib) }

// crowd keeps so many clients of a habit at the node until the context ends. One that is dropped comes back.
// It returns when they have all connected, and counts their connections.
func crowd(ctx context.Context, done *sync.WaitGroup, connections *atomic.Int64, count int, addr string, config *tls.Config, habit habit) {
	var arrived sync.WaitGroup
	for range count {
		arrived.Add(1)
		arrive := sync.OnceFunc(arrived.Done)
		done.Go(func() {
			defer arrive()
			everySecond(ctx, func() error {
				socket, err := net.Dial("tcp", addr)
				if err != nil {
					return err
				}
				defer socket.Close()
				defer context.AfterFunc(ctx, func() { socket.Close() })()
				conn := socket
				if config != nil {
					conn = tls.Client(socket, config)
				}
				connections.Add(1)
				arrive()
				habit(ctx, conn)
				return nil
			})
		})
	}
	arrived.Wait()
}

func filler(size int) h.Batch { return h.NewBatch(h.Record{Timestamp: 100, Value: make([]byte, size)}) }

// stocked makes a topic with the same batches in each partition, and a request for 2 GiB from every one.
func stocked(t *testing.T, own *h.Cluster, partitions, batches, size int) (*h.Topic, *kmsg.FetchRequest) {
	topic, records := own.NewTopic(t, partitions, nil), filler(size).Bytes()
	var wanted []kmsg.FetchRequestTopicPartition
	for partition := range int32(partitions) {
		for range batches {
			request := topic.ProduceRequest(partition, records)
			request.Acks = 1
			h.Code(t, "stocking", topic.Produce(request).ErrorCode, nil)
		}
		wanted = append(wanted, h.FetchPartition(partition, 0))
		wanted[partition].PartitionMaxBytes = math.MaxInt32
	}
	request := topic.FetchRequest(wanted...)
	request.MaxBytes = math.MaxInt32
	return topic, request
}

// This measures time and memory, so it does not run in parallel.
func TestUnrulyClientsNeitherExhaustTheNodeNorStarveTheOthers(t *testing.T) {
	h.SkipOnKafka(t, "it allocates every request at the size that is announced, and runs out of heap")
	const memoryCap, defaultBudgets = 512 << 20, (768 + 100) << 20 // queued.max.bytes and one more request
	t.Run("without a cap", func(t *testing.T) { amongUnrulyClients(t, func(*h.Node) {}, defaultBudgets) })
	t.Run("under a cap of 512 MiB", func(t *testing.T) { amongUnrulyClients(t, h.MemoryCap(t, memoryCap), memoryCap*3/4) })
}

func amongUnrulyClients(t *testing.T, confine func(*h.Node), maxMemory int) {
	// The first is long enough for those who are dropped to come back. The second is half of connections.max.stall.ms.
	const duration, patience = 4 * time.Second, 15 * time.Second
	authority := h.NewAuthority()
	own := h.StartCluster(t, h.Options{Configure: func(node *h.Node) {
		maps.Copy(node.Props, node.PEMStores(authority))
		node.AddListener("SSL", "SSL")
		confine(node)
	}})
	node, config := own.Node(1), authority.ClientConfig(nil)
	small, copied := stocked(t, own, 400, 1, 30*kib)
	_, fromFiles := stocked(t, own, 4, 4, 1000*kib)
	live := own.NewTopic(t, 1, nil)
	secure := *live
	conn, err := h.Dial(node.ListenerAddr("SSL"))
	h.Must(t, err)
	defer conn.Close()
	conn.StartTLS(config)
	secure.Conn = conn

	var done sync.WaitGroup
	var connections atomic.Int64
	ctx, disperse := context.WithCancel(t.Context())
	defer done.Wait()
	defer disperse()
	// Together they would hold over 3 GiB.
	for _, habit := range []habit{
		trickles(100, 0), trickles(100<<20, 0), trickles(100<<20, 40<<20), trickles(1<<20, 1000*kib),
		asks(copied, neverReads), asks(copied, readsAByteASecond), asks(copied, vanishes),
		asks(fromFiles, neverReads), asks(fromFiles, readsAByteASecond), asks(fromFiles, vanishes),
	} {
		crowd(ctx, &done, &connections, 40, node.Addr, nil, habit)
		crowd(ctx, &done, &connections, 10, node.ListenerAddr("SSL"), config, habit)
	}

	var slowest time.Duration
	served := func(what string, work func()) {
		start := time.Now()
		work()
		if slowest = max(slowest, time.Since(start)); slowest > patience {
			t.Fatalf("%s took %v", what, slowest)
		}
	}
	// Each of these is too large for what a connection may hold without asking.
	batch, offset := filler(500*kib), int64(0)
	for start := time.Now(); offset < 2 || time.Since(start) < duration; offset++ {
		client := []*h.Topic{live, &secure}[offset%2]
		served("a produce", func() { client.Append(0, batch) })
		served("a fetch of it", func() { h.Equal(t, "offsets", h.Offsets(t, client.Read(0, offset).RecordBatches), []int64{offset}) })
		served("a fetch of many partitions", func() {
			for _, answer := range small.Fetch(copied).Topics[0].Partitions[:8] {
				h.Equal(t, "offsets", h.Offsets(t, answer.RecordBatches), []int64{0})
			}
		})
	}

	peak := node.PeakMemory(t)
	t.Logf("%d unruly connections, %d rounds, the slowest answer in %v, %d MiB at the peak", connections.Load(), offset, slowest, peak>>20)
	if peak > maxMemory {
		t.Errorf("the node held %d MiB, and may hold %d", peak>>20, maxMemory>>20)
	}
	disperse()
	h.Eventually(t, "all of the memory is given back, so that one answer has every partition", func() bool {
		return !slices.ContainsFunc(small.Fetch(copied).Topics[0].Partitions,
			func(answer kmsg.FetchResponseTopicPartition) bool { return len(answer.RecordBatches) == 0 })
	})
}
