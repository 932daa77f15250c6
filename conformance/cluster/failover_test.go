package cluster

import (
	"fmt"
	"testing"

	"github.com/twmb/franz-go/pkg/kmsg"

	h "kelpie/conformance/harness"
)

func TestCoordinatorsFailOverWithAMemberOffsetsAndAnOpenTransaction(t *testing.T) {
	for name, end := range map[string]func(*h.Node){"stopped": (*h.Node).Stop, "killed": (*h.Node).Kill} {
		t.Run(name, func(t *testing.T) {
			nodes := threeVoters(t)
			topic := nodes.NewTopic(t, 1, h.Props{"min.insync.replicas": "2"})
			group := topic.NewGroup()
			group.Join()
			group.Commit(1)
			producer := nodes.NewTxnProducer(t, h.TxnV2)
			producer.Append(topic, 0, h.At(100))
			commitInTransaction(producer, group, 2)

			failOver := func(kind int8, key string) {
				victim := nodes.Node(coordinatorOf(t, nodes.Node(1), kind, key))
				survivor := nodes.Node(victim.ID%3 + 1)
				end(victim)
				h.Eventually(t, "another node coordinates", func() bool { return coordinatorOf(t, survivor, kind, key) != victim.ID })
				h.Equal(t, "the committed offset", group.Offsets(1), []int64{1})
				h.Equal(t, "the group", group.Listing().GroupState, "Stable")
				h.Equal(t, "the transaction", producer.Describe().State, "Ongoing")
				h.Must(t, victim.Start())
				awaitAllInSync(t, nodes)
			}
			failOver(h.GroupKey, group.Name)
			failOver(h.TransactionKey, producer.Name)

			topic = topic.On(topic.On(1).Placement(0).Leader)
			topic.AwaitLeader(0)
			h.Equal(t, "last stable offset while it is open", topic.FetchCommitted(0, 0).LastStableOffset, 0)
			producer.Append(topic, 0, h.At(200))
			producer.Commit()
			h.Equal(t, "committed records", len(h.Committed(t, topic.FetchCommitted(0, 0))), 2)
			h.Equal(t, "the offset that the transaction held", group.Offsets(1), []int64{2})
			group.Commit(3) // As the same member, in the same generation.
		})
	}
}

// commitInTransaction adds an offset of partition 0 to a TxnV2 producer's transaction.
func commitInTransaction(producer *h.TxnProducer, group *h.Group, offset int64) {
	group.T.Helper()
	request := &kmsg.TxnOffsetCommitRequest{
		Version: 5, TransactionalID: producer.Name, ProducerID: producer.ID, ProducerEpoch: producer.Epoch, Group: group.Name, Generation: -1,
		Topics: []kmsg.TxnOffsetCommitRequestTopic{{
			Topic: group.Topic.Name, Partitions: []kmsg.TxnOffsetCommitRequestTopicPartition{{Offset: offset, LeaderEpoch: -1}},
		}},
	}
	code := func(r *kmsg.TxnOffsetCommitResponse) int16 { return r.Topics[0].Partitions[0].ErrorCode }
	h.Code(group.T, "commit in the transaction", code(h.Coordinate(group.Coordinator, request, code)), nil)
}

// coordinatorOf asks a node until it names the coordinator of a group or a transactional id.
func coordinatorOf(t *testing.T, node *h.Node, kind int8, key string) (id int32) {
	t.Helper()
	conn := node.Connect(t)
	defer conn.Close()
	request := &kmsg.FindCoordinatorRequest{Version: 4, CoordinatorType: kind, CoordinatorKeys: []string{key}}
	h.Eventually(t, "there is a coordinator", func() bool {
		found := h.Call[*kmsg.FindCoordinatorResponse](t, conn, request).Coordinators[0]
		id = found.NodeID
		return found.ErrorCode == 0
	})
	return id
}

// awaitAllInSync waits until no node knows of a replica that is out of sync, as an operator does between restarts.
func awaitAllInSync(t *testing.T, nodes *h.Cluster) {
	t.Helper()
	var behind string
	defer func() {
		if behind != "" {
			t.Log(behind)
		}
	}()
	for _, node := range nodes.Nodes {
		conn := node.Connect(t)
		h.Eventually(t, "every replica is in sync", func() bool {
			for _, topic := range h.Call[*kmsg.MetadataResponse](t, conn, &kmsg.MetadataRequest{Version: 12}).Topics {
				for _, partition := range topic.Partitions {
					if len(partition.ISR) < len(partition.Replicas) {
						behind = fmt.Sprintf("node %d knows %s as %+v", node.ID, *topic.Topic, partition)
						return false
					}
				}
			}
			behind = ""
			return true
		})
	}
}
