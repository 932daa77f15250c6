package cli

import (
	"encoding/json"
	"regexp"
	"slices"
	"strings"
	"testing"

	h "kelpie/conformance/harness"
)

func TestTopics(t *testing.T) {
	text := runs(
		kelpie(t, "topics", "create", "invoices", "--partitions", "2", "-r", "1", "--config", "retention.ms=-1", "-b", bootstrap),
		kelpie(t, "topics", "create", "invoices", "refunds", "-r", "1", "--json"),
		kelpie(t, "topics", "describe", "invoices", "mistyped"),
		kelpie(t, "topics", "--json", "describe", "refunds"),
		kelpieWith(t, invocation{stdin: "y\n"}, "topics", "delete", "invoices"),
		kelpie(t, "topics", "delete", "invoices", "refunds", "--yes"),
		kelpie(t, "topics", "delete", "invoices", "--yes"),
	)
	// The cluster chooses ids, and the broker that holds each partition.
	for varying, fixed := range map[string]string{`"id": ".*"`: `"id": "ID"`, `[23]  [23] {9}[23] `: "1  1         1 ", `(?m)("leader": |^ +)[23]\b`: "${1}1"} {
		text = regexp.MustCompile(varying).ReplaceAllString(text, fixed)
	}
	snapshot(t, text, map[string]string{bootstrap: "BROKER"})
}

func TestTopicsAloneLists(t *testing.T) {
	topic := cluster.NewTopicOn(t, []int32{1}, 3, nil)
	topic.NewGroup().Commit(0)
	table := strings.Join(strings.Fields(kelpie(t, "topics").exits(0).stdout), " ")
	h.Equal(t, "the topic's row", strings.Contains(table, topic.Name+" 3 1"), true)
	h.Equal(t, "an internal topic", strings.Contains(table, "__consumer_offsets"), false)

	type row struct {
		Topic      string
		Partitions int
		Internal   bool
	}
	var rows []row
	h.Must(t, json.Unmarshal([]byte(kelpie(t, "topics", "list", "--all", "--json").exits(0).stdout), &rows))
	h.Equal(t, "the topic's object", slices.Contains(rows, row{topic.Name, 3, false}), true)
	h.Equal(t, "an internal topic with --all", slices.ContainsFunc(rows, func(r row) bool { return r.Internal }), true)
}

func TestTopicsPassesOnTheBrokersReason(t *testing.T) {
	kelpie(t, "topics", "create", "refused", "--config", "retention.sm=1").exits(1).says("retention.sm")
	kelpie(t, "topics", "create", "no spaces").exits(2).says("a topic's name is")
}

func TestTopicsAlters(t *testing.T) {
	topic := everyMinute(t, 1)
	type described struct {
		Configs    map[string]string
		Partitions []struct{ Partition int }
	}
	describe := func() described {
		return decoded[[]described](kelpie(t, "topics", "describe", topic.Name, "--json"))[0]
	}
	kelpie(t, "topics", "alter", topic.Name, "--partitions", "3", "--config", "max.message.bytes=5000").exits(0)
	h.Eventually(t, "both changes show", func() bool {
		now := describe()
		return len(now.Partitions) == 3 && now.Configs["max.message.bytes"] == "5000"
	})
	kelpie(t, "topics", "alter", topic.Name, "--partitions", "2").exits(1)
	kelpie(t, "topics", "alter", topic.Name, "--delete-config", "max.message.bytes").exits(0)
	h.Eventually(t, "the setting is gone", func() bool { return describe().Configs["max.message.bytes"] == "" })
}
