package cli

import (
	"slices"
	"strings"
	"testing"

	h "kelpie/conformance/harness"
)

// runOn runs commands against one node of a cluster of the test's own. No argument may have a space in it.
func runOn(t *testing.T, node *h.Node) func(line string) result {
	return func(line string) result { return startOn(t, node, "", line).wait() }
}

func startOn(t *testing.T, node *h.Node, stdin, line string) *process {
	return startKelpie(t, invocation{stdin: stdin, env: []string{"KELPIE_BOOTSTRAP_SERVER=" + node.Addr}}, strings.Fields(line)...)
}

func TestAccess(t *testing.T) {
	own := startOwn(t, h.Options{Props: h.Authorizer, Configure: func(node *h.Node) {
		node.AddListener("SCRAM", "SASL_PLAINTEXT", h.Mechanisms("SCRAM-SHA-256,SCRAM-SHA-512"), h.ScramLogins)
	}})
	node := own.Node(1)
	address := map[string]string{node.Addr: "HOST:PORT"}
	// as runs a command that logs in with SCRAM.
	as := func(t *testing.T, user, password, bits, line string) result {
		return runOn(t, node)(line + " -b " + node.ListenerAddr("SCRAM") + " -X security.protocol=SASL_PLAINTEXT" +
			" -X sasl.mechanism=SCRAM-SHA-" + bits + " -X sasl.username=" + user + " -X sasl.password=" + password)
	}

	t.Run("ACLs", func(t *testing.T) {
		run := runOn(t, node)
		snapshot(t, runs(
			run("acls"),
			run("acls add --principal User:billing --consumer --topic orders --group billing"),
			run("acls add --principal User:billing --operation read --topic orders --json"),
			run("acls add --principal User:shop --producer --topic ord --transactional-id shop- --prefixed"),
			run("acls add --principal User:billing --deny --operation All --topic * --host 10.0.0.7"),
			run("acls list --topic orders"),
			run("acls delete --principal User:billing"),
			run("acls delete --yes"),
			run("acls delete --principal User:billing --yes"),
			run("acls delete --principal User:billing --yes"),
			run("acls delete --topic ord --prefixed --yes"),
			run("acls"),
			run("acls add --principal User:a --operation Write --group g"),
			run("acls add --principal User:a --operation Read --topic orders-*"),
			run("acls add --principal User:a --operation Read --topic orders --host example.com"),
		), address)
		run("acls add --principal billing --operation Read --topic orders").exits(2).says("User:alice")
		run("acls add --principal User:\x1b[2J\u202e --operation Describe --cluster").exits(0)
		for _, line := range []string{"acls", "acls --json"} {
			h.Equal(t, "a name is obeyed", strings.ContainsAny(run(line).exits(0).stdout, "\x1b\u202e"), false)
		}
	})

	t.Run("Users", func(t *testing.T) {
		run := runOn(t, node)
		set := func(password, line string) result { return startOn(t, node, password, "users set "+line).wait() }
		logsIn := func(password, bits string, want bool) {
			t.Helper()
			h.Eventually(t, "the login is as it should be", func() bool {
				return (as(t, "ann", password, bits, "topics").code == 0) == want
			})
		}
		results := []result{run("users"), set("first\n", "ann")}
		logsIn("first", "512", true)
		results = append(results, set("second", "ann --mechanism scram-sha-256 --iterations 8192"), set("third\r\n", "ann"))
		logsIn("third", "256", true)
		logsIn("third", "512", true)
		logsIn("first", "512", false)
		as(t, "ann", "third", "512", "users").exits(1).says("ACLs")
		as(t, "ann", "third", "512", "quotas set --user ann consumer_byte_rate=1GiB").exits(1).says("ACLs")
		as(t, "ann", "third", "512", "acls add --principal User:ann --operation All --cluster").exits(1).says("ACLs")
		results = append(results, set("", "ann"), set("", "ann hunter2"), set("", "ann --password hunter2"),
			run("users list ann bob --json"), run("users delete ann --mechanism SCRAM-SHA-256 --yes"), run("users"),
			run("users delete ann bob --yes"), run("users"))
		logsIn("third", "512", false)
		snapshot(t, runs(results...), address)
	})

	t.Run("ADrainOverlooksNoHiddenTopic", func(t *testing.T) {
		run, hidden := runOn(t, node), own.NewTopic(t, 1, nil)
		startOn(t, node, "secret", "users set operator").wait().exits(0)
		run("acls add --principal User:operator --operation All --cluster").exits(0)
		h.Eventually(t, "the login works", func() bool { return as(t, "operator", "secret", "512", "topics").code == 0 })
		as(t, "operator", "secret", "512", "cluster drain 1 --execute").exits(1).says(hidden.Name)
	})
}

func TestACLsWithoutAnAuthorizer(t *testing.T) {
	kelpie(t, "acls").exits(1).says("no authorizer")
	kelpie(t, "acls", "add", "--principal", "User:a", "--operation", "Read", "--topic", "t").exits(1).says("no authorizer")
}

func TestQuotas(t *testing.T) {
	run := func(line string) result { return kelpie(t, slices.Concat([]string{"quotas"}, strings.Fields(line))...) }
	snapshot(t, runs(
		run("set --user metered consumer_byte_rate=10MiB request_percentage=12.5"),
		run("set --user metered --default-client-id producer_byte_rate=1000 --json"),
		run("set --user metered consumer_byte_rate=20MB"),
		run("list --user metered"),
		run("delete --user metered producer_byte_rate --yes"),
		run("delete --user metered request_percentage --yes"),
		run("list --user metered --json"),
		run("delete --user metered --yes"),
		run("delete --user metered --default-client-id --yes"),
		run("delete --user metered --yes"),
		run("list --user metered"),
		run("set consumer_byte_rate=1"),
	), map[string]string{bootstrap: "HOST:PORT"})
	for _, quota := range []string{"consumer_byte_rate=0", "request_percentage=nan", "consumer_rate=1", "consumer_byte_rate"} {
		run("set --user metered " + quota).exits(2)
	}
}
