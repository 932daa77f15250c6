package clients

import (
	"fmt"
	"maps"
	"os/exec"
	"slices"
	"strings"
	"testing"

	h "kelpie/conformance/harness"
)

// TestStory has every library do what an ordinary application does, on a broker that nobody tuned.
func TestStory(t *testing.T) {
	t.Parallel()
	untuned := startUntuned(t)
	chapters := map[string]func(library, *ledger){
		"produce":    produceWithEachCodec,
		"seek":       seekToATime,
		"classic":    func(client library, log *ledger) { consumeThroughRebalances(client, log, "classic") },
		kip848:       func(client library, log *ledger) { consumeThroughRebalances(client, log, "consumer") },
		transactions: abortBetweenCommits,
	}
	for _, client := range libraries {
		for name, chapter := range chapters {
			t.Run(client.name+"/"+name, func(t *testing.T) {
				if !client.has(name) {
					t.Skip(client.name, "lacks", name)
				}
				t.Parallel()
				chapter(client, newLedger(t, untuned))
			})
		}
	}
}

func feed(command *exec.Cmd, lines ...string) *exec.Cmd {
	command.Stdin = strings.NewReader(strings.Join(lines, "\n") + "\n")
	return command
}

// The library reads back what it wrote, so it both compresses and decompresses with each codec.
func produceWithEachCodec(client library, log *ledger) {
	t := log.T
	for _, codec := range slices.Sorted(maps.Keys(h.Codecs)) {
		if !client.has(codec) {
			contains(t, run(t, feed(client.command(log, "produce", codec), "0 0 key value")).stderr, "compression not implemented")
			continue
		}
		from := log.ends[0]
		succeed(t, feed(client.command(log, "produce", codec), log.plan(true)...))
		for _, batch := range h.Batches(t, log.Read(0, from).RecordBatches) {
			h.Equal(t, "the stored codec for "+codec, batch.Codec(), h.Codecs[codec])
		}
	}
	sameLines(t, "stored", log.stored(), log.visible)
	sameLines(t, "read back", readAlone(client, log), log.visible)
}

// The time falls between two records of one batch.
func seekToATime(client library, log *ledger) {
	records := []h.Record{log.invent(0), log.invent(0), log.invent(0), log.invent(0)}
	log.Append(0, h.NewBatch(records[0]), h.NewBatch(records[1:]...))
	found := succeed(log.T, client.command(log, "seek", fmt.Sprint(records[2].Timestamp-5))).stdout
	h.Equal(log.T, "the record at the time", found, outputLine(0, records[2])+"\n")
}

// One member starts, a second joins, and the first leaves. Records keep coming during both rebalances.
func consumeThroughRebalances(client library, log *ledger, protocol string) {
	t, group := log.T, log.NewGroup()
	catchUp := func(members ...*background) {
		t.Helper()
		awaitRead(log, members...)
		h.Eventually(t, "every offset is committed", func() bool { return slices.Equal(group.Offsets(partitions), log.ends) })
	}
	early := log.write()
	first := launch(t, client.command(log, "consume", group.Name, protocol))
	catchUp(first)
	h.Equal(t, "the group's type", strings.ToLower(group.Listing().GroupType), protocol)

	second := launch(t, client.command(log, "consume", group.Name, protocol))
	h.Eventually(t, "the second member reads", func() bool { log.write(); return len(second.lines()) > 0 })
	// kafka-go's first commit after a rebalance can set back a partition that it gave up. Later records repair that.
	rebalanced := slices.Min(log.ends)
	h.Eventually(t, "both members commit", func() bool { log.write(); return slices.Min(group.Offsets(partitions)) > rebalanced })
	catchUp(first, second)
	shared := log.write()
	catchUp(first, second)
	h.Equal(t, "partitions that the first member does not read", len(without(shared, first.lines())), partitions/2)
	h.Equal(t, "partitions that the second member does not read", len(without(shared, second.lines())), partitions/2)

	log.write()
	first.stop()
	log.write()
	catchUp(first, second)
	second.stop()
	sameLines(t, "committed records that the second member left alone", without(early, second.lines()), early)
	sameLines(t, "read but never written", without(slices.Concat(first.lines(), second.lines()), log.visible), nil)
	h.Eventually(t, "the group is empty", func() bool { return group.Listing().GroupState == "Empty" })
}

// The offsets that the reader prints show that the aborted records are in the log.
func abortBetweenCommits(client library, log *ledger) {
	input := []string{log.planTransaction("commit"), log.planTransaction("abort"), log.planTransaction("commit")}
	succeed(log.T, feed(client.command(log, "transact", "x-"+log.Name), input...))
	sameLines(log.T, "read at read_committed", readAlone(client, log), log.visible)
	sameLines(log.T, "stored", log.stored(), log.visible)
}

// readAlone gives what the only member of a new group reads.
func readAlone(client library, log *ledger) []string {
	member := launch(log.T, client.command(log, "consume", log.NewGroup().Name, "classic"))
	awaitRead(log, member)
	member.stop()
	return member.lines()
}

func awaitRead(log *ledger, members ...*background) {
	log.T.Helper()
	h.Eventually(log.T, "every record is read", func() bool {
		unread := log.visible
		for _, member := range members {
			unread = without(unread, member.lines())
		}
		return len(unread) == 0
	})
}
