package clients

import (
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"

	h "kelpie/conformance/harness"
)

func TestStreamsGroupsListsDescribesResetsAndDeletes(t *testing.T) {
	topic, _ := aged(t)
	g := topic.NewStreamsGroup()
	thread := g.Thread("process-1")
	g.Settle(thread)
	thread.Commit(3)
	groups := func(args ...string) string {
		if thread.Next.MemberEpoch > 0 {
			thread.Beat() // The tools take longer than a session.
		}
		printed := ask(t, "streams-groups", append(args, "--group", g.Name)...)
		return printed[max(strings.Index(printed, "GROUP "), 0):]
	}
	contains(t, ask(t, "streams-groups", "--list"), g.Name)
	contains(t, groups("--describe", "--state"), "Stable")
	members := groups("--describe", "--members")
	contains(t, members, thread.Next.MemberID)
	contains(t, members, "ACTIVE: 0:[0]; 1:[0]")
	h.Equal(t, "the lag", strings.Contains(strings.Join(strings.Fields(groups("--describe", "--offsets")), " "), topic.Name+" 0 2"), true)

	thread.Leave()
	groups("--reset-offsets", "--input-topic", topic.Name, "--to-latest", "--execute")
	h.Equal(t, "offsets", g.Offsets(1), []int64{5})
	contains(t, groups("--delete", "--delete-all-internal-topics"), "successful")
	h.Code(t, "the group", g.Describe().ErrorCode, kerr.GroupIDNotFound)
	h.Equal(t, "its topics are left", strings.Contains(ask(t, "topics", "--list"), g.Name), false)
}
