package clients

import (
	"fmt"
	"slices"
	"testing"
	"time"

	h "kelpie/conformance/harness"
)

func TestTransactionsFindsAnOpenTransactionAndAbortsIt(t *testing.T) {
	topic, producer, now := cluster.NewTopic(t, 1, nil), cluster.NewTxnProducer(t, h.TxnV1), time.Now().UnixMilli()
	topic.Append(0, h.At(now))
	producer.Append(topic, 0, h.At(now+1))
	topic.Append(0, h.At(now+2))
	tool := func(args ...string) string {
		return succeed(t, kafkaTool(t, "transactions", append([]string{"--bootstrap-server", address()}, args...)...)).stdout
	}

	h.Equal(t, "listed", slices.Contains(column(t, tool("list"), "TransactionalId"), producer.Name), true)
	described := tool("describe", "--transactional-id", producer.Name)
	h.Equal(t, "state", column(t, described, "TransactionState"), []string{"Ongoing"})
	h.Equal(t, "partitions", column(t, described, "TopicPartitions"), []string{topic.Name + "-0"})
	producers := tool("describe-producers", "--topic", topic.Name, "--partition", "0")
	h.Equal(t, "producer", column(t, producers, "ProducerId"), []string{fmt.Sprint(producer.ID)})
	h.Equal(t, "its start", column(t, producers, "CurrentTransactionStartOffset"), []string{"1"})

	tool("abort", "--topic", topic.Name, "--partition", "0", "--start-offset", "1")
	printed := ask(t, "console-consumer", "--topic", topic.Name, "--from-beginning", "--isolation-level", "read_committed", "--max-messages", "2")
	h.Equal(t, "printed", printed, fmt.Sprintf("at %d\nat %d\n", now, now+2))
}
