package cli

import (
	"slices"
	"strings"
	"testing"
	"unicode/utf8"

	h "kelpie/conformance/harness"
)

// incident is a topic with a spike at 14:05, and then silence until 14:09.
func incident(t testing.TB) *h.Topic {
	topic := cluster.NewTopic(t, 3, nil)
	for minute, count := range []int{4, 5, 4, 6, 5, 100, 30, 0, 0, 3, 5, 4} {
		if count > 0 {
			topic.Append(int32(minute%2), h.At(slices.Repeat([]int64{midday + int64(minute)*60_000 + 1500}, count)...))
		}
	}
	return topic
}

func timeline(topic *h.Topic, size string, args ...string) result {
	topic.T.Helper()
	return kelpieWith(topic.T, invocation{env: strings.Fields(size)}, append([]string{"timeline", topic.Name}, args...)...)
}

func TestTimeline(t *testing.T) {
	topic := incident(t)
	group := groupOf(topic, 13, 50)
	const size = "COLUMNS=80 LINES=24"
	whole := timeline(topic, size)
	part := timeline(topic, size, "--from", "2025-06-01 12:06", "--until", "2025-06-01 12:10", "--buckets", "4", "--utc")
	json := timeline(topic, size, "--buckets", "2", "--json")
	group.Commit(48, 118)
	snapshotOf(group, whole, part, json, timeline(topic, "COLUMNS=50 LINES=10"),
		timeline(topic, size, "--from", "2025-06-02", "--until", "2025-06-01"), kelpie(t, "timeline", "nothing"))
}

func TestTimelineFitsTheTerminal(t *testing.T) {
	topic := incident(t)
	groupOf(topic, 0, 0)
	lines := strings.Split(timeline(topic, "COLUMNS=45 LINES=40").exits(0).stdout, "\n")
	h.Equal(t, "it uses the height, and no more", len(lines) > 20 && len(lines) < 40, true)
	for _, line := range lines {
		h.Equal(t, "fits: "+line, utf8.RuneCountInString(line) <= 45, true)
	}
}

func TestTimelineOfAnEmptyTopic(t *testing.T) {
	timeline(cluster.NewTopic(t, 2, nil), "").exits(0).says("no records")
}
