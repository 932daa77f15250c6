package cli

import (
	"io"
	"net/http"
	"strings"
	"testing"
	"time"

	h "kelpie/conformance/harness"
)

func TestGroupsKnowsAShareGroup(t *testing.T) {
	group := shareGroupOf(everyMinute(t, 1), 2)
	type described struct {
		Type, State string
		Topics      []string
	}
	shown := decoded[[]described](kelpie(t, "groups", "describe", group.Name, "--json").exits(0))
	h.Equal(t, "the group", shown, []described{{"share", "Empty", []string{group.Topic.Name}}})
	kelpie(t, "groups", "delete", group.Name, "--yes").exits(0)
}

func TestShareLagLeavesOutWhatIsFinished(t *testing.T) {
	group, member := heldByOneRecord(t)
	h.Equal(t, "one record is left", group.lags(), []string{"2 1 finished_past_start"})
	kelpie(t, "lag", group.Name, "--max", "1h").exits(3).says("up to")
	type row struct{ Group, Type string }
	h.Equal(t, "among all groups", decoded[[]row](kelpie(t, "lag", "--topic", group.Topic.Name, "--json").exits(0)), []row{{group.Name, "share"}})
	h.Equal(t, "on the timeline", strings.Contains(kelpie(t, "timeline", group.Topic.Name).exits(0).stdout, group.Name), true)

	// Kafka's start offset now trails, at a record that is finished.
	member.take()
	member.acknowledge(2, 2, accept)
	done := decoded[[]lagRow](kelpie(t, "lag", group.Name, "--max", "1s", "--json").exits(0))[0]
	h.Equal(t, "when all is done", []any{*done.Lag, *done.Seconds, done.Flag}, []any{int64(0), 0.0, ""})
	h.Equal(t, "why", decoded[diagnosis](why(group.Group, "--json")).Status, "caught_up")
	member.leave()
}

func TestShareLagWithoutAStartOffsetIsUnknown(t *testing.T) {
	group := shareGroupOf(everyMinute(t, 2), 10)
	h.Equal(t, "the rows", group.lags(), []string{"10 0 ", "- - no_commit"})
	kelpie(t, "lag", group.Name, "--max", "1h").exits(3).says("no start offset")
	kelpie(t, "lag", group.Name, "--max", "1h", "--ignore-uncommitted").exits(0)
	h.Equal(t, "why", verdict(why(group.Group, "--json")), "unknown no_members no_start_offset")
}

func TestShareGroupsGoByTheirIsolationLevel(t *testing.T) {
	topic := cluster.NewTopic(t, 1, nil)
	uncommitted, committed := shareGroupOf(topic, 0), shareGroupOf(topic, 0)
	committed.set("share.isolation.level", "read_committed")
	producer := cluster.NewTxnProducer(t, h.TxnV2)
	producer.Append(topic, 0, h.At(ago(9*time.Hour), ago(9*time.Hour)))
	h.Equal(t, "in an open transaction", [][]string{uncommitted.lags(), committed.lags()}, [][]string{{"0 2 "}, {"0 2 open_transaction"}})
	h.Equal(t, "latest", []shareMove{uncommitted.plan("--to", "latest"), committed.plan("--to", "latest")},
		[]shareMove{{To: 2, Skipped: 2, Exact: true}, {Exact: true}})

	producer.Abort()
	producer.AwaitMarkers()
	kelpie(t, "lag", uncommitted.Name, "--max", "1h").exits(3)
	kelpie(t, "lag", committed.Name, "--max", "1h").exits(0)
	h.Equal(t, "aborted records", []int64{uncommitted.plan("--to", "latest").Skipped, committed.plan("--to", "latest").Skipped}, []int64{2, 0})
}

func TestAShareGroupThatCannotBeDescribedFailsLag(t *testing.T) {
	if kind != "" {
		t.Skip("it brings its own settings")
	}
	group := shareGroupOf(everyMinute(t, 1), 2)
	old := invocation{env: []string{"KELPIE_COMMAND_CONFIG=" + writeScratch("no-share.properties", "broker.version.max=2.8\n")}}
	kelpieWith(t, old, "lag", group.Name+"*").exits(1).says("DescribeShareGroupOffsets")
}

// awaitSamples scrapes until a page has every sample, and no consumer group's metric for the group.
func (g shareGroup) awaitSamples(address string, samples ...string) {
	names := strings.NewReplacer("GROUP", g.Name, "TOPIC", g.Topic.Name)
	for _, sample := range samples {
		h.Eventually(g.T, "the page has "+sample, func() bool {
			response := must(http.Get("http://" + address + "/metrics"))
			defer response.Body.Close()
			page := string(must(io.ReadAll(response.Body)))
			return strings.Contains(page, names.Replace(sample)) && !strings.Contains(page, `consumergroup="`+g.Name)
		})
	}
}

func TestShareLagServe(t *testing.T) {
	group, member := heldByOneRecord(t)
	address := h.FreeAddr()
	startKelpie(t, invocation{}, "lag", group.Name, "--serve", address).awaitNote("Serving")
	group.awaitSamples(address,
		`kelpie_share_group_members{group="GROUP"} 1`+"\n",
		`kelpie_share_group_start_offset{group="GROUP",partition="0",topic="TOPIC"} 2`+"\n",
		`kelpie_share_group_lag{group="GROUP",partition="0",topic="TOPIC"} 1`+"\n",
		`kelpie_share_group_topic_lag{group="GROUP",topic="TOPIC"} 1`+"\n",
		`kelpie_share_group_lag_seconds{group="GROUP",partition="0",topic="TOPIC"} `)
	member.leave()
}

func TestTheBrokerExportsShareLag(t *testing.T) {
	if h.IsKafka() {
		t.Skip("these are Kelpie's own metrics")
	}
	address := h.FreeAddr()
	own := h.StartCluster(t, h.Options{Props: h.Props{"metrics.listener": address}})
	topic := own.NewTopic(t, 1, nil)
	producer := own.NewTxnProducer(t, h.TxnV2)
	producer.Append(topic, 0, h.At(ago(time.Hour), ago(time.Hour)))
	producer.Abort()
	producer.AwaitMarkers()
	group := shareGroupOf(topic, 1)
	group.awaitSamples(address,
		`kelpie_share_group_start_offset{group="GROUP",partition="0",topic="TOPIC"} 1`+"\n",
		`kelpie_share_group_lag{group="GROUP",partition="0",topic="TOPIC"} 2`+"\n",
		`kelpie_share_group_lag_seconds{group="GROUP",partition="0",topic="TOPIC"} 36`,
		`kelpie_scrape_skipped{part="share_partitions"} 0`+"\n")
	group.set("share.isolation.level", "read_committed")
	group.awaitSamples(address, `kelpie_share_group_lag_seconds{group="GROUP",partition="0",topic="TOPIC"} 0`+"\n")
}

// verdict is the status of why, and then its causes.
func verdict(r result) string {
	found := decoded[diagnosis](r.exits(0))
	words := []string{found.Status}
	for _, finding := range found.Findings {
		words = append(words, finding.Cause)
	}
	return strings.Join(words, " ")
}

func TestWhyARecordHoldsAShareGroup(t *testing.T) {
	group, member := heldByOneRecord(t)
	held := why(group.Group)
	member.leave()
	snapshotOf(group.Group, held, why(group.Group))
}

func TestWhyMembersShareAPartition(t *testing.T) {
	group := shareGroupOf(everyMinute(t, 1), 0)
	first, second := group.join(), group.join()
	h.Equal(t, "within a lock's time", verdict(why(group.Group, "--json")), "unknown not_acknowledging")
	first.take()
	watching := startKelpie(t, invocation{}, "why", group.Name, "--observe", "1m", "--json")
	watching.awaitNote("Watching")
	first.acknowledge(0, 4, accept)
	h.Equal(t, "with a member to spare", verdict(watching.wait()), "moving")
	first.leave()
	second.leave()
}
