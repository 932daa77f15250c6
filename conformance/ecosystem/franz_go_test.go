package ecosystem

import (
	"encoding/json"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	h "kelpie/conformance/harness"
)

// The version is the one in go.mod.
const kgoPackage = "github.com/twmb/franz-go/pkg/kgo"

func franzGoExceptions() map[string]exception {
	exceptions := map[string]exception{
		"TestIssueProduceBrokerTooOldFailsRecords": {skipped, "on Kafka too, which also advertises Produce from v0"},
	}
	if !h.IsKafka() {
		exceptions["TestOAuthAuth"] = exception{skipped, "it logs in with an unsigned token, which Kelpie refuses on purpose"}
	}
	return exceptions
}

func TestFranzGo(t *testing.T) {
	mechanisms := h.Differs("SCRAM-SHA-256,OAUTHBEARER", "SCRAM-SHA-256")
	node := startNode(t, h.Options{
		Props: h.Props{"group.share.delivery.count.limit": "10"}, // As in franz-go's own CI: its tests release a record many times.
		Configure: func(node *h.Node) {
			node.AddListener("SASL", "SASL_PLAINTEXT", h.Mechanisms(mechanisms), h.ScramLogins)
			if node.IsKafka() {
				node.ConfigureListener("SASL", h.Props{"oauthbearer.sasl.jaas.config": h.OAuthModule + ` required unsecuredLoginStringClaim_sub="admin";`})
			}
		},
	}).Node(1)
	addScramUser(t, node, "franz", "secret")

	command := program(t, "go", "test", "-json", "-count", "1", "-vet", "off", "-parallel", "8", "-timeout", "8m",
		"-run", "^("+strings.Join(kgoIntegrationTests(t), "|")+")$", kgoPackage)
	command.Env = append(os.Environ(), "KGO_SEEDS="+node.Addr, "KGO_TEST_RF=1", "KGO_TEST_RECORDS=50000",
		"KGO_TEST_SCRAM_SEEDS="+node.ListenerAddr("SASL"), "KGO_TEST_SCRAM=franz:secret",
		"KGO_TEST_OAUTH_SEEDS="+h.Differs(node.ListenerAddr("SASL"), ""))
	command.Stderr = os.Stderr
	events, err := command.Output()
	results, rest := goResults(t, string(events))
	judge(t, results, franzGoExceptions())
	if err != nil {
		t.Errorf("go test: %v\n%s", err, tail(rest))
	}
}

func addScramUser(t *testing.T, node *h.Node, user, password string) {
	const mechanism = "SCRAM-SHA-256"
	h.Code(t, "adding a user", h.Upsert(t, node.Connect(t), h.NewScramCredential(mechanism, user, password, 4096)), nil)
	h.Eventually(t, "the user can log in", func() bool {
		conn, err := h.Dial(node.ListenerAddr("SASL"))
		h.Must(t, err)
		defer conn.Close()
		return conn.Authenticate(h.Credentials(mechanism, user, password), 2) == nil
	})
}

// kgoIntegrationTests names the tests that use the broker. The others tell nothing of it, and some dial fixed ports.
func kgoIntegrationTests(t *testing.T) (names []string) {
	function := regexp.MustCompile(`(?ms)^func (Test\w+)\(.*?^}`)
	usesBroker := regexp.MustCompile(`newTestClient\(|tmp\w*Topic\w*\(|adm\(\)|(scram|oauth)Seeds`)
	files, err := filepath.Glob(output(t, "go", "list", "-f", "{{.Dir}}", kgoPackage) + "/*_test.go")
	h.Must(t, err)
	for _, file := range files {
		source, err := os.ReadFile(file)
		h.Must(t, err)
		for _, test := range function.FindAllStringSubmatch(string(source), -1) {
			if usesBroker.MatchString(test[0]) && strings.Contains(test[1], *only) {
				names = append(names, test[1])
			}
		}
	}
	return names
}

// goResults reads the output of `go test -json`. A test that never ended has failed. The rest belongs to no test.
func goResults(t *testing.T, events string) (results map[string]result, rest string) {
	outcomes, printed := map[string]outcome{}, map[string][]string{}
	for line := range strings.Lines(events) {
		var event struct{ Action, Test, Output string }
		h.Must(t, json.Unmarshal([]byte(line), &event))
		printed[event.Test] = append(printed[event.Test], event.Output)
		if outcome, known := map[string]outcome{"run": failed, "pass": passed, "skip": skipped}[event.Action]; known && event.Test != "" {
			outcomes[event.Test] = outcome
		}
	}
	results = map[string]result{}
	for name, outcome := range outcomes {
		results[name] = result{outcome, strings.Join(printed[name], "")}
	}
	return results, strings.Join(printed[""], "")
}
