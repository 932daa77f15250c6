package cli

import (
	"testing"

	h "kelpie/conformance/harness"
)

type shareMove struct {
	From, To, Reread, Skipped int64
	Exact                     bool
}

func (g shareGroup) rewind(args ...string) result {
	g.T.Helper()
	return kelpie(g.T, append([]string{"rewind", g.Name}, args...)...)
}

// plan is the move in partition 0.
func (g shareGroup) plan(args ...string) shareMove {
	g.T.Helper()
	return decoded[[]shareMove](g.rewind(append(args, "--json")...).exits(0))[0]
}

func TestShareRewindSaysWhatIsDeliveredAgain(t *testing.T) {
	group, member := heldByOneRecord(t)
	group.rewind("--to", "earliest", "--execute").exits(1).says("has members")
	member.leave()
	snapshotOf(group.Group, group.rewind("--to", "earliest"), kelpie(t, "skip", group.Name, group.Topic.Name+":0"))
	h.Equal(t, "a plan changes nothing", group.lags(), []string{"2 1 finished_past_start"})

	h.Equal(t, "back", group.plan("--to", "earliest", "--execute"), shareMove{From: 2, Reread: 9})
	h.Equal(t, "after the move", group.lags(), []string{"0 10 "})
	group.rewind("--undo", "--execute").exits(0).says("had finished up to 7 records")
	h.Equal(t, "after the undo", group.lags(), []string{"2 8 "})
	member = group.join()
	h.Equal(t, "the deliveries", member.take(), map[int64]int16{2: 1, 3: 1, 4: 1, 5: 1, 6: 1, 7: 1, 8: 1, 9: 1})
	member.leave()
}

func TestShareRewindToTheSameOffsetForgetsAcknowledgements(t *testing.T) {
	group, member := heldByOneRecord(t)
	member.leave()
	group.rewind("--by", "0", "--execute").exits(0).says("there already")
	h.Equal(t, "the move", group.plan("--to-offset", "2", "--execute"), shareMove{From: 2, To: 2, Reread: 7})
	h.Equal(t, "after it", group.lags(), []string{"2 8 "})
	group.rewind("--to-offset", "2", "--execute").exits(0).says("there already")
}

func TestShareRewindOfAGroupThatHasFinishedIsExact(t *testing.T) {
	group := shareGroupOf(everyMinute(t, 1), 0)
	member := group.join()
	member.take()
	member.acknowledge(0, 9, accept)
	waiting := startKelpie(t, invocation{}, "rewind", group.Name, "--by", "-3", "--wait", "--execute", "--json")
	waiting.awaitNote("Waiting")
	member.leave()
	h.Equal(t, "the move", decoded[[]shareMove](waiting.wait().exits(0)), []shareMove{{From: 10, To: 7, Reread: 3, Exact: true}})
	group.rewind("--undo", "--execute").exits(0)
	h.Equal(t, "after the undo", group.lags(), []string{"10 0 "})
}

func TestShareRewindTakesEveryDestination(t *testing.T) {
	topic := everyMinute(t, 2)
	group := shareGroupOf(topic, 8)
	saved := kelpie(t, "lag", group.Name, "--json").exits(0).stdout
	group.rewind("--to", millisecond(midday+5*60_000), "--execute").exits(0)
	h.Equal(t, "at a time", group.lags(), []string{"5 5 ", "5 5 "})
	kelpie(t, "skip", group.Name, topic.Name+":1", "--execute").exits(0)
	h.Equal(t, "after a skip", group.lags(), []string{"5 5 ", "6 4 "})
	kelpieWith(t, invocation{stdin: saved}, "rewind", group.Name, "--from-file", "-", "--execute").exits(0).says("share.auto.offset.reset")
	h.Equal(t, "from a file", group.lags(), []string{"8 2 ", "- - no_commit"})
	kelpie(t, "groups", "copy", groupOf(topic, 1, 3).Name, group.Name, "--execute").exits(0)
	h.Equal(t, "copied", group.lags(), []string{"1 9 ", "3 7 "})
	for range 4 {
		group.rewind("--undo", "--execute").exits(0)
	}
	h.Equal(t, "all undone", group.lags(), []string{"8 2 ", "- - no_commit"})
}

func TestShareUndoKeepsToItsKindOfGroup(t *testing.T) {
	group := shareGroupOf(everyMinute(t, 1), 8)
	group.rewind("--to-offset", "3", "--execute").exits(0)
	kelpie(t, "groups", "delete", group.Name, "--yes").exits(0)
	group.Commit(1)
	group.rewind("--undo", "--execute").exits(1).says("when it was a share group")
	kelpie(t, "groups", "delete", group.Name, "--yes").exits(0)
	group.rewind("--undo", "--execute").exits(0).says("creates it again")
	type row struct {
		Type      string
		Committed int64
	}
	h.Equal(t, "the group", decoded[[]row](kelpie(t, "lag", group.Name, "--json").exits(0)), []row{{"share", 8}})
}

func TestAShareGroupHasNoPlaceInATopicThatWasMadeAgain(t *testing.T) {
	topic := everyMinute(t, 1)
	group := shareGroupOf(topic, 8)
	group.rewind("--to-offset", "3", "--execute").exits(0)
	kelpie(t, "topics", "delete", topic.Name, "--yes").exits(0)
	h.Eventually(t, "the topic is made again", func() bool { return kelpie(t, "topics", "create", topic.Name, "--partitions", "1").code == 0 })
	h.Eventually(t, "the broker has it", func() bool { return kelpie(t, "offsets", topic.Name).code == 0 })
	h.Equal(t, "its rows", len(group.lags()), 0)
	group.rewind("--undo", "--execute").exits(1).says("Deleted and made again")
}
