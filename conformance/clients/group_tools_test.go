package clients

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	h "kelpie/conformance/harness"
)

// column picks one column from the table that a tool printed.
func column(t testing.TB, table, heading string) (cells []string) {
	t.Helper()
	rows := strings.Split(strings.TrimSpace(table), "\n")
	index := slices.Index(strings.Fields(rows[0]), heading)
	if index < 0 {
		t.Fatalf("no column %s in:\n%s", heading, table)
	}
	for _, row := range rows[1:] {
		cells = append(cells, strings.Fields(row)[index])
	}
	return cells
}

func TestConsumerGroupsDescribesTheLag(t *testing.T) {
	topic, _ := aged(t)
	group := topic.NewGroup()
	group.Commit(3)
	table := ask(t, "consumer-groups", "--describe", "--group", group.Name)
	for heading, want := range map[string]string{"TOPIC": topic.Name, "CURRENT-OFFSET": "3", "LOG-END-OFFSET": "5", "LAG": "2"} {
		h.Equal(t, heading, column(t, table, heading), []string{want})
	}
}

func TestConsumerGroupsRewindsToADateAndConsoleConsumerGoesOnFromThere(t *testing.T) {
	topic, first := aged(t)
	group := topic.NewGroup()
	group.Commit(5)
	date := time.UnixMilli(first + 1).UTC().Format("2006-01-02T15:04:05.000Z")
	ask(t, "consumer-groups", "--reset-offsets", "--to-datetime", date, "--execute", "--group", group.Name, "--topic", topic.Name)
	h.Equal(t, "after the reset", group.Offsets(1), []int64{3})

	printed := ask(t, "console-consumer", "--group", group.Name, "--topic", topic.Name, "--max-messages", "2")
	h.Equal(t, "printed", printed, fmt.Sprintf("at %d\nat %d\n", first+1000, first+2000))
	h.Equal(t, "after reading", group.Offsets(1), []int64{5})
}

func TestConsumerPerfTestReadsEveryRecord(t *testing.T) {
	topic, record := cluster.NewTopic(t, 1, nil), h.Record{Timestamp: time.Now().UnixMilli(), Value: make([]byte, 200)}
	topic.Append(0, slices.Repeat([]h.Batch{h.NewBatch(slices.Repeat([]h.Record{record}, 1000)...)}, 20)...)
	report := ask(t, "consumer-perf-test", "--topic", topic.Name, "--num-records", "20000", "--timeout", "60000")
	table := strings.NewReplacer(", ", "\t", " ", "T").Replace(report) // Its dates hold a space.
	h.Equal(t, "records", column(t, table, "data.consumed.in.nMsg"), []string{"20000"})
}
