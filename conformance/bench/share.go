package main

import (
	"context"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	h "kelpie/conformance/harness"
)

const (
	shareGroupID    = "workers"
	shareMembers    = 50
	sharePartitions = 4
	shareBatch      = 100 // records
)

// shareGroup has 50 share consumers accept what one producer writes to 4 partitions, a batch to each every 10 ms.
func shareGroup(b *bench) []figure {
	topic := b.cluster.NewTopic(b, sharePartitions, nil)
	members := joinShareGroup(b, topic)

	var written int64 // to each partition
	request, tick := produceRequest(topic, 0, sharePartitions, events(shareBatch, 100, kgo.CodecNone)), time.Tick(10*time.Millisecond)
	stopWriting := loop([]func() int{func() int {
		<-tick
		write(topic, request)
		return shareBatch
	}}, func(records int) { written += int64(records) })

	var delivered deliveries
	var steps []func() int
	for _, member := range members {
		steps = append(steps, func() int { return delivered.accept(b, member) })
	}
	cost := drive(b.node.PID(), *warmUp, steps)
	stopWriting()

	stopReading := loop(steps, func(int) {})
	h.Eventually(b, "every record has been delivered", func() bool { return delivered.total() == sharePartitions*written })
	stopReading()
	for _, member := range members {
		h.Must(b, member.FlushAcks(context.Background()))
	}
	awaitNoShareLag(b, topic)
	return []figure{{unit: "CPU ns/record", value: 1000 * cost.cpu, goal: 3}}
}

// joinShareGroup returns once every member has been assigned something.
func joinShareGroup(b *bench, topic *h.Topic) (members []*kgo.Client) {
	h.Code(b, "starting at the earliest offset", h.Call[*kmsg.IncrementalAlterConfigsResponse](b, topic.Conn, &kmsg.IncrementalAlterConfigsRequest{
		Version: 1, Resources: []kmsg.IncrementalAlterConfigsRequestResource{{
			ResourceType: kmsg.ConfigResourceTypeGroupConfig, ResourceName: shareGroupID,
			Configs: []kmsg.IncrementalAlterConfigsRequestResourceConfig{{Name: "share.auto.offset.reset", Value: new("earliest")}},
		}},
	}).Resources[0].ErrorCode, nil)
	for range shareMembers {
		member, err := kgo.NewClient(
			kgo.SeedBrokers(b.node.Addr), kgo.ConsumeTopics(topic.Name), kgo.ShareGroup(shareGroupID), kgo.DisableClientMetrics(),
			kgo.ShareMaxRecords(shareBatch), kgo.FetchMaxWait(500*time.Millisecond), // The wait is the Java client's.
			kgo.ShareAckCallback(func(_ *kgo.Client, results kgo.ShareAckResults) { h.Must(b, results.Error()) }),
		)
		h.Must(b, err)
		b.Cleanup(func() { go member.Close() }) // A failure may come from its callback, which Close waits for.
		members = append(members, member)
	}
	coordinator := b.cluster.Coordinator(b, h.GroupKey, shareGroupID)
	describe := &kmsg.ShareGroupDescribeRequest{Version: 1, GroupIDs: []string{shareGroupID}}
	h.Eventually(b, "every member has a partition", func() bool {
		group, assigned := h.Coordinate(coordinator, describe, func(r *kmsg.ShareGroupDescribeResponse) int16 { return r.Groups[0].ErrorCode }).Groups[0], 0
		for _, member := range group.Members {
			if member.MemberEpoch == group.GroupEpoch && len(member.Assignment.TopicPartitions) > 0 {
				assigned++
			}
		}
		return assigned == shareMembers
	})
	return members
}

// deliveries are the offsets that the members have been given.
type deliveries struct {
	mutex sync.Mutex
	seen  [sharePartitions][]bool
	count int64
}

// accept polls once and accepts what comes, which no member may have had before.
func (d *deliveries) accept(b *bench, member *kgo.Client) int {
	ctx, cancel := context.WithTimeout(context.Background(), time.Second)
	defer cancel()
	fetches := member.PollFetches(ctx)
	if err := fetches.Err(); err != ctx.Err() {
		h.Must(b, err)
	}
	d.mutex.Lock()
	defer d.mutex.Unlock()
	for record := range fetches.RecordsAll() {
		seen := &d.seen[record.Partition]
		for int64(len(*seen)) <= record.Offset {
			*seen = append(*seen, false)
		}
		if (*seen)[record.Offset] {
			b.Fatal("offset", record.Offset, "of partition", record.Partition, "was delivered twice")
		}
		(*seen)[record.Offset] = true
		d.count++
		record.Ack(kgo.AckAccept)
	}
	return fetches.NumRecords()
}

func (d *deliveries) total() int64 {
	d.mutex.Lock()
	defer d.mutex.Unlock()
	return d.count
}

// awaitNoShareLag waits until the broker has stored every record as finished.
func awaitNoShareLag(b *bench, topic *h.Topic) {
	coordinator := b.cluster.Coordinator(b, h.GroupKey, shareGroupID)
	for partition := range int32(sharePartitions) {
		request := &kmsg.DescribeShareGroupOffsetsRequest{Version: 1, Groups: []kmsg.DescribeShareGroupOffsetsRequestGroup{{
			GroupID: shareGroupID, Topics: []kmsg.DescribeShareGroupOffsetsRequestGroupTopic{{Topic: topic.Name, Partitions: []int32{partition}}},
		}}}
		h.Eventually(b, "every record is acknowledged", func() bool {
			described := h.Coordinate(coordinator, request, func(r *kmsg.DescribeShareGroupOffsetsResponse) int16 { return r.Groups[0].ErrorCode })
			position := described.Groups[0].Topics[0].Partitions[0]
			return position.ErrorCode == 0 && position.Lag == 0
		})
	}
}
