package migration

import (
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	h "kelpie/conformance/harness"
)

const (
	plainPartitions = 4
	segmentBytes    = 1 << 20
	user, mechanism = "alice", "SCRAM-SHA-512"
)

// estate is one of everything that a broker keeps, all led by one node.
type estate struct {
	t       *testing.T
	cluster *h.Cluster
	home    *h.Node
	round   int
	clock   int64 // the latest timestamp given to a record

	plain, compressed, compacted, idempotent, trimmed, transactional *h.Topic

	producer       *kmsg.InitProducerIDResponse // of the idempotent topic
	sent           []h.Batch                    // by it, one record each
	finished, open *h.TxnProducer
	classic        *h.Group // has a member
	modern         *member  // of a group that speaks the protocol of KIP-848
	pending        *h.Group // has an offset in the open transaction
}

// fill makes an estate on node 1, and writes its first round.
func fill(t *testing.T, cluster *h.Cluster) *estate {
	e := &estate{t: t, cluster: cluster, home: cluster.Node(1), clock: time.Now().UnixMilli()}
	topic := func(partitions int, configs h.Props) *h.Topic {
		all := h.Props{"segment.bytes": fmt.Sprint(segmentBytes)}
		maps.Copy(all, configs)
		return cluster.NewTopicOn(t, []int32{1}, partitions, all)
	}
	e.plain = topic(plainPartitions, h.Props{"retention.ms": "864000000", "max.message.bytes": "900000"})
	e.compacted = topic(1, h.Props{"cleanup.policy": "compact", "min.cleanable.dirty.ratio": "0"})
	e.compressed, e.idempotent, e.trimmed, e.transactional = topic(1, nil), topic(1, nil), topic(1, nil), topic(1, nil)

	e.producer = e.newProducerID()
	e.finished, e.open = cluster.NewTxnProducer(t, h.TxnV1), cluster.NewTxnProducer(t, h.TxnV2)
	e.classic, e.pending = e.plain.NewGroup(), e.plain.NewGroup()
	e.classic.Join()
	e.modern = join(e.plain.NewGroup())
	e.administer()
	e.write()
	return e
}

func (e *estate) topics() map[string]*h.Topic {
	return map[string]*h.Topic{
		"plain": e.plain, "compressed": e.compressed, "compacted": e.compacted,
		"idempotent": e.idempotent, "trimmed": e.trimmed, "transactional": e.transactional,
	}
}

func (e *estate) partitions(topic *h.Topic) int32 {
	if topic == e.plain {
		return plainPartitions
	}
	return 1
}

// reach connects to the node that now has the estate, and waits until it leads every partition.
func (e *estate) reach(home *h.Node) {
	e.t.Helper()
	moved := home != e.home
	e.home = home
	conn := home.Connect(e.t)
	for _, topic := range e.topics() {
		topic.Conn = conn
		for partition := range e.partitions(topic) {
			topic.AwaitLeader(partition)
		}
	}
	if moved { // Each replica is cleaned in its own time.
		e.awaitCleaner()
	}
}

func (e *estate) newProducerID() (producer *kmsg.InitProducerIDResponse) {
	h.Eventually(e.t, "a producer id is given", func() bool {
		producer = h.Call[*kmsg.InitProducerIDResponse](e.t, e.plain.Conn, &kmsg.InitProducerIDRequest{Version: 4, ProducerID: -1, ProducerEpoch: -1})
		return producer.ErrorCode == 0
	})
	return producer
}

// administer adds a user with a rule and a quota, and a default for all brokers.
func (e *estate) administer() {
	t, conn := e.t, e.plain.Conn
	succeeds(t, "a credential", h.Upsert(t, conn, h.NewScramCredential(mechanism, user, h.PasswordOf(user), 4096)))
	quota := &kmsg.AlterClientQuotasRequest{Version: 1, Entries: []kmsg.AlterClientQuotasRequestEntry{{
		Entity: []kmsg.AlterClientQuotasRequestEntryEntity{{Type: "user", Name: new(user)}},
		Ops:    []kmsg.AlterClientQuotasRequestEntryOp{{Key: "producer_byte_rate", Value: 1234567}},
	}}}
	succeeds(t, "a quota", h.Call[*kmsg.AlterClientQuotasResponse](t, conn, quota).Entries[0].ErrorCode)
	setting := &kmsg.IncrementalAlterConfigsRequest{Version: 1, Resources: []kmsg.IncrementalAlterConfigsRequestResource{{
		ResourceType: kmsg.ConfigResourceTypeBroker,
		Configs:      []kmsg.IncrementalAlterConfigsRequestResourceConfig{{Name: "message.max.bytes", Value: new("1000000")}},
	}}}
	succeeds(t, "a default", h.Call[*kmsg.IncrementalAlterConfigsResponse](t, conn, setting).Resources[0].ErrorCode)
	e.cluster.Grant(t, h.Allow(user, kmsg.ACLOperationRead, kmsg.ACLResourceTypeTopic, e.plain.Name))
}

// small is a batch of so many records, later than all before.
func (e *estate) small(records int) h.Batch {
	var times []int64
	for range records {
		e.clock++
		times = append(times, e.clock)
	}
	return h.At(times...)
}

// large is a record with a key of its own, so large that no two of them share a segment.
func (e *estate) large() h.Batch {
	e.clock++
	return h.NewBatch(h.Record{Timestamp: e.clock, Key: fmt.Append(nil, e.clock), Value: make([]byte, segmentBytes*6/10)})
}

// write adds to everything, rolls segments, and leaves a transaction open.
func (e *estate) write() {
	e.round++
	for partition := range int32(plainPartitions) {
		earlier := e.small(2)
		e.plain.Append(partition, e.small(3), e.large(), earlier, e.small(1), e.large(), e.small(2))
	}
	for _, name := range slices.Sorted(maps.Keys(h.Codecs)) {
		e.compressed.Append(0, e.small(20).Compressed(h.Codecs[name]))
	}
	for range 3 {
		batch := e.small(1).From(e.producer.ProducerID, e.producer.ProducerEpoch, int32(len(e.sent)))
		e.idempotent.Append(0, batch)
		e.sent = append(e.sent, batch)
	}
	e.compact()
	e.trim()
	e.transact()
	position := int64(e.round)
	e.classic.Commit(position, position+1, position+2, position+3)
	e.modern.commit(position + 4)
}

// compact writes keys again and again, and waits until the cleaner has left one record of each.
func (e *estate) compact() {
	keyed := func(keys ...string) h.Batch {
		batch := e.small(len(keys))
		for i, key := range keys {
			batch.Records[i].Key = []byte(key)
		}
		return batch
	}
	tombstone := keyed("gone")
	tombstone.Records[0].Value = nil
	e.compacted.Append(0, keyed("a", fmt.Sprint("kept-", e.round), "b"), keyed("gone"), keyed("b", "a", "b").Compressed(h.Codecs["lz4"]),
		tombstone, e.large(), e.large())
	e.awaitCleaner()
}

func (e *estate) awaitCleaner() {
	h.Eventually(e.t, "each key has one record", func() bool {
		seen := map[string]bool{}
		for _, batch := range readAll(e.compacted, 0) {
			for _, record := range batch.Records {
				if seen[string(record.Key)] {
					return false
				}
				seen[string(record.Key)] = true
			}
		}
		return true
	})
}

// trim deletes a whole segment, and then up to the middle of a batch.
func (e *estate) trim() {
	e.trimmed.Append(0, e.large(), e.large(), e.small(4), e.small(2))
	start := e.trimmed.Ask(h.Latest).Offset - 4
	e.trimmed.DeleteBefore(0, start)
	if e.home.IsKafka() { // Otherwise a crash brings the records back.
		checkpoint := filepath.Join(partitionDir(e.home, e.trimmed, 0), "..", "log-start-offset-checkpoint")
		h.Eventually(e.t, "the log start is on disk", func() bool {
			text, _ := os.ReadFile(checkpoint)
			return strings.Contains(string(text), fmt.Sprintf("%s 0 %d\n", e.trimmed.Name, start))
		})
	}
}

// transact commits, aborts across a roll, and opens a transaction that holds records and an offset.
func (e *estate) transact() {
	topic := e.transactional
	e.finished.Append(topic, 0, e.small(2))
	e.finished.Commit()
	e.finished.Append(topic, 0, e.small(1), e.large(), e.large())
	e.finished.Abort()
	e.open.Append(topic, 0, e.small(1))
	e.open.Abort()
	topic.Append(0, e.small(1))
	e.open.Append(topic, 0, e.small(2))
	request := &kmsg.TxnOffsetCommitRequest{
		Version: 5, TransactionalID: e.open.Name, ProducerID: e.open.ID, ProducerEpoch: e.open.Epoch, Group: e.pending.Name, Generation: -1,
		Topics: []kmsg.TxnOffsetCommitRequestTopic{{
			Topic: e.plain.Name, Partitions: []kmsg.TxnOffsetCommitRequestTopicPartition{{Offset: int64(e.round), LeaderEpoch: -1}},
		}},
	}
	code := func(r *kmsg.TxnOffsetCommitResponse) int16 { return r.Topics[0].Partitions[0].ErrorCode }
	succeeds(e.t, "an offset in the transaction", code(h.Coordinate(e.pending.Coordinator, request, code)))
}

// carryOn has the producers go on where they were, ends the open transaction, and writes the next round.
func (e *estate) carryOn() {
	t, last := e.t, len(e.sent)-1
	retried := e.idempotent.Produce(e.idempotent.ProduceRequest(0, e.sent[last].Bytes()))
	h.Code(t, "a retry", retried.ErrorCode, nil)
	h.Equal(t, "its offset", retried.BaseOffset, int64(last))
	gap := e.small(1).From(e.producer.ProducerID, e.producer.ProducerEpoch, int32(last+2))
	h.Code(t, "a gap", e.idempotent.Produce(e.idempotent.ProduceRequest(0, gap.Bytes())).ErrorCode, kerr.OutOfOrderSequenceNumber)
	if id := e.newProducerID().ProducerID; slices.Contains([]int64{e.producer.ProducerID, e.finished.ID, e.open.ID}, id) {
		t.Errorf("producer id %d was given twice", id)
	}

	topic := e.transactional
	visible, offset, end := committed(topic), e.pending.Offsets(1), topic.Ask(h.Latest).Offset
	e.open.Append(topic, 0, e.small(1))
	if e.round%2 == 1 {
		e.open.Commit()
		visible, offset = append(visible, end-2, end-1, end), []int64{int64(e.round)}
	} else {
		e.open.Abort()
	}
	h.Equal(t, "committed records once the transaction has ended", committed(topic), visible)
	h.Equal(t, "last stable offset then", topic.FetchCommitted(0, end).LastStableOffset, end+2)
	h.Equal(t, "the group's offset then", e.pending.Offsets(1), offset)
	e.write()
}

// survives checks that a change leaves every fact as it was, and that the clients can carry on.
// The change gives the node that has the estate afterwards.
func (e *estate) survives(what string, change func() *h.Node) {
	e.t.Helper()
	e.t.Log(what)
	before, epochs := e.read(), e.leaderEpochs()
	e.reach(change())
	same(e.t, what, e.read(), before)
	for name, epoch := range e.leaderEpochs() {
		if epoch < epochs[name] {
			e.t.Errorf("%s, the leader epoch of %s fell from %d to %d", what, name, epochs[name], epoch)
		}
	}
	e.carryOn()
	if e.t.Failed() {
		e.t.FailNow()
	}
}

// member is the only one of a group that speaks the protocol of KIP-848.
type member struct {
	*h.Group
	epoch int32
}

const memberID = "the-only-member"

func join(group *h.Group) *member {
	m := &member{Group: group}
	request := &kmsg.ConsumerGroupHeartbeatRequest{
		Version: 1, Group: m.Name, MemberID: memberID, RebalanceTimeoutMillis: 60000,
		SubscribedTopicNames: []string{m.Topic.Name}, Topics: []kmsg.ConsumerGroupHeartbeatRequestTopic{},
	}
	h.Eventually(m.T, "the member owns its partitions", func() bool {
		owned := len(request.Topics) > 0
		response := h.Coordinate(m.Coordinator, request, func(r *kmsg.ConsumerGroupHeartbeatResponse) int16 { return r.ErrorCode })
		succeeds(m.T, "a heartbeat", response.ErrorCode)
		m.epoch, request.MemberEpoch = response.MemberEpoch, response.MemberEpoch
		if response.Assignment != nil && !owned {
			for _, topic := range response.Assignment.Topics {
				request.Topics = append(request.Topics, kmsg.ConsumerGroupHeartbeatRequestTopic{TopicID: topic.TopicID, Partitions: topic.Partitions})
			}
		}
		return owned
	})
	return m
}

// commit stores an offset for partition 0, with metadata and a leader epoch.
func (m *member) commit(offset int64) {
	m.T.Helper()
	request := &kmsg.OffsetCommitRequest{Version: 9, Group: m.Name, MemberID: memberID, Generation: m.epoch, Topics: []kmsg.OffsetCommitRequestTopic{{
		Topic: m.Topic.Name, Partitions: []kmsg.OffsetCommitRequestTopicPartition{{Offset: offset, Metadata: new(fmt.Sprint("at ", offset))}},
	}}}
	code := func(r *kmsg.OffsetCommitResponse) int16 { return r.Topics[0].Partitions[0].ErrorCode }
	succeeds(m.T, "the member's commit", code(h.Coordinate(m.Coordinator, request, code)))
}
