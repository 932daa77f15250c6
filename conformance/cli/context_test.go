package cli

import (
	"strings"
	"testing"

	h "kelpie/conformance/harness"
)

// withContexts runs commands that have contexts of their own, and no cluster in their environment.
func withContexts(t testing.TB) func(args ...string) result {
	env := []string{"XDG_CONFIG_HOME=" + t.TempDir(), "KELPIE_BOOTSTRAP_SERVER", "KELPIE_COMMAND_CONFIG"}
	return func(args ...string) result { return kelpieWith(t, invocation{stdin: "a record\n", env: env}, args...) }
}

func TestAContextNamesACluster(t *testing.T) {
	topic, run := everyMinute(t, 1), withContexts(t)
	run("context", "add", "prod", "-b", bootstrap, "--command-config", commandConfig).exits(0)
	run("context", "add", "prod", "-b", bootstrap).exits(1).says("already")
	type row struct{ Selected bool }
	h.Equal(t, "after add", decoded[[]row](run("context", "list", "--json")), []row{{false}})
	run("offsets", topic.Name, "--context", "prod").exits(0)
	run("offsets", topic.Name, "--context", "prdo").exits(1).says("prod")
	run("context", "use", "prod").exits(0)
	h.Equal(t, "the count", run("search", topic.Name, "--count").exits(0).stdout, "10\n")
	h.Equal(t, "a completion", strings.TrimSpace(run("completions", "bash", "--names", "--", "search", topic.Name).stdout), topic.Name)
	run("context", "remove", "prod").exits(0).says("None is selected")
}

func TestAReadOnlyContextRefusesEveryChange(t *testing.T) {
	topic, run := everyMinute(t, 1), withContexts(t)
	group := groupOf(topic, 5)
	names := strings.NewReplacer("TOPIC", topic.Name, "GROUP", group.Name, "OTHER", cluster.NewTopic(t, 1, forever).Name)
	run("context", "add", "prod", "-b", bootstrap, "--command-config", commandConfig, "--read-only").exits(0)
	run("context", "use", "prod").exits(0)
	for _, change := range []string{
		"produce TOPIC", "replay TOPIC --to-topic OTHER", "rewind GROUP --to earliest --execute", "skip GROUP TOPIC:0 --execute",
		"topics create other", "topics alter TOPIC --partitions 2", "topics delete TOPIC --yes", "groups delete GROUP --yes",
		"groups copy GROUP other --execute", "recover --all --execute",
		"acls add --principal User:a --operation Read --topic TOPIC", "acls delete --topic TOPIC --yes", "users set a", "users delete a --yes",
		"quotas set --user a consumer_byte_rate=1", "quotas delete --user a --yes",
		"cluster elect --execute", "cluster drain 1 --execute", "cluster balance --execute", "cluster unregister 9 --execute",
	} {
		run(strings.Fields(names.Replace(change))...).exits(1).says("read-only")
	}
	run("rewind", group.Name, "--to", "earliest").exits(0)
	for _, look := range []string{"users", "quotas list --context prod", "cluster elect TOPIC", "cluster balance TOPIC"} {
		run(strings.Fields(names.Replace(look))...).exits(0)
	}
	h.Equal(t, "the commit", group.Offsets(1), []int64{5})
	h.Equal(t, "the end", topic.Ask(h.Latest).Offset, 10)
	run("produce", topic.Name, "-b", bootstrap, "--command-config", commandConfig).exits(0)
}
