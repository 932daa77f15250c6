package cli

import (
	"strings"
	"testing"

	h "kelpie/conformance/harness"
)

func printsOnStdout(t *testing.T, r result, text string) {
	t.Helper()
	if !strings.Contains(r.stdout, text) {
		t.Errorf("no %q in %v", text, r)
	}
}

func TestTheCommandsWorkOnAStreamsGroup(t *testing.T) {
	if isOld() {
		t.Skip("Kafka 2.8 has no streams groups")
	}
	topic := cluster.NewTopic(t, 1, nil)
	topic.Append(0, h.At(1, 2, 3))
	g := topic.NewStreamsGroup()
	thread := g.Thread("process-1")
	g.Settle(thread)
	thread.Commit(1)

	type tasks struct{ Active, Standby []string }
	type member struct {
		Process string
		Tasks   tasks
	}
	type described struct {
		Type, State string
		Members     []member
	}
	shown := decoded[[]described](kelpie(t, "groups", "describe", g.Name, "--json").exits(0))
	h.Equal(t, "the group", shown, []described{{"streams", "Stable", []member{{"process-1", tasks{[]string{"0_0", "1_0"}, []string{}}}}}})
	printsOnStdout(t, kelpie(t, "groups", "describe", g.Name).exits(0), "tasks 0_0 1_0")
	printsOnStdout(t, kelpie(t, "groups", "list", g.Name).exits(0), "streams")
	printsOnStdout(t, kelpie(t, "lag", g.Name).exits(0), topic.Name)
	printsOnStdout(t, kelpie(t, "why", g.Name, "--observe", "1s"), g.Name)

	thread.Leave()
	kelpie(t, "rewind", g.Name, "--to-offset", "0", "--execute").exits(0)
	h.Equal(t, "offsets", g.Offsets(1), []int64{0})
	kelpie(t, "groups", "delete", g.Name, "--yes").exits(0)
}
