// Real programs against one node: client libraries, Kafka Streams, kcat, Burrow and Kafka's own tools.
//
// Besides $BROKER it takes $PYTHON, an interpreter with requirements.txt installed, by default python3.
// The libraries and Streams need drivers/install to have run.
package clients

import (
	"cmp"
	"maps"
	"os"
	"regexp"
	"testing"

	h "kelpie/conformance/harness"
)

var (
	cluster *h.Cluster
	python  = cmp.Or(os.Getenv("PYTHON"), "python3")
)

func TestMain(m *testing.M) {
	h.Main(m, h.Options{Props: h.Props{
		"log.initial.task.delay.ms":       "0",
		"log.retention.check.interval.ms": "100",
	}}, &cluster)
}

// startUntuned starts a node that is told only who it is, where to listen and where to keep its data.
func startUntuned(t testing.TB) *h.Cluster {
	kept := regexp.MustCompile(`^(cluster\.id|node\.id|process\.roles|controller\..*|listeners|log\.dirs)$`)
	forKafka := regexp.MustCompile(`replication\.factor$|min\.isr$`) // Its internal topics want three nodes otherwise.
	return h.StartCluster(t, h.Options{Configure: func(node *h.Node) {
		maps.DeleteFunc(node.Props, func(name, _ string) bool {
			return !kept.MatchString(name) && !(h.IsKafka() && forKafka.MatchString(name))
		})
	}})
}
