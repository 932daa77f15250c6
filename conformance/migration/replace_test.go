package migration

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	h "kelpie/conformance/harness"
)

const loadPartitions = 3

func TestBrokersAreReplacedOneAtATimeUnderLoadAndPutBack(t *testing.T) {
	cluster := kafka44.startApart(t, h.Options{Brokers: 3, Props: h.Props{"transaction.state.log.min.isr": "2"}})
	topic := cluster.NewTopic(t, loadPartitions, h.Props{"min.insync.replicas": "2", "segment.bytes": fmt.Sprint(segmentBytes)})
	topic.Reassign(1, 2, 3, 1)
	topic.Reassign(2, 3, 1, 2)
	l := startLoad(t, topic)
	l.awaitProgress()
	for _, use := range []func(*h.Node){useKelpie, kafka44.takeBack} {
		for _, node := range cluster.Nodes {
			node.Stop()
			l.awaitProgress()
			use(node)
			t.Logf("node %d starts as %s", node.ID, node.Command)
			h.Must(t, node.Start())
			rebalance(t, cluster)
			l.awaitProgress()
		}
	}
	l.finish(topic)
}

// finish stops the load, and checks that the group, a new consumer and every replica have exactly what was written.
func (l *load) finish(topic *h.Topic) {
	t, cluster := l.t, topic.Cluster
	l.stopProducer()
	h.Eventually(t, "the group has every record", func() bool {
		written, consumed := l.counts()
		return t.Failed() || consumed >= written
	})
	l.stopConsumer()
	same(t, "as the group was handed them", l.consumed, l.written)
	same(t, "as a new consumer reads them", reread(t, topic, len(l.written)), l.written)
	group := topic.NewGroup()
	group.Name, group.Coordinator = loadName, cluster.Coordinator(t, h.GroupKey, loadName)
	h.Equal(t, "the group's offsets", group.Offsets(loadPartitions), l.positions[:])
	for partition := range int32(loadPartitions) {
		replicasAreIdentical(topic, partition)
	}
}

// rebalance waits until every replica is in sync, and gives each broker its share of partitions and coordinators back.
func rebalance(t *testing.T, cluster *h.Cluster) {
	t.Helper()
	for _, node := range cluster.Nodes {
		awaitEvery(t, node, "in sync", func(p kmsg.MetadataResponseTopicPartition) bool { return len(p.ISR) == len(p.Replicas) })
	}
	everyPartition := &kmsg.ElectLeadersRequest{Version: 2, TimeoutMillis: 30000}
	succeeds(t, "an election", h.Call[*kmsg.ElectLeadersResponse](t, cluster.Node(1).Connect(t), everyPartition).ErrorCode)
	for _, node := range cluster.Nodes {
		awaitEvery(t, node, "led by its first replica", func(p kmsg.MetadataResponseTopicPartition) bool { return p.Leader == p.Replicas[0] })
	}
}

func replicasAreIdentical(topic *h.Topic, partition int32) {
	leader := topic.On(topic.On(1).Placement(partition).Leader)
	leader.AwaitLeader(partition)
	end, want := listed(leader, partition, h.Latest).Offset, facts{}
	want.noteBatches("the", leader.ReplicaLog(partition, 0, end))
	for _, node := range topic.Cluster.Nodes {
		got := facts{}
		got.noteBatches("the", topic.On(node.ID).ReplicaLog(partition, 0, end))
		same(topic.T, fmt.Sprintf("partition %d on node %d", partition, node.ID), got, want)
	}
}

const loadName = "replacement"

// load is a transactional producer that aborts now and then, and a group's member that commits what it reads.
// They retry as they do by default, and any error that they hand on fails the test.
type load struct {
	t                          *testing.T
	stopProducer, stopConsumer func()
	mutex                      sync.Mutex
	written, consumed          facts // the place of each committed record, by its key
	positions                  [loadPartitions]int64
}

func place(record *kgo.Record) string { return fmt.Sprint(record.Partition, ":", record.Offset) }

func startLoad(t *testing.T, topic *h.Topic) *load {
	l := &load{t: t, written: facts{}, consumed: facts{}}
	producer := newClient(t, topic.Cluster, kgo.TransactionalID(loadName), kgo.DefaultProduceTopic(topic.Name),
		kgo.RecordPartitioner(kgo.ManualPartitioner()), kgo.ProducerBatchCompression(kgo.NoCompression()))
	consumer := newClient(t, topic.Cluster, kgo.ConsumerGroup(loadName), kgo.ConsumeTopics(topic.Name), kgo.DisableAutoCommit(),
		kgo.BlockRebalanceOnPoll(), kgo.FetchIsolationLevel(kgo.ReadCommitted()), kgo.FetchMaxWait(500*time.Millisecond))
	l.stopProducer, l.stopConsumer = l.repeat(producer, l.transact), l.repeat(consumer, l.consume)
	return l
}

// repeat calls step until it fails or is stopped. The context that it is given ends when it is to stop.
func (l *load) repeat(client *kgo.Client, step func(context.Context, *kgo.Client, int) error) (stop func()) {
	running, cancel := context.WithCancel(l.t.Context())
	var done sync.WaitGroup
	done.Go(func() {
		for round := 0; running.Err() == nil; round++ {
			if err := step(running, client, round); err != nil && l.t.Context().Err() == nil {
				l.t.Errorf("round %d: %v", round, err)
				return
			}
			time.Sleep(20 * time.Millisecond)
		}
	})
	closeClient := sync.OnceFunc(client.CloseAllowingRebalance)
	l.t.Cleanup(func() { closeClient(); done.Wait() })
	return func() { cancel(); done.Wait() }
}

func (l *load) transact(_ context.Context, client *kgo.Client, round int) error {
	var records []*kgo.Record
	for partition := range int32(loadPartitions) {
		records = append(records, &kgo.Record{Partition: partition, Key: fmt.Appendf(nil, "%d/%d", round, partition), Value: make([]byte, 8<<10)})
	}
	if err := client.BeginTransaction(); err != nil {
		return fmt.Errorf("begin: %w", err)
	}
	if err := client.ProduceSync(l.t.Context(), records...).FirstErr(); err != nil {
		return fmt.Errorf("produce: %w", err)
	}
	commit := round%5 != 0
	if err := client.EndTransaction(l.t.Context(), kgo.TransactionEndTry(commit)); err != nil {
		return fmt.Errorf("end: %w", err)
	}
	if commit {
		l.mutex.Lock()
		defer l.mutex.Unlock()
		for _, record := range records {
			l.written[string(record.Key)] = place(record)
		}
	}
	return nil
}

func (l *load) consume(running context.Context, client *kgo.Client, _ int) error {
	fetches := client.PollFetches(running)
	defer client.AllowRebalance()
	if err := fetches.Err(); err != nil && running.Err() == nil {
		return fmt.Errorf("fetch: %w", err)
	}
	records := fetches.Records()
	l.mutex.Lock()
	for _, record := range records {
		if first, seen := l.consumed[string(record.Key)]; seen {
			l.t.Errorf("%s came at %s and again at %s", record.Key, first, place(record))
		}
		l.consumed[string(record.Key)], l.positions[record.Partition] = place(record), record.Offset+1
	}
	l.mutex.Unlock()
	var err error
	for range 3 { // franz-go may look for the coordinator at the stopped broker, and give up.
		if err = client.CommitRecords(l.t.Context(), records...); !errors.Is(err, syscall.ECONNREFUSED) {
			break
		}
	}
	return err
}

func (l *load) counts() (written, consumed int) {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	return len(l.written), len(l.consumed)
}

// awaitProgress waits until the group has records that were written from now on.
func (l *load) awaitProgress() {
	l.t.Helper()
	before, _ := l.counts()
	h.Eventually(l.t, "new records reach the group", func() bool {
		if l.t.Failed() {
			l.t.FailNow()
		}
		_, consumed := l.counts()
		return consumed > before+20*loadPartitions
	})
}

// reread gives the places of so many committed records, from the start.
func reread(t *testing.T, topic *h.Topic, records int) facts {
	t.Helper()
	client := newClient(t, topic.Cluster, kgo.ConsumeTopics(topic.Name), kgo.FetchIsolationLevel(kgo.ReadCommitted()))
	defer client.Close()
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	places := facts{}
	for len(places) < records {
		fetches := client.PollFetches(ctx)
		h.Must(t, fetches.Err())
		for record := range fetches.RecordsAll() {
			places[string(record.Key)] += place(record)
		}
	}
	return places
}
