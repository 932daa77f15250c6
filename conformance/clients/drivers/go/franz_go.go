package main

import (
	"context"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
)

type franzGo target

func (f franzGo) client(options ...kgo.Opt) *kgo.Client {
	options = append(options, franzSecurity()...)
	return must(kgo.NewClient(append(options, kgo.SeedBrokers(f.address), kgo.RecordPartitioner(kgo.ManualPartitioner()))...))
}

func (f franzGo) send(client *kgo.Client, records []record) {
	var batch []*kgo.Record
	for _, r := range records {
		batch = append(batch, &kgo.Record{Topic: f.topic, Partition: r.partition, Timestamp: r.time, Key: r.key, Value: r.value})
	}
	check(client.ProduceSync(context.Background(), batch...).FirstErr())
}

func (franzGo) show(fetches kgo.Fetches) {
	check(fetches.Err())
	fetches.EachRecord(func(r *kgo.Record) { show(r.Offset, record{r.Partition, r.Timestamp, r.Key, r.Value}) })
}

func (f franzGo) produce(codec string, records []record) {
	client := f.client(kgo.ProducerBatchCompression(map[string]kgo.CompressionCodec{
		"none": kgo.NoCompression(), "gzip": kgo.GzipCompression(), "snappy": kgo.SnappyCompression(),
		"lz4": kgo.Lz4Compression(), "zstd": kgo.ZstdCompression(),
	}[codec]))
	defer client.Close()
	f.send(client, records)
}

func (f franzGo) transact(id string, transactions []transaction) {
	client := f.client(kgo.TransactionalID(id))
	defer client.Close()
	for _, transaction := range transactions {
		check(client.BeginTransaction())
		f.send(client, transaction.records)
		check(client.EndTransaction(context.Background(), kgo.TransactionEndTry(transaction.commit)))
	}
}

func (f franzGo) consume(ctx context.Context, group, protocol string) {
	options := []kgo.Opt{
		kgo.ConsumerGroup(group), kgo.ConsumeTopics(f.topic),
		kgo.AutoCommitInterval(commitInterval), kgo.FetchIsolationLevel(kgo.ReadCommitted()),
	}
	if protocol == "consumer" {
		options = append(options, kgo.ServerSideBalancer())
	}
	client := f.client(options...)
	defer client.Close()
	for fetches := client.PollFetches(ctx); ctx.Err() == nil; fetches = client.PollFetches(ctx) {
		f.show(fetches)
	}
}

func (f franzGo) seek(at time.Time) {
	client := f.client(kgo.ConsumePartitions(map[string]map[int32]kgo.Offset{
		f.topic: {0: kgo.NewOffset().AfterMilli(at.UnixMilli())},
	}))
	defer client.Close()
	f.show(client.PollRecords(context.Background(), 1))
}
