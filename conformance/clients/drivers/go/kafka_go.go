package main

import (
	"context"
	"log"
	"time"

	"github.com/segmentio/kafka-go"
)

type kafkaGo target

func (kafkaGo) show(m kafka.Message) {
	show(m.Offset, record{int32(m.Partition), m.Time, m.Key, m.Value})
}

func (k kafkaGo) produce(codec string, records []record) {
	writer := &kafka.Writer{
		Addr: kafka.TCP(k.address), Topic: k.topic, RequiredAcks: kafka.RequireAll,
		Balancer: kafka.BalancerFunc(func(m kafka.Message, _ ...int) int { return m.Partition }),
	}
	check(writer.Compression.UnmarshalText([]byte(codec)))
	var batch []kafka.Message
	for _, r := range records {
		batch = append(batch, kafka.Message{Partition: int(r.partition), Time: r.time, Key: r.key, Value: r.value})
	}
	check(writer.WriteMessages(context.Background(), batch...))
	check(writer.Close())
}

func (kafkaGo) transact(string, []transaction) { log.Fatal("kafka-go's Writer has no transactions") }

func (k kafkaGo) consume(ctx context.Context, group, _ string) {
	reader := kafka.NewReader(kafka.ReaderConfig{
		Brokers: []string{k.address}, Topic: k.topic, GroupID: group, CommitInterval: commitInterval,
	})
	for message, err := reader.ReadMessage(ctx); ctx.Err() == nil; message, err = reader.ReadMessage(ctx) {
		k.show(must(message, err))
	}
	check(reader.Close())
}

func (k kafkaGo) seek(at time.Time) {
	reader := kafka.NewReader(kafka.ReaderConfig{Brokers: []string{k.address}, Topic: k.topic})
	check(reader.SetOffsetAt(context.Background(), at))
	k.show(must(reader.ReadMessage(context.Background())))
}
