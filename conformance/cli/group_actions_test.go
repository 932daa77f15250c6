package cli

import (
	"slices"
	"testing"

	h "kelpie/conformance/harness"
)

func TestGroupsListsAndDescribes(t *testing.T) {
	group := groupOf(everyMinute(t, 2), 2, 10)
	member := joinWith(group, 0, 1)
	type listed struct{ Group, State string }
	h.Equal(t, "the group's row", slices.Contains(decoded[[]listed](kelpie(t, "groups", "--json")), listed{group.Name, "Stable"}), true)

	type assignment struct {
		Topic     string
		Partition int32
	}
	type described struct {
		Members []struct {
			ID         string
			Assignment []assignment
		}
	}
	members := decoded[[]described](kelpie(t, "groups", "describe", group.Name, "--json").exits(0))[0].Members
	h.Equal(t, "the member", members[0].ID, member.id)
	h.Equal(t, "its partitions", members[0].Assignment, []assignment{{group.Topic.Name, 0}, {group.Topic.Name, 1}})
	kelpie(t, "groups", "describe", "nobody").exits(1)
}

func TestGroupsCopiesAndDeletes(t *testing.T) {
	topic := everyMinute(t, 2)
	group, other := groupOf(topic, 2, 10), groupOf(topic)
	kelpie(t, "groups", "copy", group.Name, other.Name).exits(0).says("Nothing was changed")
	h.Equal(t, "after the plan", other.Offsets(2), []int64{-1, -1})
	kelpie(t, "groups", "copy", group.Name, other.Name, "--execute").exits(0)
	h.Equal(t, "the copy", other.Offsets(2), []int64{2, 10})

	member := joinWith(group, 0, 1)
	kelpie(t, "groups", "delete", group.Name, "--yes").exits(1)
	member.leave()
	kelpie(t, "groups", "delete", group.Name).exits(2)
	kelpie(t, "groups", "delete", group.Name, "--yes").exits(0)
	h.Equal(t, "after the deletion", group.Offsets(2), []int64{-1, -1})
	kelpie(t, "groups", "delete", group.Name, "--yes").exits(1)
}

func TestLagTakesPatternsAndTopics(t *testing.T) {
	topic := everyMinute(t, 1)
	group := groupOf(topic, 2)
	type row struct{ Group string }
	for _, args := range [][]string{{group.Name[:6] + "*"}, {"--topic", topic.Name}} {
		h.Equal(t, "the rows", decoded[[]row](kelpie(t, append([]string{"lag", "--json"}, args...)...).exits(0)), []row{{group.Name}})
	}
	kelpie(t, "lag", "nobody*").exits(1)
}
