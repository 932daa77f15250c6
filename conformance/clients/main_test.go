// Real programs against one node: kcat, kafka-python, Kafka's own tools, and Kelpie's command line.
//
// Besides $BROKER it takes $PYTHON, an interpreter with requirements.txt installed, and $KELPIE, the binary.
// Both are looked for on the path when unset.
package clients

import (
	"testing"

	h "kelpie/conformance/harness"
)

var cluster *h.Cluster

func TestMain(m *testing.M) {
	h.Main(m, h.Options{Props: h.Props{
		"log.initial.task.delay.ms":       "0",
		"log.retention.check.interval.ms": "100",
	}}, &cluster)
}
