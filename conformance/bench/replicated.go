package main

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	h "kelpie/conformance/harness"
)

var (
	threeVoters = h.Options{Brokers: 3, Controllers: 3}
	threeRacks  = h.Options{
		Brokers: 3, Controllers: 3,
		Props:     h.Props{"replica.selector.class": "org.apache.kafka.common.replica.RackAwareReplicaSelector"},
		Configure: func(node *h.Node) { node.Props["broker.rack"] = rack(node.ID) },
	}
)

func rack(node int32) string { return fmt.Sprint("rack-", node) }

// ledBy makes a topic on all three nodes, of which two must have a write.
func ledBy(b *bench, leader int32, partitions int) *h.Topic {
	replicas := []int32{leader, leader%3 + 1, (leader+1)%3 + 1}
	return b.cluster.NewTopicOn(b, replicas, partitions, h.Props{"min.insync.replicas": "2"})
}

// checkInSync keeps a broker from winning by copying to fewer replicas.
func checkInSync(topic *h.Topic) {
	request := &kmsg.MetadataRequest{Version: 12, Topics: []kmsg.MetadataRequestTopic{{Topic: &topic.Name}}}
	for _, partition := range h.Call[*kmsg.MetadataResponse](topic.T, topic.Conn, request).Topics[0].Partitions {
		h.Equal(topic.T, "replicas in sync", len(partition.ISR), 3)
	}
}

// replicatedProduce has six producers, two at each node, take turns to write with acks=all. Each sends a batch of
// sixteen 100-byte records to each of four partitions every 15 ms.
func replicatedProduce(b *bench) []figure {
	const producers, partitions, count = 6, 4, 16
	topics := []*h.Topic{ledBy(b, 1, partitions), ledBy(b, 2, partitions), ledBy(b, 3, partitions)}
	l, usual := &live{b: b, interval: 15 * time.Millisecond / producers}, events(count, 100, kgo.CodecNone)
	var steps []func() int
	for turn := range int64(producers) {
		own := topics[turn%3].On(int32(turn%3 + 1))
		steps = append(steps, func() int {
			batch, turns := usual, int(l.await(turn)+producers-1)/producers
			if turns > 1 {
				batch = events(turns*count, 100, kgo.CodecNone)
			}
			request := produceRequest(own, 0, partitions, batch)
			request.Acks = -1
			write(own, request)
			for range turns {
				l.arrived(turn)
				turn += producers
			}
			return 1
		})
	}
	l.start(steps)
	latencies, cpu := l.steady()
	for _, topic := range topics {
		checkInSync(topic)
	}
	return []figure{
		{unit: "CPU ns/record", value: 1000 * cpu / (partitions * count), goal: 2},
		{unit: "p50 µs", value: percentile(latencies, 0.5)},
		{unit: "p99 µs", value: percentile(latencies, 0.99), goal: 1},
	}
}

// clusterIdle leaves alone 3,000 partitions that hold a record each. It measures for three windows, since much of
// the cost is in tasks that run every few seconds.
func clusterIdle(b *bench) []figure {
	const each = 1000
	topics := []*h.Topic{ledBy(b, 1, each), ledBy(b, 2, each), ledBy(b, 3, each)}
	for _, topic := range topics {
		fill(topic, each, 1, events(1, 100, kgo.CodecNone), 1)
		for partition := range int32(each) {
			h.Eventually(b, "the record is replicated", func() bool {
				return topic.ListOffsets(topic.ListOffsetsRequest(partition, h.Latest)).Offset == 1
			})
		}
	}
	// The writes leave work behind, such as each replica's checkpoint, which takes longer than a native broker's warm-up.
	time.Sleep(max(*warmUp, 45*time.Second))
	before, started := b.cpuTime(), time.Now()
	time.Sleep(3 * *window)
	cpu := micros(b.cpuTime()-before) / time.Since(started).Seconds()
	for _, topic := range topics {
		checkInSync(topic)
	}
	return []figure{{unit: "CPU µs/s", value: cpu, goal: 10}}
}

// followerDelivery has one consumer wait on the follower in its rack. A follower that learns of the high watermark only
// with the next record is as slow as the stream is sparse, so one rate alone would decide the ratio.
func followerDelivery(b *bench) (figures []figure) {
	for _, interval := range []time.Duration{20 * time.Millisecond, 2 * time.Millisecond} {
		latencies := throughFollower(b, interval)
		figures = append(figures,
			figure{unit: fmt.Sprint("p50 µs, every ", interval), value: percentile(latencies, 0.5), goal: 2},
			figure{unit: fmt.Sprint("p99 µs, every ", interval), value: percentile(latencies, 0.99)})
	}
	return figures
}

func throughFollower(b *bench, interval time.Duration) (latencies []float64) {
	const follower = 2
	topic := ledBy(b, 1, 1)
	request := topic.FetchRequest(h.FetchPartition(0, 0))
	request.Rack = rack(follower)
	h.Eventually(b, "the leader sends the consumer to its rack", func() bool {
		return topic.Fetch(request).Topics[0].Partitions[0].PreferredReadReplica == follower
	})
	near := topic.On(follower)
	h.Eventually(b, "the follower serves", func() bool { return near.Fetch(request).Topics[0].Partitions[0].ErrorCode == 0 })
	l := &live{b: b, interval: interval}
	l.start([]func() int{l.consumer(&reader{Topic: near}, 1, request.Rack), l.producer(topic)})
	latencies, _ = l.steady()
	checkInSync(topic)
	return latencies
}

// failover kills a partition's leader, and gives the median time until a write with acks=all succeeds again.
// It has no warm-up, because a restarted JVM loses it and timeouts decide the figure.
func failover(b *bench) []figure {
	var broker, controller []float64
	for range *kills {
		broker = append(broker, outage(b, b.node.DescribeQuorum(b).LeaderID%3+1, false))
		controller = append(controller, outage(b, b.node.DescribeQuorum(b).LeaderID, true))
	}
	return []figure{
		{unit: "ms, a broker", value: percentile(broker, 0.5), goal: 3},
		{unit: "ms, the controller too", value: percentile(controller, 0.5), goal: 3},
	}
}

// outage leaves the cluster whole again.
func outage(b *bench, victim int32, isController bool) (milliseconds float64) {
	topic := ledBy(b, victim, 1)
	topic.Append(0, h.At(epoch))
	survivors := []*h.Topic{topic.On(victim%3 + 1), topic.On((victim+1)%3 + 1)}
	time.Sleep(rand.N(2 * time.Second)) // Any moment between two heartbeats.
	h.Equal(b, "the victim is the active controller", b.node.DescribeQuorum(b).LeaderID == victim, isController)

	started := time.Now()
	b.cluster.Node(victim).Kill()
	successor := firstToAccept(survivors)
	milliseconds = micros(time.Since(started)) / 1000

	h.Equal(b, "the new leader's records", h.Offsets(b, successor.Read(0, 0).RecordBatches), []int64{0, 1})
	h.Must(b, b.cluster.Node(victim).Start())
	successor.AwaitISR(0, 1, 2, 3)
	return milliseconds
}

// firstToAccept offers a write to each node every 5 ms, so that no client's back-off is in the figure.
func firstToAccept(nodes []*h.Topic) *h.Topic {
	accepts := func(node *h.Topic) bool {
		code := node.Produce(node.ProduceRequest(0, h.At(epoch).Bytes())).ErrorCode
		if code != kerr.NotLeaderForPartition.Code {
			h.Must(node.T, kerr.ErrorForCode(code))
		}
		return code == 0
	}
	for deadline := time.Now().Add(time.Minute); time.Now().Before(deadline); time.Sleep(5 * time.Millisecond) {
		if i := slices.IndexFunc(nodes, accepts); i >= 0 {
			return nodes[i]
		}
	}
	nodes[0].T.Fatal("no node took the partition over")
	return nil
}
