package ecosystem

import (
	"cmp"
	"encoding/xml"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"strings"
	"testing"

	h "kelpie/conformance/harness"
)

// These tests are of 2.15.0.
var confluentKafkaExceptions = map[string]exception{
	"integration_test::test_producer_dr_only_error":                                                {skipped, "it is part of a script"},
	"test_consumer_upgrade_downgrade::test_consumer_upgrade_downgrade":                             {skipped, "it needs TEST_CONSUMER_GROUP_PROTOCOL=consumer"},
	"test_share_consumer::test_partition_max_record_locks_caps_in_flight":                          {failed, "on Kafka too: a batch is acquired whole, even past the cap"},
	"test_share_consumer_callbacks::test_throttle_cb_reentrant_call_raises_state":                  {skipped, "its authors turned it off"},
	"test_share_consumer_sasl::test_set_sasl_credentials_during_active_consumption[sasl_cluster0]": {skipped, "its authors turned it off"},
}

// Expressions for pytest's -k.
const (
	// These need Confluent's schema registry.
	needRegistry = "schema_registry"
	// These share a transactional id, change the cluster's ACLs, or expect no other group.
	needQuiet = "(admin or test_transactions.py or share_consumer_sasl)"
)

// TestConfluentKafka runs the tests of the release that ./fetch gets, or of the checkout in $CONFLUENT_KAFKA_SOURCE.
// Either way the library is the one in ../clients/requirements.txt.
func TestConfluentKafka(t *testing.T) {
	source := os.Getenv("CONFLUENT_KAFKA_SOURCE")
	if source == "" {
		source = output(t, "./fetch", "confluent-kafka")
	}
	node := startLikeTrivup(t)
	results := pytest(t, source, node, needQuiet, 0)
	maps.Copy(results, pytest(t, source, node, "not "+needQuiet, 8)) // They mostly wait.
	judge(t, results, confluentKafkaExceptions)
}

// startLikeTrivup starts a node with the settings of the library's own test clusters.
func startLikeTrivup(t *testing.T) *h.Node {
	node := startNode(t, h.Options{
		Props: h.Props{
			"allow.everyone.if.no.acl.found":          "true",
			"group.initial.rebalance.delay.ms":        "3000",
			"group.share.record.lock.duration.ms":     "1000",
			"group.share.min.record.lock.duration.ms": "1000",
		},
		Configure: func(node *h.Node) {
			maps.Copy(node.Props, h.Authorizer)
			node.AddListener("SASL", "SASL_PLAINTEXT", h.Mechanisms("PLAIN"), h.PlainUsers("sasl_user"))
		},
	}).Node(1)
	return node
}

// pytest runs the chosen tests in so many processes besides its own.
func pytest(t *testing.T, source string, node *h.Node, chosen string, workers int) map[string]result {
	chosen += " and not " + needRegistry
	if *only != "" {
		chosen += " and " + *only
	}
	report := filepath.Join(t.TempDir(), "report.xml")
	command := program(t, cmp.Or(os.Getenv("PYTHON"), "python3"), "-m", "pytest", "tests/integration", "-k", chosen,
		"--ignore", "tests/integration/"+needRegistry,
		"--ignore", "tests/integration/share_consumer_oauth", // They log in with unsigned tokens, which Kelpie refuses on purpose.
		// The conftest.py of a subfolder would delete the topics of the tests that are still running.
		"--noconftest", "-p", "own_clusters", "-p", "tests.integration.conftest", "-p", "no:cacheprovider",
		"-n", fmt.Sprint(workers), "--timeout", "300", "--tb", "short", "--junit-xml", report, "-o", "junit_logging=all")
	tool := writeFile(t, "kafka-configs.sh", fmt.Sprintf("#!/bin/sh\nexec %q configs \"$@\"\n", absolute(t, "../../reference/kafka")))
	command.Dir = source
	command.Env = append(os.Environ(), "PYTHONPATH="+absolute(t, "."), "PYTHONDONTWRITEBYTECODE=1",
		"PATH="+filepath.Dir(tool)+":"+os.Getenv("PATH"), "KAFKA_HOME=",
		"BROKERS="+node.Addr, "SASL_BROKERS="+node.ListenerAddr("SASL"), "SASL_PASSWORD="+h.PasswordOf("sasl_user"))
	printed, err := command.CombinedOutput()
	const someFailed, noneChosen = 1, 5
	if status := command.ProcessState.ExitCode(); status != 0 && status != someFailed && status != noneChosen {
		t.Fatalf("pytest: %v\n%s", err, tail(string(printed)))
	}
	return junitResults(t, report, string(printed))
}

func junitResults(t *testing.T, path, printed string) map[string]result {
	text, err := os.ReadFile(path)
	if err != nil {
		t.Fatalf("%v\n%s", err, tail(printed))
	}
	var report struct {
		Cases []struct {
			Module   string   `xml:"classname,attr"`
			Name     string   `xml:"name,attr"`
			Failures []string `xml:"failure"`
			Errors   []string `xml:"error"`
			Skips    []string `xml:"skipped"`
			Stdout   string   `xml:"system-out"`
			Stderr   string   `xml:"system-err"`
		} `xml:"testsuite>testcase"`
	}
	h.Must(t, xml.Unmarshal(text, &report))
	results := map[string]result{}
	for _, test := range report.Cases {
		name := test.Module[strings.LastIndex(test.Module, ".")+1:] + "::" + test.Name
		if faults := append(test.Failures, test.Errors...); len(faults) > 0 {
			results[name] = result{failed, test.Stdout + test.Stderr + strings.Join(faults, "\n")}
		} else if len(test.Skips) > 0 {
			results[name] = result{skipped, test.Skips[0]}
		} else {
			results[name] = result{outcome: passed}
		}
	}
	return results
}
