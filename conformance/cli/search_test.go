package cli

import (
	"fmt"
	"os"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	h "kelpie/conformance/harness"
)

var forever = h.Props{"retention.ms": "-1"}

// topicOf holds the records, a second apart from midday on.
func topicOf(t testing.TB, partitions int, records ...*kgo.Record) *h.Topic {
	topic := cluster.NewTopic(t, partitions, forever)
	for i, record := range records {
		record.Topic, record.Timestamp = topic.Name, time.UnixMilli(midday+int64(i)*1000)
	}
	client := franz(t, cluster, kgo.RecordPartitioner(kgo.ManualPartitioner()))
	h.Must(t, client.ProduceSync(t.Context(), records...).FirstErr())
	return topic
}

// configWith is a client file for the shared cluster, with more settings.
func configWith(t testing.TB, settings string) string {
	path := t.TempDir() + "/client.properties"
	h.Must(t, os.WriteFile(path, append(must(os.ReadFile(commandConfig)), "\n"+settings...), 0o600))
	return path
}

func failure(key, value, cause string) *kgo.Record {
	return &kgo.Record{Key: []byte(key), Value: []byte(value), Headers: []kgo.RecordHeader{{Key: "cause", Value: []byte(cause)}}}
}

func deadLetters(t testing.TB) *h.Topic {
	return topicOf(t, 1,
		failure("4514", `{"id": 9007199254740993, "cents": 1e2, "city": "Z\u00fcrich"}`, "timeout"),
		failure("4515", `{"id": 9007199254740992, "cents": null, "city": "=1+1"}`, "invalid"),
		failure("4516", "not JSON\x1b[2J", "timeout"),
		&kgo.Record{Key: []byte("4515")},
	)
}

func TestSearch(t *testing.T) {
	topic := deadLetters(t)
	group := groupOf(topic, 2)
	search := func(args ...string) result { return kelpie(t, append([]string{"search", topic.Name}, args...)...) }
	text := runs(
		search(),
		search("--text", "zürich", "-i"),
		search("--regex", `^not \w+`, "--header", "cause=timeout"),
		search("--key", "4515", "--json"),
		search("--where", ".value.cents == 100", "--select", ".offset"),
		search("--where", ".value.id == 9007199254740993", "--count"),
		search("--count-by", ".headers[0].value"),
		search("--offsets", "0..2", "--select", ".key, .value.city, .value.id", "--csv"),
		search("--from-group", group.Name, "--limit", "1", "--select", ".offset"),
		search("--last", "2", "--header", "cause", "--select", ".offset"),
		search("--last", "2", "--select", ".value.cents"),
		search("--where", ".cents > 1"),
		search("--where", ".value.cents = 100"),
		kelpie(t, "search", topic.Name, "mistyped"),
	)
	text = regexp.MustCompile(`, in \d\S*\.`).ReplaceAllString(text, ", in A WHILE.")
	snapshot(t, text, map[string]string{topic.Name: "dlq", group.Name: "billing"})
}

func TestSearchSeesOnlyCommittedRecords(t *testing.T) {
	topic := cluster.NewTopic(t, 1, forever)
	producer := cluster.NewTxnProducer(t, h.TxnV1)
	producer.Append(topic, 0, h.At(midday, midday+9))
	producer.Abort()
	producer.Append(topic, 0, h.At(midday+1))
	producer.Commit()
	producer.AwaitMarkers()
	for _, quota := range [][]string{nil, {"--last", "1"}, {"--limit", "1"}} {
		found := kelpie(t, append([]string{"search", topic.Name, "--json"}, quota...)...).exits(0)
		h.Equal(t, fmt.Sprint("the times with ", quota), found.replayedTimes(), []int64{midday + 1})
	}
}

func TestTheNewestMatchesMayBeAnywhere(t *testing.T) {
	early, other := cluster.NewTopic(t, 1, forever), everyMinute(t, 1)
	early.Append(0, h.At(midday+86_400_000))
	for range 10 {
		early.Append(0, h.At(make([]int64, 100)...))
	}
	found := kelpie(t, "search", early.Name, other.Name, "--last", "2", "--json").exits(0)
	h.Equal(t, "the times", found.replayedTimes(), []int64{midday + 9*60_000, midday + 86_400_000})
}

func TestSearchFollowsFromTheNewest(t *testing.T) {
	topic := everyMinute(t, 1)
	following := startKelpie(t, invocation{}, "search", topic.Name, "--last", "1", "--follow", "--select", ".offset")
	h.Eventually(t, "the newest is printed", func() bool { return following.stdout.String() == "9\n" })
	topic.Append(0, h.At(midday))
	h.Eventually(t, "the new one is printed", func() bool { return following.stdout.String() == "9\n10\n" })
	following.interrupt().exits(0)
}

func TestSearchWritesParquet(t *testing.T) {
	file := t.TempDir() + "/dlq.parquet"
	kelpie(t, "search", deadLetters(t).Name, "--parquet", file).exits(0).says("4 matches")
	contents := string(must(os.ReadFile(file)))
	h.Equal(t, "a whole file", strings.HasPrefix(contents, "PAR1") && strings.HasSuffix(contents, "PAR1"), true)
}

func TestARedriveCopiesJustTheMatches(t *testing.T) {
	source, destination := deadLetters(t), cluster.NewTopic(t, 1, forever)
	kelpie(t, "replay", source.Name, "--header", "cause=timeout", "--to-topic", destination.Name).exits(0).says("2 records")
	all := spelledOut(consumed(source, 4))[0]
	h.Equal(t, "the copies", spelledOut(consumed(destination, 2))[0], []string{all[0], all[2]})

	type chart struct{ Buckets []struct{ Records int } }
	counted := 0
	for _, bucket := range decoded[chart](kelpie(t, "timeline", source.Name, "--key", "4515", "--json").exits(0)).Buckets {
		counted += bucket.Records
	}
	h.Equal(t, "the matches in the timeline", counted, 2)
}
