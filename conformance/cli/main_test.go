// Kelpie's commands, end to end: the binary in $KELPIE (default: kelpie, on the path) against one shared cluster.
//
// $CLI_CLUSTER chooses the cluster, and every command must print the same on each:
//
//	(unset)  one node of $BROKER, in plaintext; Kafka gets further listeners, for the tests of connecting
//	old      the same, with the commands held to the versions of Kafka 2.8
//	secure   three nodes of Kafka, which the commands reach by SASL over TLS; the harness stays in plaintext
//
// go test ./cli -update rewrites the snapshots in testdata.
package cli

import (
	"cmp"
	"os"
	"path/filepath"
	"testing"

	h "kelpie/conformance/harness"
)

var (
	cluster *h.Cluster
	kind    = os.Getenv("CLI_CLUSTER")

	// How the commands reach the cluster. They get both from their environment.
	bootstrap, commandConfig string

	// Holds certificates and config files until the package's last test ends.
	scratch string
)

// isOld says whether the commands must do without what brokers have learnt since Kafka 2.8.
func isOld() bool { return kind == "old" }

func TestMain(m *testing.M) {
	scratch = must(os.MkdirTemp("", "cli"))
	defer os.RemoveAll(scratch)
	options := h.Options{Props: h.Props{
		"log.initial.task.delay.ms":       "0",
		"log.retention.check.interval.ms": "100",
	}}
	listener, settings := "PLAINTEXT", ""
	var configure func(*h.Node)
	switch kind {
	case "":
		if h.IsKafka() {
			configure = withEveryListener
		}
	case "old":
		settings = "broker.version.max=2.8\n"
	case "secure":
		options.Brokers, configure = 3, withSecureListener
		listener, settings = "SECURE", secureSettings()
	default:
		panic("CLI_CLUSTER is unset, old or secure")
	}
	options.Configure = func(node *h.Node) {
		if configure != nil {
			configure(node)
		}
		bootstrap = cmp.Or(bootstrap, node.ListenerAddr(listener))
	}
	commandConfig = writeScratch("client.properties", settings)
	h.Main(m, options, &cluster)
}

// must is for setting up, where there is no test to fail yet.
func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func inScratch(name string) string { return filepath.Join(scratch, name) }

func writeScratch(name, text string) string {
	if err := os.WriteFile(inScratch(name), []byte(text), 0o600); err != nil {
		panic(err)
	}
	return inScratch(name)
}
