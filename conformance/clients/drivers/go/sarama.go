package main

import (
	"context"
	"time"

	"github.com/IBM/sarama"
)

type saramaGo target

func (s saramaGo) producer(config *sarama.Config) sarama.SyncProducer {
	config.Producer.Partitioner, config.Producer.Return.Successes = sarama.NewManualPartitioner, true
	return must(sarama.NewSyncProducer([]string{s.address}, config))
}

func (s saramaGo) send(producer sarama.SyncProducer, records []record) {
	var batch []*sarama.ProducerMessage
	for _, r := range records {
		batch = append(batch, &sarama.ProducerMessage{
			Topic: s.topic, Partition: r.partition, Timestamp: r.time, Key: sarama.ByteEncoder(r.key), Value: sarama.ByteEncoder(r.value),
		})
	}
	check(producer.SendMessages(batch))
}

func (saramaGo) show(m *sarama.ConsumerMessage) {
	show(m.Offset, record{m.Partition, m.Timestamp, m.Key, m.Value})
}

func (s saramaGo) produce(codec string, records []record) {
	config := sarama.NewConfig()
	check(config.Producer.Compression.UnmarshalText([]byte(codec)))
	producer := s.producer(config)
	s.send(producer, records)
	check(producer.Close())
}

func (s saramaGo) transact(id string, transactions []transaction) {
	config := sarama.NewConfig()
	config.Producer.Transaction.ID, config.Producer.Idempotent = id, true
	config.Producer.RequiredAcks, config.Net.MaxOpenRequests = sarama.WaitForAll, 1
	producer := s.producer(config)
	for _, transaction := range transactions {
		check(producer.BeginTxn())
		s.send(producer, transaction.records)
		if transaction.commit {
			check(producer.CommitTxn())
		} else {
			check(producer.AbortTxn())
		}
	}
	check(producer.Close())
}

func (s saramaGo) consume(ctx context.Context, group, _ string) {
	config := sarama.NewConfig()
	config.Consumer.Offsets.Initial, config.Consumer.Offsets.AutoCommit.Interval = sarama.OffsetOldest, commitInterval
	config.Consumer.IsolationLevel = sarama.ReadCommitted
	member := must(sarama.NewConsumerGroup([]string{s.address}, group, config))
	for ctx.Err() == nil { // Consume returns at every rebalance.
		check(member.Consume(ctx, []string{s.topic}, s))
	}
	check(member.Close())
}

func (saramaGo) Setup(sarama.ConsumerGroupSession) error   { return nil }
func (saramaGo) Cleanup(sarama.ConsumerGroupSession) error { return nil }

func (s saramaGo) ConsumeClaim(session sarama.ConsumerGroupSession, claim sarama.ConsumerGroupClaim) error {
	for message := range claim.Messages() {
		s.show(message)
		session.MarkMessage(message, "")
	}
	return nil
}

func (s saramaGo) seek(at time.Time) {
	client := must(sarama.NewClient([]string{s.address}, sarama.NewConfig()))
	offset := must(client.GetOffset(s.topic, 0, at.UnixMilli()))
	partition := must(must(sarama.NewConsumerFromClient(client)).ConsumePartition(s.topic, 0, offset))
	s.show(<-partition.Messages())
	check(partition.Close())
}
